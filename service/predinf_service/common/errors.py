"""The failure that a user can put right."""


class UserError(Exception):
    """Its message names the cause in one line. The command line prints it without a traceback."""
