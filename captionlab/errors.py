"""Faults as the command line and the app show them to a person."""


class UserError(Exception):
    """A fault in the input or the set-up. Its message is one line that names the cause."""


def reason(error: OSError) -> str:
    """What the system said, to follow a colon: "permission denied"."""
    return error.strerror.lower() if error.strerror else str(error)
