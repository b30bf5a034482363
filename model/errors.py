"""The one exception for faults in what the user gave."""


class InputError(Exception):
    """Bad input or usage. The message names the cause, and is all that the user sees."""
