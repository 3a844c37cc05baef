"""How a stream is stored."""

from predinf_stream.state.codec import FORMAT_VERSION, NewerFormatError

__all__ = ["FORMAT_VERSION", "NewerFormatError"]
