"""The state folder: a journal, checkpoints and an outbox in one SQLite database."""
