"""Numbers as people read them."""


def format_score(value: float, digits: int = 3) -> str:
    """One decimal, or more for a number too small for that."""
    return f"{value:,.1f}" if abs(value) >= 10 or not value else f"{value:.{digits}g}"
