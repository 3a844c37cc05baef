"""The `predinf` command: one module for each subcommand."""
