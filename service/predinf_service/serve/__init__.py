"""The daemon on one machine."""
