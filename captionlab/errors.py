"""Faults as the command line and the app show them to a person."""


class UserError(Exception):
    """A fault in the input or the set-up. Its message is one line that names the cause."""


def reason(error: OSError) -> str:
    """What the system said, to follow a colon: "permission denied"."""
    return error.strerror.lower() if error.strerror else str(error)


def too_large(size: int, limit: int) -> str:
    """The end of a sentence about a file. Just past the limit, megabytes would look equal to it."""
    shown = f"{size / 1e6:,.0f} MB" if size >= limit + 1e6 else f"{size:,} bytes"
    return f"is {shown}; the limit is {limit / 1e6:g} MB."
