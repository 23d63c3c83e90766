"""Derives a document's path from its item's ancestors."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from mirror.source import Item, Kind
from mirror.store import names
from mirror.sync.keys import Ancestry, key_of, parent_key
from mirror.sync.state.items import Items

UNPLACED = "%75nplaced"  # an escape that no real name gets
_MOST_LEVELS = 100
_LARGE_FOLDER = 500  # items
_LONGEST_FOLDER = 2000  # bytes


@dataclass(frozen=True)
class _Folder:
    path: str
    is_unplaced: bool = False

    @cached_property
    def takes_strays(self) -> bool:
        """What lies too deep is put in the deepest folder, so that every path can be checked out and asked for."""
        return self.is_unplaced or self.path.count("/") >= _MOST_LEVELS or len(self.path.encode()) > _LONGEST_FOLDER


class Paths:
    """Valid while the item tree stays as it is."""

    def __init__(self, items: Items, source_id: str) -> None:
        self._items = items
        # An item whose parent is missing is neither dropped nor guessed at: it waits in a folder of its own.
        unplaced = _Folder(f"{source_id}/{UNPLACED}", is_unplaced=True)
        self._folders = Ancestry(items.find, self._subfolder, top=_Folder(source_id), lost=unplaced)
        self._may_have_namesakes = lru_cache(maxsize=1024)(self._look_for_namesakes)

    def of(self, item: Item) -> str:
        folder = self._folders.of(parent_key(item))
        return f"{folder.path}/{self._stem(item, folder)}{names.DOCUMENT}"

    def of_heir(self, parent: str, old_path: str) -> str | None:
        """For a file that is itself unchanged. None where only `of` can tell its name."""
        folder, name = self._folders.of(parent), old_path.rpartition("/")[2]
        return None if "~" in name or folder.takes_strays else f"{folder.path}/{name}"

    def _subfolder(self, folder: _Folder, item: Item) -> _Folder:
        return (
            folder if folder.takes_strays else _Folder(f"{folder.path}/{names.folder_name(self._stem(item, folder))}")
        )

    def _stem(self, item: Item, folder: _Folder) -> str:
        stem = names.stem(item.name, document=item.kind is not Kind.FOLDER)
        may_collide = self._may_have_namesakes(parent_key(item))
        collides = folder.takes_strays or (may_collide and self._items.has_namesake(item, stem))
        return names.distinct(stem, key_of(item.scope, item.id), collides=collides)

    def _look_for_namesakes(self, parent: str) -> bool:
        """One look at a small folder spares one for each of its files."""
        folds = self._items.folds_in(parent, _LARGE_FOLDER)
        return len(folds) == _LARGE_FOLDER or len(set(folds)) < len(folds)
