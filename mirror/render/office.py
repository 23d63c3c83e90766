"""The container of XLSX, DOCX and PPTX: a ZIP of XML parts that point at each other."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from urllib.parse import unquote

from lxml import etree
from PIL import Image

from mirror.render import limits
from mirror.render.draft import Draft, Picture, Refused
from mirror.render.formats.image import READABLE
from mirror.render.markers import mark
from mirror.render.pixels import encoded, upright

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True)


class Package:
    def __init__(self, data: bytes) -> None:
        if data.startswith(_COMPOUND_FILE):
            if "EncryptedPackage".encode("utf-16-le") in data:
                raise Refused("The file is encrypted with a password or a sensitivity label; save a copy without one.")
            raise Refused("The file is in an older Office format than its name says; save it again.")
        self.archive = zipfile.ZipFile(io.BytesIO(data))
        # zipfile never gives more than a part's declared size.
        if sum(part.file_size for part in self.archive.infolist()) > limits.UNPACKED_MB << 20:
            raise Refused(f"The file unpacks to more than the limit of {limits.UNPACKED_MB:,} MB.")
        self._names = set(self.archive.namelist())

    def xml(self, part: str) -> etree._Element:
        return etree.fromstring(self.archive.read(part), _PARSER)

    def relations(self, part: str) -> Iterator[tuple[str, str, str]]:
        """The id, the kind (such as `comments`) and the target of each: a part's name, or an outside address."""
        folder, name = posixpath.split(part)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) not in self._names:
            return
        for each in self.xml(listing).iter("{*}Relationship"):
            kind, target = posixpath.basename(each.get("Type", "")), each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            yield each.get("Id", ""), kind, target

    def related(self, part: str, kind: str) -> list[str]:
        return [target for _, its, target in self.relations(part) if its == kind and target in self._names]

    def add_picture(self, part: str, draft: Draft) -> None:
        """Icons and rules are skipped."""
        try:
            image = Image.open(io.BytesIO(self.archive.read(part)), formats=READABLE)
            pieces = encoded(upright(image)) if min(image.size) >= 16 and max(image.size) >= 120 else []
        except (OSError, ValueError, Refused):
            draft.add(mark("picture not transcribed"))
            draft.lacks("A picture is corrupt, too large, or of a type that is not read, such as EMF.")
            return
        for piece in pieces:
            draft.add_picture(Picture(piece))


def drawn_text(root: etree._Element) -> list[str]:
    """The paragraphs of shapes, text boxes, chart titles and SmartArt."""
    paragraphs = (
        "".join(each.text or " " for each in paragraph.iter("{*}t", "{*}br")) for paragraph in root.iter("{*}p")
    )
    return [text for text in paragraphs if text.strip()]
