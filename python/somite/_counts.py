"""Validation of integer arguments."""

from numbers import Integral


def as_count(value: object, name: str, minimum: int = 1) -> int:
    """Return `value` as an int, or raise an error that names the argument `name`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return int(value)
