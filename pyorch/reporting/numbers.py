"""Numbers as reports show them."""

import math

_LEAST_P = 1e-4


def number(value: float, digits: int = 3) -> str:
    """About `digits` significant figures, in plain notation unless the value is extreme."""
    if not math.isfinite(value):
        return "–"
    if value and not 1e-5 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}".replace("-", "−")


def fixed(value: float | None, decimals: int = 1) -> str:
    """A number to a set precision, or a dash if it is missing."""
    return (
        "–" if value is None or math.isnan(value) else f"{value:z,.{decimals}f}".replace("-", "−")
    )


def with_error(value: float, error: float, decimals: int = 1) -> str:
    return fixed(value, decimals) + (f" ({fixed(error, decimals)})" if error > 0 else "")


def to_match(value: float, sd: float) -> str:
    """A value to about a hundredth of `sd`, so that a row of means shares its decimals."""
    if not 1e-6 < sd < 1e9:
        return number(value)
    return f"{value:z,.{max(2 - math.floor(math.log10(3 * sd)), 0)}f}".replace("-", "−")


def with_interval(value: float, lower: float, upper: float) -> str:
    """An estimate and its interval, to the decimals that the interval's width deserves."""
    # Rounding to the width of an interval like (0.03, 40) would show its lower end as 0.
    if not 1e-6 < upper - lower < 1e9 or 0 < 10 * lower < upper:
        return f"{number(value)} ({number(lower)} to {number(upper)})"
    decimals = max(1 - math.floor(math.log10(upper - lower)), 0)
    shown = [f"{x:z,.{decimals}f}".replace("-", "−") for x in (value, lower, upper)]
    return "{} ({} to {})".format(*shown)


def p_value(p: float) -> str:
    return f"<\u00a0{_LEAST_P:.4f}" if p < _LEAST_P else number(p, 2)


def p_text(p: float) -> str:
    """A p value as it is given in a sentence."""
    return f"p < {_LEAST_P:.4f}" if p < _LEAST_P else f"p = {number(p, 2)}"
