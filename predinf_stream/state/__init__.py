"""How a stream is stored."""
