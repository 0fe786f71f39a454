"""The one exception that the command line and the app show to a person as it is."""


class UserError(Exception):
    """A fault in the input or the set-up. Its message is one line that names the cause."""
