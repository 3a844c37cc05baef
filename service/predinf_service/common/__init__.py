"""Small types and helpers that every layer may use."""
