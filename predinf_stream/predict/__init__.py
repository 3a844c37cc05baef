"""Predicts each symbol and then counts it, at a constant cost."""
