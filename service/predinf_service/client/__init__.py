"""Asking and following a running daemon or cluster."""
