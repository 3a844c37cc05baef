"""The predinf daemon and command line."""
