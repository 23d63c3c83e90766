"""A page's lines, with the characters that MuPDF reports wrongly put right."""

import re
from typing import Any

import pymupdf

_FLAGS = 0  # ligatures are spelt out, unknown glyphs become U+FFFD, and text off the page is kept
_ALEF_LAM = re.compile("[آأإا]ل")
# These fonts use private codes. A tick or a sign lost from a certificate changes what it says.
_SYMBOLS = {
    "wingdings": str.maketrans("\uf06c\uf06e\uf06f\uf071\uf0a7\uf0a8\uf0d8\uf0fb\uf0fc\uf0fd\uf0fe", "●■☐☐▪☐➢✗✓☒☑"),
    "symbol": str.maketrans(
        "\uf020\uf02d\uf03c\uf03e\uf044\uf057\uf061\uf062\uf06d\uf0a3\uf0b0\uf0b1\uf0b3\uf0b4\uf0b7\uf0b9\uf0bb",
        " −<>ΔΩαβμ≤°±≥×•≠≈",
    ),
}


def lines_of(page: Any) -> list[dict[str, Any]]:
    lines = _lines(page, "dict")
    spans = [span for line in lines for span in line["spans"] if not span["text"].isascii()]
    if any(_ALEF_LAM.search(span["text"]) for span in spans):
        lines = _lines(page, "rawdict")
        spans = [span for line in lines for span in line["spans"]]
        for span in spans:
            span["text"] = _with_ligatures_in_order(span["chars"])
    for span in spans:
        if font := re.fullmatch(r"(wingdings|symbol)(?:-regular|mt)?", span["font"].lower()):
            span["text"] = span["text"].translate(_SYMBOLS[font[1]])
    return lines


def _lines(page: Any, form: str) -> list[dict[str, Any]]:
    content = page.get_text(form, flags=_FLAGS, clip=pymupdf.INFINITE_RECT())
    return [line for block in content["blocks"] for line in block.get("lines", ())]


def _with_ligatures_in_order(characters: list[dict[str, Any]]) -> str:
    """The two letters of the Arabic lam-alef glyph come reversed, the alef with no width of its own."""
    letters = [character["c"] for character in characters]
    for at, character in enumerate(characters[:-1]):
        if character["bbox"][2] - character["bbox"][0] < 0.01 and _ALEF_LAM.match(character["c"] + letters[at + 1]):
            letters[at], letters[at + 1] = letters[at + 1], letters[at]
    return "".join(letters)
