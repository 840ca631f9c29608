"""Text for people."""

from __future__ import annotations

from collections.abc import Sequence


def table(rows: Sequence[Sequence[str]]) -> str:
    """The rows, with their columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def printable(text: str) -> str:
    """Somebody else's text, with what a terminal would act on escaped."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
