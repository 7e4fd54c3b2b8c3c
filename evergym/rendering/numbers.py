"""Formats numbers for people to read."""

from numbers import Integral, Real


def format_score(value: float, digits: int = 3) -> str:
    """Format a score with one decimal or, if it is under 10, with `digits` significant digits."""
    if value == 0 or abs(value) >= 10:
        return f"{value:,.1f}"
    return f"{value:.{digits}g}"


def format_cell(value: object) -> str:
    """Format any value for a table: a fraction to four significant digits, and None as a blank."""
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral):
        return f"{int(value):,}"
    number = float(value)
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
