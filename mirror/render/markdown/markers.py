"""Markers such as ⟦page 3⟧: our own voice in a body, which no document can imitate.

`mark` writes a token that a document cannot know. `sanitize`, in the same process, escapes every bracket that came
from the document and only then turns the tokens into brackets. A format module therefore has nothing to remember.
"""

import re
import secrets
import unicodedata
from contextlib import suppress

import re2

_OPEN, _CLOSE = (f"\ufdd0{secrets.token_hex(8)}\ufdd1" for _ in range(2))
_MARKER = re.compile(f"{_OPEN}.*?{_CLOSE}")
HIDDEN = "⟦hidden⟧"

_LATIN_THAT_NEEDS_WORK = bytes([*range(9), *range(11, 32), 0x7F, 0x85, 0xA0, 0xAD])
_LINE_END = re.compile("\r\n?|[\v\f\x85\u2028\u2029]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f]")
_SPECIAL = re.compile(
    "[⟦⟧〚〛\ud800-\udfff\u180e\u200b-\u200f\u202d\u202e\u2060-\u2064\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]+"
)
_NEEDS_WORK = re2.compile(
    "[\x00-\x08\x0b-\x1f\x7f\x85\xa0\xad\u180e\u2000-\u2011\u2028-\u202f\u205f-\u2069⟦⟧〚〛\ufb00-\ufb06\ufdd0"
    "\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
# What only steers typesetting would defeat a search for the words as a person types them.
_AS_TYPED = {
    **dict.fromkeys("\xad\u200b\u200e\u200f\u202a\u202b\u202c\u2060\u2066\u2067\u2068\u2069\ufeff", ""),
    **dict.fromkeys(["\xa0", *map(chr, range(0x2000, 0x200B)), "\u202f", "\u205f"], " "),
    **dict.fromkeys("\u2010\u2011", "-"),
    **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in map(chr, range(0xFB00, 0xFB07))},
}
# Joiners are spelling in Persian and in emoji, but not after a Latin letter.
_TYPESETTING = re.compile(f"[{''.join(_AS_TYPED)}]|[\u200c\u200d](?<=[ -\u024f].)[\u200c\u200d]*")
_BRACKET = re.compile("[⟦⟧〚〛]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Short runs of joiners and selectors are spelling and emoji; long ones, and tags outside a flag, can carry a message.
_INVISIBLE = re.compile(
    "(?P<flag>(?<=\U0001f3f4)[\U000e0061-\U000e007a]{5}\U000e007f)"
    "|(?P<tags>[\U000e0000-\U000e007f]+)"
    "|[\u180e\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]{6,}|[\u202d\u202e]"
)


def mark(label: str) -> str:
    return f"{_OPEN}{' '.join(label.split())}{_CLOSE}"


def hidden(text: str) -> str:
    """Text that a person would not see. It raises the flag `hidden-text`."""
    return f"{mark('hidden')}{text}{mark('/hidden')}"


def without_markers(text: str) -> str:
    return _MARKER.sub("", text)


def sanitize(text: str) -> str:
    """Valid Unicode with LF line ends, no control characters, words as typed, and only our own markers."""
    if text.isascii() and text.isprintable():
        return text
    with suppress(UnicodeEncodeError):  # Latin-1 is quick to check, and always in normal form
        if len(text.encode("latin-1").translate(None, _LATIN_THAT_NEEDS_WORK)) == len(text):
            return text
    if text.isascii():
        return _without_controls(text)
    with suppress(UnicodeEncodeError):  # a lone surrogate needs work too
        if not _NEEDS_WORK.search(text.encode()):
            return unicodedata.normalize("NFC", text)
    text = as_typed(_SPECIAL.sub(_spell_out, _without_controls(text)))
    text = text.replace(_OPEN, "⟦").replace(_CLOSE, "⟧")
    return text.replace("⟦/hidden⟧⟦hidden⟧", "").replace("⟦/struck out⟧⟦struck out⟧", "")


def as_typed(text: str) -> str:
    text = text.replace("\xad\n", "-\n")  # where a line breaks at a soft hyphen, a reader sees the hyphen
    return unicodedata.normalize("NFC", _TYPESETTING.sub(lambda it: _AS_TYPED.get(it[0], ""), text))


def _without_controls(text: str) -> str:
    return _CONTROL.sub(_control_picture, _LINE_END.sub("\n", text))


def _control_picture(match: re.Match[str]) -> str:
    return "␡" if match[0] == "\x7f" else chr(0x2400 + ord(match[0]))


def _spell_out(match: re.Match[str]) -> str:
    before = match.string[match.start() - 1 : match.start()] if match.start() else ""
    text = _INVISIBLE.sub(_reveal, before + match[0])[len(before) :]
    return _SURROGATE.sub("\ufffd", _BRACKET.sub(lambda bracket: f"&#x{ord(bracket[0]):X};", text))


def _reveal(match: re.Match[str]) -> str:
    if match["flag"]:
        return match[0]
    if match["tags"]:
        return hidden(_without_controls("".join(chr(ord(tag) - 0xE0000) for tag in match[0])))
    return hidden(" ".join(f"U+{ord(character):04X}" for character in match[0]))
