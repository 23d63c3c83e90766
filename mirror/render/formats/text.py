"""Plain text and Markdown, kept as written."""

from bs4.dammit import UnicodeDammit

from mirror.render.draft import Draft, Refused

# In a few lines these cannot be told from Windows-1252, which is far more common and is taken in their place.
_SHORT = 2048
_UNLIKELY = [
    *(f"cp{page}" for page in (37, 437, 720, 737, 775, *range(850, 870), 1006, 1125, 1250, 1257, 1258)),
    *(f"windows-{page}" for page in (1250, 1257, 1258)),
    *(f"{name}{part}" for name in ("iso8859_", "iso-8859-") for part in range(2, 17)),
    *("mac_latin2", "mac_iceland", "mac_roman", "mac_greek", "hp_roman8", "johab", "utf_16_be", "utf_16_le"),
]


def decode(data: bytes, draft: Draft, declared: str | None = None, *, is_html: bool = False) -> str:
    if not data:
        return ""
    found = UnicodeDammit(
        data,
        [declared] if declared else [],
        is_html=is_html,
        user_encodings=["utf-8"],
        exclude_encodings=_UNLIKELY if len(data) < _SHORT else [],
    )
    text, used = found.unicode_markup or "", found.original_encoding or ""
    if not used.startswith("utf") and used not in (declared, found.declared_html_encoding):
        draft.flags.add("guessed-encoding")
    if used in ("iso-8859-1", "latin1", "latin-1"):  # mail and pages that say so mean Windows-1252
        text = data.decode("cp1252", "replace")
    # Padding at the end and a stray NUL occur in real logs and exports.
    text = text.rstrip("\0\x1a")
    if "\0" in text and text.count("\0") > 2 + len(text) / 1000:
        raise Refused("The file holds binary data, not text; if it is text, save it as UTF-8.")
    return text


def draft(data: bytes) -> Draft:
    result = Draft()
    result.add(decode(data, result))
    return result
