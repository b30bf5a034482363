"""The one exception for faults in what the user gave."""

from collections.abc import Sequence


class InputError(Exception):
    """Bad input or usage. The message names the cause, and is all that the user sees."""


def examples(names: Sequence[str], most: int = 3) -> str:
    """`a, b, c and 4 more`, for a message."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
