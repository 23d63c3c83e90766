"""Which module renders which format. Raise a version whenever the same bytes would give a better body."""

from dataclasses import dataclass
from importlib import import_module

from mirror.render.draft import Draft


@dataclass(frozen=True, slots=True)
class Format:
    name: str  # also the module in `formats/`, which has `draft(data: bytes) -> Draft`
    version: int
    extensions: str
    signatures: tuple[bytes, ...] = ()  # first bytes that outweigh a wrong extension
    light: bool = False  # pure Python in linear time: a small file needs no worker

    @property
    def tag(self) -> str:
        return f"{self.name}/{self.version}"

    def draft(self, data: bytes) -> Draft:
        result: Draft = import_module(f"mirror.render.formats.{self.name}").draft(data)
        return result


_TEXT = Format(
    "text",
    1,
    "txt text md markdown mdx rst adoc asciidoc org tex log json jsonl ndjson xml xsd yaml yml toml ini cfg conf "
    "properties sql sh bat cmd ps1 py js ts java c h cpp hpp cs go rs rb php r css srt vtt ics vcf edi url",
    light=True,
)
_FORMATS = (
    _TEXT,
    Format("csv", 1, "csv tsv", light=True),
    Format("pdf", 1, "pdf", (b"%PDF-1.", b"%PDF-2.")),
    Format("xlsx", 1, "xlsx xlsm xltx xltm"),
    Format(
        "image", 1, "png jpg jpeg jpe jfif tif tiff bmp gif webp", (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
    ),
)
_BY_EXTENSION = {"": _TEXT} | {extension: each for each in _FORMATS for extension in each.extensions.split()}
_BY_NAME = {each.name: each for each in _FORMATS}
_SIGNATURES = tuple(signature for each in _FORMATS for signature in each.signatures)

_NEVER_TEXT = {
    extension: kind
    for kind, extensions in {
        "a video": "mp4 m4v mov avi mkv wmv webm mpg mpeg flv",
        "a sound recording": "mp3 m4a wav flac ogg opus wma aac",
        "an archive": "zip 7z rar gz tgz bz2 xz zst tar cab",
        "a program": "exe dll msi so dylib jar class pyc apk",
        "a disk image": "iso img dmg vhd vhdx vmdk",
        "a font": "ttf otf woff woff2",
    }.items()
    for extension in extensions.split()
}


def by_extension(extension: str) -> Format | None:
    return _BY_EXTENSION.get(extension)


def by_content(data: bytes) -> Format | None:
    if not data.startswith(_SIGNATURES):
        return None
    return next(each for each in _FORMATS if data.startswith(each.signatures))


def is_current(tag: str | None, extension: str) -> bool:
    expected = by_extension(extension)
    if expected is None:
        return True
    name, _, version = (tag or "").partition("/")
    used = _BY_NAME.get(name)
    if used is None or not (used is expected or used.signatures):
        return False
    return version.isdecimal() and int(version) >= used.version


def why_unsupported(extension: str) -> str:
    if kind := _NEVER_TEXT.get(extension):
        return f"The file is {kind}, which is not turned into text."
    return "This type of file is not supported; save a copy as PDF to have it mirrored."


def load_all() -> None:
    for each in _FORMATS:
        import_module(f"mirror.render.formats.{each.name}")
