"""Errors that the command line shows as one message, without a traceback."""


class P4vsError(Exception):
    """A fault that the user can mend. The message names its cause and what would be right."""


class LostError(P4vsError):
    """The target does not answer."""
