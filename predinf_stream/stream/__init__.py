"""One stream of readings: its stages, the way of a reading through them, and its interface."""
