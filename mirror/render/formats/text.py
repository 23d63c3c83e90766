"""Plain text and Markdown, kept as written."""

from bs4.dammit import UnicodeDammit

from mirror.render.draft import Draft, Refused


def decode(data: bytes) -> str:
    text = (data and UnicodeDammit(data, user_encodings=["utf-8"]).unicode_markup) or ""
    # Padding at the end and a stray NUL occur in real logs and exports.
    text = text.rstrip("\0\x1a")
    if "\0" in text and text.count("\0") > 2 + len(text) / 1000:
        raise Refused("The file holds binary data, not text; if it is text, save it as UTF-8.")
    return text


def draft(data: bytes) -> Draft:
    result = Draft()
    result.add(decode(data))
    return result
