"""A driveItem as an `Item`, and the key that says when its bytes have changed."""

import re
from typing import NamedTuple
from urllib.parse import quote

from adapters.sharepoint.catalogue import CATALOGUE, Drive
from adapters.sharepoint.graph import Json
from mirror.source import INHERIT, Item, Kind

FIELDS = (
    "id,name,size,eTag,cTag,lastModifiedDateTime,parentReference,root,file,folder,package,remoteItem,deleted,shared,"
    "malware,publication"
)
MALWARE = "malware"

_OPENS_IN_OFFICE = re.compile(r"\.(doc[xm]?|xls[xmb]?|ppt[xm]?|od[tsp])$", re.IGNORECASE)


class Note(NamedTuple):
    """An item's `ref`."""

    own: str = ""  # "own" if its permissions are read from itself, or "draft" if for its editors alone
    ctag: str = ""
    earlier_ctag: str = ""  # stands in while the delta leaves the cTag out
    entries: str = ""  # a short digest of each permission entry, as last read

    @classmethod
    def of(cls, item: Item | None) -> "Note":
        return cls(*item.ref.split("\t")) if item else cls()

    def __str__(self) -> str:
        return "\t".join(self)


def has_own_scope(ref: str) -> bool:
    return not ref.startswith("\t")


def hashed_version(quick_xor: str, size: int | None) -> str:
    return f"{quick_xor} {size}"


def version_of(entry: Json) -> str:
    """The hash where there is one, since a rename can change both tags."""
    if MALWARE in entry:
        return MALWARE
    if quick_xor := ((entry.get("file") or {}).get("hashes") or {}).get("quickXorHash"):
        return hashed_version(quick_xor, entry.get("size"))
    return str(entry.get("cTag") or entry["eTag"]).strip('"')


def to_item(entry: Json, drive: Drive, old: Item | None, *, own_scope: bool) -> Item:
    """It inherits until its own permissions have been read."""
    before, is_root = Note.of(old), "root" in entry
    own = "own" if own_scope or is_root else ""
    name = drive.name if is_root else entry["name"]
    parent = drive.parent if is_root else entry["parentReference"]["id"]
    if is_root or "folder" in entry or "package" in entry:
        return Item(
            scope=drive.id,
            id=entry["id"],
            parent=parent,
            parent_scope=CATALOGUE if is_root else None,
            name=name,
            kind=Kind.FOLDER,
            access=INHERIT,
            ref=str(Note(own)),
        )
    version, ctag, earlier_ctag, probe = version_of(entry), entry.get("cTag") or "", "", ""
    if old and old.version == version:
        # The hash misses some edits, so a new cTag that no rename explains is worth a download.
        expected = before.ctag or before.earlier_ctag if (old.name, old.parent) == (name, parent) else ""
        probe = ctag if ctag and expected and ctag != expected else old.probe
        earlier_ctag = "" if ctag else expected
    if not str((entry.get("publication") or {}).get("versionId") or ".0").endswith(".0"):
        own = "draft"
    return Item(
        scope=drive.id,
        id=entry["id"],
        parent=parent,
        name=name,
        access=INHERIT,
        version=version,
        probe=probe,
        url=_url(entry, drive),
        modified=entry.get("lastModifiedDateTime"),
        size=entry.get("size"),
        ref=str(Note(own, ctag, earlier_ctag)),
    )


def _url(entry: Json, drive: Drive) -> str | None:
    """By the file's GUID: Graph's own webUrl holds the path, and would go stale with a folder's rename."""
    if not (guid := re.search(r"\{([0-9A-Fa-f-]{36})\}", entry.get("eTag") or "")):
        return None
    layouts = f"{quote(drive.site_url, safe=':/')}/_layouts/15"
    if _OPENS_IN_OFFICE.search(entry["name"]):
        return f"{layouts}/Doc.aspx?sourcedoc=%7B{guid[1]}%7D&action=default"
    return f"{layouts}/download.aspx?UniqueId={guid[1]}"
