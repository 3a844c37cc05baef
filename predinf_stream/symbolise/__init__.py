"""Turns readings into the codes that the learner counts."""
