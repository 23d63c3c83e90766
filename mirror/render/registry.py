"""Which module renders which format. Raise a version whenever the same bytes would give a better body."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from mirror.render.draft import Draft, Unrenderable
from mirror.render.endings import COMPOUND_FILE, CUT_SHORT, is_cut, whole_archive
from mirror.render.workers.jobs import guarded


@dataclass(frozen=True, slots=True)
class Format:
    module: str  # in `formats/`; it has `draft(data: bytes) -> Draft`
    version: int
    extensions: str
    signatures: tuple[bytes, ...] = ()  # first bytes that outweigh a wrong extension
    light: bool = False  # pure Python in linear time: a small file needs no worker

    @property
    def name(self) -> str:
        return self.module.rpartition(".")[2]

    @property
    def tag(self) -> str:
        return f"{self.name}/{self.version}"

    def draft(self, data: bytes) -> Draft:
        draft = _drafter(self.module)(data)
        if is_cut(data):
            draft.lacks(CUT_SHORT)
        return draft


@cache
def _drafter(module: str) -> Callable[[bytes], Draft]:
    drafter: Callable[[bytes], Draft] = import_module(f"mirror.render.formats.{module}").draft
    return drafter


_TEXT = Format(
    "text",
    2,
    "txt text md markdown mdx rst adoc asciidoc org tex log json jsonl ndjson xml xsd yaml yml toml ini cfg conf "
    "properties sql sh bat cmd ps1 py js ts java c h cpp hpp cs go rs rb php r css srt vtt edi url "
    "readme license out err trace diff patch bib xsl xslt wsdl dtd gpx kml geojson ipynb bpmn puml mmd dot proto "
    "graphql tf hcl gradle cmake mk bash zsh psm1 vb vbs bas jsx tsx mjs vue scss kt swift scala pl lua dart cc cxx "
    "f90 pas abap st scl nc gcode",
    light=True,
)
_FORMATS = (
    _TEXT,
    Format("sheets.csv", 2, "csv tsv", light=True),
    Format("pdf", 2, "pdf", (b"%PDF-1.", b"%PDF-2.")),
    Format("sheets.xlsx", 2, "xlsx xlsm xltx xltm"),
    Format("sheets.xls", 2, "xls xlt"),
    Format("sheets.xlsb", 2, "xlsb"),
    Format("sheets.xml2003", 1, ""),
    Format("office.docx", 2, "docx docm dotx dotm"),
    Format("office.doc", 2, "doc"),
    Format("office.pptx", 2, "pptx pptm ppsx ppsm potx potm"),
    Format("office.ppt", 2, "ppt pps"),
    Format("office.odf", 2, "odt ott ods ots odp otp odg"),
    Format("office.rtf", 2, "rtf", (b"{\\rtf1",)),
    Format("html", 2, "html htm xhtml"),
    Format("mail.eml", 2, "eml mht mhtml"),
    Format("mail.msg", 2, "msg oft"),
    Format("mail.tnef", 1, "tnef", (b"\x78\x9f\x3e\x22",)),
    Format("mail.cards", 1, "ics vcs vcf"),
    Format("zip", 1, "zip"),
    Format("svg", 1, "svg"),
    Format("office.vsdx", 2, "vsdx vsdm vstx"),
    Format("drawio", 2, "drawio dio", (b"<mxfile",)),
    Format(
        "image", 2, "png jpg jpeg jpe jfif tif tiff bmp gif webp", (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
    ),
)
VERSIONS = tuple(each.tag for each in _FORMATS)
_BY_EXTENSION = dict.fromkeys(["", *"123456789"], _TEXT)  # as in README and server.log.1
_BY_EXTENSION |= {extension: each for each in _FORMATS for extension in each.extensions.split()}
LIGHT_FORMATS = tuple(extension for extension, each in _BY_EXTENSION.items() if each.light)
_BY_NAME = {each.name: each for each in _FORMATS}
_SIGNATURES = tuple(signature for each in _FORMATS for signature in each.signatures)

# Office opens these whatever they are named, so people and export programs name them wrongly.
_OFFICE = {"doc", "docx", "xls", "xlsx", "xlsb", "ppt", "pptx", "odf", "rtf", "vsdx"}
_TELLING_PARTS = {
    "word/document.xml": "docx",
    "xl/workbook.xml": "xlsx",
    "xl/workbook.bin": "xlsb",
    "content.xml": "odf",
    "ppt/presentation.xml": "pptx",
    "visio/document.xml": "vsdx",
    "WordDocument": "doc",
    "Workbook": "xls",
    "PowerPoint Document": "ppt",
}

_NEVER_TEXT = {
    extension: kind
    for kind, extensions in {
        "a video": "mp4 m4v mov avi mkv wmv webm mpg mpeg flv",
        "a sound recording": "mp3 m4a wav flac ogg opus wma aac",
        "an archive other than ZIP": "7z rar gz tgz bz2 xz zst tar cab",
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


def identified(data: bytes, expected: Format) -> Format:
    """The format that an office file really has. It parses the container, so it belongs in a worker."""
    if expected.name not in _OFFICE:
        return expected
    if data.startswith((b"PK", COMPOUND_FILE)):
        return next(
            (_BY_NAME[_TELLING_PARTS[each]] for each in guarded(_parts, data) if each in _TELLING_PARTS), expected
        )
    start = data[:2048].decode("utf-16" if data[:2] == b"\xff\xfe" else "utf-8", "ignore").lower()
    if "mime-version:" in start:
        return _BY_NAME["eml"]
    if re.search(r"<(\w+:)?workbook\s[^>]*office:spreadsheet", start):
        return _BY_NAME["xml2003"]
    if re.search("<(html|table|!doctype html)", start):
        return _BY_NAME["html"]
    if expected.name in ("xls", "doc") and start and "\0" not in start:
        return _BY_NAME["csv"] if expected.name == "xls" and "<?xml" not in start else _TEXT
    return expected


def _parts(data: bytes) -> list[str]:
    from mirror.render.formats.office.legacy import Storage

    return whole_archive(data).namelist() if data.startswith(b"PK") else Storage(data).names


def drafted(data: bytes, expected: Format) -> tuple[Format, Draft | Unrenderable]:
    found = identified(data, expected)
    try:
        return found, guarded(found.draft, data)
    except Unrenderable as error:
        return found, error


def is_current(tag: str | None, extension: str) -> bool:
    expected = by_extension(extension)
    if expected is None:
        return True
    name, _, version = (tag or "").partition("/")
    used = _BY_NAME.get(name)
    if used is None or not (used is expected or used.signatures or expected.name in _OFFICE):
        return False
    return version.isdecimal() and int(version) >= used.version


def why_unsupported(extension: str) -> str:
    if kind := _NEVER_TEXT.get(extension):
        return f"The file is {kind}, which is not turned into text."
    return "This type of file is not supported; save a copy as PDF to have it mirrored."


def load_all() -> None:
    for each in _FORMATS:
        import_module(f"mirror.render.formats.{each.module}")
