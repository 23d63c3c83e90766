"""Source names as path components that git, Windows, macOS and agent harnesses all leave alone."""

import hashlib
import re
import unicodedata

DOCUMENT = ".md"
TAG = ".acl"

_JOINER = r"[\u00ad\u034f\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]"
MISLEADING = (
    r"[⟦⟧〚〛]"  # the brackets of our own markers
    r"|[\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff\U000e0000-\U000e007f]"  # invisible, or reordering
    # A few joiners and selectors spell a word or an emoji. Many carry a message, and in ASCII they only disguise.
    rf"|{_JOINER}{{4,}}|(?<=[A-Za-z.-]){_JOINER}+|(?<=\d){_JOINER}++(?!\u20e3)"
    r"|\.(?=(?i:md)[^\w\s.]\d+(?:\W|\Z))"  # grep would seem to show a line of another document: `a.md-12-text`
)
"""A pattern for what could deceive a model or a person who reads a name."""

_LONGEST = 255 - len(DOCUMENT + TAG)
_SUFFIX_DIGITS = 12
SUFFIX = re.compile(rf"~[0-9a-f]{{{_SUFFIX_DIGITS}}}")  # what `distinct` adds
_UNSAFE = re.compile(
    r'[<>:"/\\|?*\x00-\x1f\x7f-\x9f\u2028\u2029]'
    rf"|{MISLEADING}"
    r"|^[. \u200c\u200d]"  # macOS ignores the joiners, so one could hide a leading dot
    r"|%(?=[0-9A-Fa-f]{2})"
    rf"|~(?=[0-9A-Fa-f]{{{_SUFFIX_DIGITS}}})"  # so that no real name can pass for a suffixed one
    r"|(?i:^(?=(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³]) *(?:\.|\Z)).)"
    r"|(?i:^(?=(?:git|gitmod|gitatt|gi7eba|gi7d29)~\d).)"  # Windows short names of git's own files
)
_INSTRUCTIONS = re.compile(r"^(?=(?:claude|agents|gemini)(?:\.local|\.override)?\Z).", re.IGNORECASE)
_FOLDER_ENDING = re.compile(r"\.(?=(?:md|acl)\Z)|[. ]\Z", re.IGNORECASE)


def escape(name: str) -> str:
    """Reversible with `urllib.parse.unquote`."""
    return _UNSAFE.sub(_percent, unicodedata.normalize("NFC", name)) or "_"


def _percent(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode())


def stem(name: str, *, document: bool) -> str:
    """An item's file name less `.md`, and its folder name before `folder_name`."""
    if not document:
        return escape(name)
    # A harness in a checkout would load CLAUDE.md or AGENTS.md as its instructions.
    return _INSTRUCTIONS.sub(_percent, escape(name.removesuffix(DOCUMENT) or name))


def fold(text: str) -> str:
    """Equal for names that one of the file systems takes for the same."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.upper().casefold())


def distinct(stem: str, identity: str, *, collides: bool = False) -> str:
    """Adds a suffix from the item's identity to a stem that collides or is too long, ahead of its extension."""
    if not collides and len(stem.encode()) <= _LONGEST:
        return stem
    extension = match[0] if (match := re.search(r"(?<=.)\.[A-Za-z0-9]{1,8}\Z", stem)) else ""
    suffix = f"~{hashlib.sha256(identity.encode()).hexdigest()[:_SUFFIX_DIGITS]}{extension}"
    return stem.removesuffix(extension).encode()[: _LONGEST - len(suffix)].decode(errors="ignore") + suffix


def folder_name(stem: str) -> str:
    """Keeps folders apart from documents and tags, and free of the endings that Windows strips."""
    return _FOLDER_ENDING.sub(_percent, stem)
