"""The one error that a user can cause and mend."""


class InputError(Exception):
    """Bad usage, unreadable input or a missing tool. The command line prints the message and exits 2."""
