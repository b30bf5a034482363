"""Kubernetes quantities, held exactly as whole thousandths: `250m` is 250 and `1Ki` is 1,024,000."""

import re
from functools import lru_cache

MAX_INT64 = 2**63 - 1

_FORM = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]{1,9})|([KMGTPE]i|[numkMGTPE]?))")
_POWER_OF_TEN = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_MAX_LENGTH = 100


def parse_quantity(value: object) -> int:
    """The thousandths in a quantity, rounded up as the API server does. Raises ValueError."""
    if isinstance(value, str):
        return _parse(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _parse(repr(value))
    raise ValueError("expected a quantity such as 500m or 2Gi")


@lru_cache(maxsize=1 << 16)
def _parse(text: str) -> int:
    match = _FORM.fullmatch(text.strip()) if len(text) <= _MAX_LENGTH else None
    if not match or not (match[2] or match[3]):
        raise ValueError("not a quantity: expected a number and one of m, k, M, G, T, Ki, Mi, Gi, Ti")
    sign, whole, fraction, exponent, suffix = match.groups("")
    digits = int(whole + fraction) * _BINARY.get(suffix, 1)
    if digits and sign == "-":
        raise ValueError("a quantity must not be negative")
    power = 3 - len(fraction) + (int(exponent) if exponent else _POWER_OF_TEN.get(suffix, 0))
    # Beyond this range the result is 1 or an overflow, whatever the digits are.
    power = max(-2 * _MAX_LENGTH, min(power, _MAX_LENGTH))
    thousandths: int = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    if thousandths > MAX_INT64 * 1000:
        raise ValueError("the quantity overflows 64 bits")
    return thousandths


def whole_units(thousandths: int) -> int:
    """Rounds up to bytes, devices or the like."""
    return -(-thousandths // 1000)


def scheduler_units(resource: str, thousandths: int) -> int:
    """Millicores for cpu, and whole units for every other resource."""
    return thousandths if resource == "cpu" else whole_units(thousandths)


def format_quantity(thousandths: int) -> str:
    """A short text that parses back to the same value."""
    units, rest = divmod(thousandths, 1000)
    if rest:
        return f"{thousandths}m"
    for suffix, size in reversed(_BINARY.items()):
        if units and units % size == 0:
            return f"{units // size}{suffix}"
    return str(units)
