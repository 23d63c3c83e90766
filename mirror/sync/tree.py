"""Derives an item's path and effective ACL from its ancestors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from mirror.acl import NOBODY, UNKNOWN, Acl
from mirror.source import Access, Item, Kind
from mirror.store import names
from mirror.sync.items import ROOT, find_item, key_of, parent_key
from mirror.sync.rules import Rules, rule_name
from mirror.sync.state import State

UNPLACED = "%75nplaced"  # an escape that no real name gets
_MOST_LEVELS = 100
_LONGEST_FOLDER = 2000  # bytes
# A file and a folder can share a stem, since only one of them gains `.md`.
_HARMLESS_NAMESAKE = {Kind.FILE: "folder", Kind.FOLDER: "file", Kind.PAGE: ""}

both = lru_cache(maxsize=4096)(Acl.__and__)


class Place(NamedTuple):
    path: str
    acl: Acl


@dataclass(frozen=True)
class _Folder:
    path: str
    rule_path: str  # empty, or ending in a slash
    acl: Acl  # the source's own, without the config's
    placed: bool = True

    @cached_property
    def is_deepest(self) -> bool:
        """What lies deeper is put here, under its own ACL, so that every path can be checked out and asked for."""
        return self.path.count("/") >= _MOST_LEVELS or len(self.path.encode()) > _LONGEST_FOLDER


class Tree:
    """Valid while the table `items` stays as it is."""

    def __init__(self, state: State, source_id: str, rules: Rules) -> None:
        self._state = state
        self._rules = rules
        # An item whose parent is missing is neither dropped nor guessed at: it waits here, readable by nobody.
        self._unplaced = _Folder(f"{source_id}/{UNPLACED}", "", UNKNOWN, placed=False)
        self._folders = {ROOT: _Folder(source_id, "", Acl())}

    def place(self, item: Item) -> Place:
        """Of a document."""
        parent = self._folder(parent_key(item))
        acl = self._document_acl(parent, item.name, item.access, has_children=item.kind is Kind.PAGE)
        return Place(f"{parent.path}/{self._stem(item, parent)}{names.DOCUMENT}", acl)

    def place_again(self, parent_key: str, name: str, access: Access, path: str) -> Place | None:
        """Of a file that had this path, and is itself unchanged. None where only `place` can tell its name."""
        parent, file_name = self._folder(parent_key), path.rpartition("/")[2]
        if "~" in file_name or not parent.placed or parent.is_deepest:
            return None
        return Place(f"{parent.path}/{file_name}", self._document_acl(parent, name, access, has_children=False))

    def _document_acl(self, parent: _Folder, name: str, access: Access, *, has_children: bool) -> Acl:
        acl = both(self._acl(access, parent), self._rules.acl(parent.rule_path, name, has_children=has_children))
        return acl if acl.all_of else NOBODY

    def folder_paths(self) -> Iterator[str]:
        """As rules see them."""
        for (key,) in self._state.db.execute("SELECT key FROM items WHERE kind != 'file'"):
            if (folder := self._folder(key)).placed:
                yield folder.rule_path[:-1]

    def _acl(self, access: Access, parent: _Folder) -> Acl:
        if access.inherits or not parent.placed:
            return both(parent.acl, access.acl)
        return access.acl if access.acl.all_of else NOBODY

    def _folder(self, key: str) -> _Folder:
        if known := self._folders.get(key):
            return known
        chain: dict[str, Item] = {}
        above = key
        while above not in self._folders and above not in chain:
            item = find_item(self._state, above)
            if item is None or item.kind is Kind.FILE:
                self._folders[above] = self._unplaced
            else:
                chain[above] = item
                above = parent_key(item)
        if above in chain:  # the parents form a loop
            self._folders.update(dict.fromkeys(chain, self._unplaced))
            return self._unplaced
        folder = self._folders[above]
        for step, item in reversed(chain.items()):
            if folder.placed:
                path = folder.path + ("" if folder.is_deepest else f"/{names.folder_name(self._stem(item, folder))}")
                folder = _Folder(path, f"{folder.rule_path}{rule_name(item.name)}/", self._acl(item.access, folder))
            self._folders[step] = folder
        return folder

    def _stem(self, item: Item, parent: _Folder) -> str:
        key = key_of(item.scope, item.id)
        stem = names.stem(item.name, document=item.kind is not Kind.FOLDER)
        harmless = _HARMLESS_NAMESAKE[item.kind]
        collides = (
            not parent.placed
            or parent.is_deepest
            or self._state.one(
                "SELECT 1 FROM items WHERE parent = ? AND fold = ? AND kind != ? AND key != ?",
                parent_key(item),
                names.fold(stem),
                harmless,
                key,
            )
        )
        return names.distinct(stem, key, collides=bool(collides))
