"""One pass through a drive's delta, laid over the tree that earlier cycles kept."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from adapters.sharepoint.catalogue import Drive, Path, fold
from adapters.sharepoint.graph import Json
from adapters.sharepoint.items import Note, has_own_scope, to_item
from mirror.acl import UNKNOWN, Acl
from mirror.errors import SourceError
from mirror.source import Item, Kind, Known, Removed


class Round:
    """Keeps the folders and whatever has its own permissions. Other files pass through, so memory stays small."""

    def __init__(self, drive: Drive, known: Known, *, complete: bool, every_item: bool) -> None:
        self.drive = drive
        self.complete = complete
        self.link = ""  # where the next round starts
        self.held: dict[str, Item] = {}  # not yet reported
        self.parents: dict[str, str | None] = {}  # of every item listed and not deleted
        self.removed: set[str] = set()
        self.read: set[str] = set()  # whose permissions were asked for
        self.sharing_changed: set[str] = set()
        self.has_new_text = False
        self.before = cache(partial(known.item, drive.id))
        self._known = known
        self._every_item = every_item
        self._child_counts: dict[str, int] = {}  # of folders that are new to us
        self._filtered = () not in drive.folders
        self._choice_moved = False

    def take(self, entry: Json) -> Iterator[Item | Removed]:
        """Gives what can be reported at once."""
        id = entry["id"]
        if "deleted" in entry or "remoteItem" in entry:  # a shortcut's target has an ACL and a feed of its own
            yield self._remove(id)
            return
        old = self._known.item(self.drive.id, id)
        if "@microsoft.graph.sharedChanged" in entry:
            self.sharing_changed.add(id)
        # A scope that was there is asked for its permissions, rather than taken to inherit again.
        had_scope = not self.complete and Note.of(old).own
        own_scope = self._every_item or "shared" in entry or id in self.sharing_changed or bool(had_scope)
        try:
            item = to_item(entry, self.drive, old, own_scope=own_scope)
        except KeyError as error:
            raise SourceError(f"The listing's entry for the item {id} lacks {error}. Please report it.") from None
        if item.kind is Kind.FILE and (old is None or (old.version, old.probe) != (item.version, item.probe)):
            self.has_new_text = True
        self.parents[id] = None if item.parent_scope else item.parent
        self.removed.discard(id)
        if item.kind is Kind.FOLDER and old is None:
            self._child_counts[id] = (entry.get("folder") or {}).get("childCount", 0)
        if item.kind is Kind.FOLDER or has_own_scope(item.ref) or self._filtered or id in self.held:
            self.held[id] = item
        else:
            yield item

    def _remove(self, id: str) -> Removed:
        self.held.pop(id, None)
        self.parents.pop(id, None)
        self.removed.add(id)
        return Removed(self.drive.id, id)

    def now(self, id: str) -> Item | None:
        return self.held.get(id) or (None if self.complete or id in self.removed else self.before(id))

    def lineage(self, id: str | None, *, old: bool = False) -> Iterator[Item]:
        """The item and its folders, nearest first, as far as they are known."""
        seen = set()
        while id and id not in seen and (item := self.before(id) if old else self.now(id)):
            seen.add(id)
            yield item
            id = None if item.parent_scope else item.parent

    def scope_of(self, id: str | None, *, old: bool = False) -> Item | None:
        return next((item for item in self.lineage(id, old=old) if has_own_scope(item.ref)), None)

    def acl(self, id: str, *, old: bool = False) -> Acl:
        scope = self.scope_of(id, old=old)
        return scope.access.acl if scope else UNKNOWN

    def known_folders(self) -> Iterator[tuple[Item, Item]]:
        """Each held folder that was there before, with what it was."""
        for item in list(self.held.values()):
            if item.kind is Kind.FOLDER and (old := self.before(item.id)):
                yield item, old

    def path(self, id: str) -> Path | None:
        lineage = list(self.lineage(id))
        if not lineage or not lineage[-1].parent_scope:
            return None
        return tuple(fold(item.name) for item in reversed(lineage[:-1]))

    def drop_unchosen(self) -> Iterator[Removed]:
        """Keeps what is in a chosen folder, or on the way to one."""
        if not self._filtered:
            return
        self._choice_moved = any((new.name, new.parent) != (old.name, old.parent) for new, old in self.known_folders())
        paths = {id: self.path(id) for id in self.held}
        for id, path in paths.items():
            is_folder = self.held[id].kind is Kind.FOLDER
            if path is None or not any(
                path[: len(chosen)] == chosen or (is_folder and chosen[: len(path)] == path)
                for chosen in self.drive.folders
            ):
                yield self._remove(id)

    def missing_folders(self) -> list[str]:
        """After a complete round."""
        paths = {self.path(id) for id in self.held} if self._filtered else {()}
        return ["/".join(chosen) for chosen in self.drive.folders if self._filtered and chosen not in paths]

    def has_gaps(self) -> bool:
        """Whether the delta may have left files out: those of a folder that was restored, or moved into the choice."""
        listed = Counter(self.parents.values())
        if any(id in self.held and listed[id] < count for id, count in self._child_counts.items()):
            return True
        if self._filtered:
            return self._choice_moved
        return any(parent and parent not in self.removed and not self.now(parent) for parent in listed)
