"""What counts as a word, alike for documents and queries.

Text is first split into chunks at ASCII blanks and punctuation, which is quick. Each distinct chunk is then taken apart
once, by the rules of Unicode.
"""

import re
import threading
import unicodedata
from typing import NamedTuple

import regex
import Stemmer

_LANGUAGES = ("english", "german", "french")
_LONGEST = 64  # characters of a word that count

_TO_CHUNKS = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "-" else 32 for byte in range(256)).lower()
_PAGE_MARKER = re.compile(r"⟦(?:page|slide) \d+⟧".encode())
_SOFT_HYPHEN = re.compile("\N{SOFT HYPHEN} *".encode())
_BREAK_AFTER_HYPHEN = re.compile(rb"-(?<=[a-z\x80-\xbf]-) +")

_SYMBOL = regex.compile(r"\p{So}")  # or the trade mark sign would become two more letters of its word
_ACCENT = regex.compile(r"[[\p{Mn}&&[\u0300-\u036f\u0591-\u06ed]]\u0640\p{Default_Ignorable_Code_Point}]", regex.V1)
_PLAIN_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"})
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"\p{{Nd}}+|[{_UNSPACED}&&\P{{P}}]\p{{M}}*|[[\p{{L}}\p{{M}}]--{_UNSPACED}]+", regex.V1)
_STARTS_UNSPACED = regex.compile(_UNSPACED)
_FRENCH_ENDING = re.compile(r"e(?:(?=es?$)|(?<=ie)(?=(r)es?$))", re.MULTILINE)

_per_thread = threading.local()  # a stemmer serves one thread at a time


class Token(NamedTuple):
    """A word at a position. Two words with a hyphen between them also give their joined form, which is two wide."""

    word: str
    position: int
    width: int = 1


def spaced(text: bytes) -> bytes:
    """The chunks, with blanks between them."""
    if not text.isascii():
        text = _PAGE_MARKER.sub(b" ", text).replace("\N{HYPHEN}".encode(), b"-")
    text = text.replace(b"<br>", b" ").translate(_TO_CHUNKS)
    return _BREAK_AFTER_HYPHEN.sub(b"-", text if text.isascii() else _SOFT_HYPHEN.sub(b"", text))


def tokens_of(chunk: bytes, position: int = 0) -> list[Token]:
    """In order of position. Letters and digits part, and in a script without spaces each character is a word."""
    if chunk.isalpha() or chunk.isdigit():
        return [Token(chunk[:_LONGEST].decode(), position)]
    tokens: list[Token] = []
    last_of_previous = ""
    for side in fold(chunk.decode()).replace("\N{HYPHEN}", "-").split("-"):
        words = _WORD.findall(side)
        if words and last_of_previous.isalpha() and words[0].isalpha() and not is_unspaced(words[0]):
            tokens.append(Token((last_of_previous + words[0])[:_LONGEST], position - 1, 2))
        tokens += (Token(word[:_LONGEST], each) for each, word in enumerate(words, position))
        position += len(words)
        last_of_previous = words[-1] if words else ""
    return tokens


def tokenize(text: bytes) -> list[Token]:
    tokens: list[Token] = []
    for chunk in spaced(text).split():
        tokens += tokens_of(chunk, width_of(tokens))
    return tokens


def width_of(tokens: list[Token]) -> int:
    return tokens[-1].position + 1 if tokens else 0


def fold(text: str) -> str:
    """Without case, accents and ligatures."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", _SYMBOL.sub(" ", text)).casefold()
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed).translate(_PLAIN_LETTERS))


def is_unspaced(word: str) -> bool:
    return not word.isascii() and _STARTS_UNSPACED.match(word) is not None


def has_stems(word: str) -> bool:
    return len(word) >= 3 and word.isascii() and word.isalpha()


def stems(word: str) -> tuple[str, ...]:
    """One for each language, or none. No language is guessed, since a table row or a short query gives no clue."""
    return tuple(stem for [stem] in stems_by_language([word])) if has_stems(word) else ()


def stems_by_language(words: list[str]) -> tuple[list[str], ...]:
    """For many words that have stems."""
    if not hasattr(_per_thread, "stemmers"):
        _per_thread.stemmers = [Stemmer.Stemmer(language, 0).stemWords for language in _LANGUAGES]
    english, german, french = _per_thread.stemmers
    # French endings such as -ées and -ière are known to the stemmer by the accents that folding took.
    accented = _FRENCH_ENDING.sub(lambda match: "è" if match[1] else "é", "\n".join(words))
    return english(words), german(words), french(accented.split())


def are_forms_of_one_word(first: str, second: str) -> bool:
    return first == second or any(one == other for one, other in zip(stems(first), stems(second), strict=False))
