"""Weights written out as a formula."""

from collections.abc import Iterable


def formula_text(patterns: Iterable[str], numerators: Iterable[int], denominator: int) -> str:
    """Such as `E = #1000 - #1110 - #0110`, where # reads "the number of"."""
    terms = [(p, n) for p, n in zip(patterns, numerators, strict=True) if n]
    added = [_term(*term) for term in terms if term[1] > 0]
    subtracted = [_term(*term) for term in reversed(terms) if term[1] < 0]
    total = " - ".join([" + ".join(added) or "0", *subtracted])
    return f"E = {total}" if denominator == 1 else f"E = ({total}) / {denominator}"


def _term(pattern: str, numerator: int) -> str:
    if pattern == "bias":
        return str(abs(numerator))
    return f"#{pattern}" if abs(numerator) == 1 else f"{abs(numerator)} #{pattern}"
