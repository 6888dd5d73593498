"""Truncation and wrapping of user-supplied text."""

import textwrap

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path


def truncate_text(text: str, max_length: int = 28) -> str:
    """Return `text` as one line of at most `max_length` characters.

    The middle is removed, because similar names often differ only in their suffix.
    """
    if len(text) > max_length:
        suffix_length = max_length // 3
        text = f"{text[: max_length - suffix_length - 1]}…{text[-suffix_length:]}"
    return "".join(character if character.isprintable() else " " for character in text)


def measure_text_width(text: str, fontsize: float | str) -> float:
    """Return the rendered width of `text` in inches."""
    font = FontProperties(size=fontsize)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def truncate_to_width(text: str, max_width: float, fontsize: float) -> str:
    """Truncate `text` until it is at most `max_width` inches wide."""
    length = min(len(text), 60)
    while length > 6 and measure_text_width(truncate_text(text, length), fontsize) > max_width:
        length -= 2
    return truncate_text(text, length)


def wrap_label(text: str) -> str:
    """Break a long label at its spaces, so that it stays close to its cell."""
    text = truncate_text(text, 36)
    return textwrap.fill(text, 13, break_long_words=False, break_on_hyphens=False)
