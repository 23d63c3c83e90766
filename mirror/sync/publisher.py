"""Decides what becomes of each dirty item's document: at once where it can, else once its content has come or not."""

from collections.abc import Iterator
from urllib.parse import unquote

from mirror.acl import NOBODY, UNKNOWN, Acl
from mirror.errors import MirrorError, Stopped, Transient
from mirror.source import Item
from mirror.store import names
from mirror.store.blocks import Blocks
from mirror.sync.documents import DOC_FIELDS, Doc, Documents, parse_tag
from mirror.sync.fetcher import Fetched, Fetcher, original_key
from mirror.sync.items import ITEM_FIELDS, ITEM_WIDTH, decode_access, find_item, format_of, from_row, key_of, scope_of
from mirror.sync.listing import Listing
from mirror.sync.queue import Queue
from mirror.sync.rules import Rules, rule_name
from mirror.sync.state import State
from mirror.sync.tree import Place, Tree, both


def dirty_rows(state: State) -> Iterator[tuple[str, Item | None, Doc | None, str | None, bool]]:
    """Each dirty key with its item unless that is a folder, its document, any inline text, and whether it is gone."""
    for key, text, gone, *row in state.db.execute(
        f"""SELECT dirty.key, texts.text, dirty.key IN gone OR items.kind IS 'folder', {ITEM_FIELDS}, {DOC_FIELDS}
        FROM dirty LEFT JOIN items ON items.key = dirty.key LEFT JOIN docs ON docs.key = dirty.key
        LEFT JOIN incoming ON incoming.key = dirty.key LEFT JOIN texts ON texts.rowid = incoming.text"""
    ):
        item = from_row(row[:ITEM_WIDTH]) if row[0] is not None and not gone else None
        yield key, item, Doc(*row[ITEM_WIDTH:]) if row[ITEM_WIDTH] is not None else None, text, gone


class Publisher:
    def __init__(
        self,
        state: State,
        documents: Documents,
        tree: Tree,
        rules: Rules,
        listing: Listing,
        blocks: Blocks,
        *,
        dropped: set[str],
        withhold_new_paths: bool,
    ) -> None:
        self._state = state
        self._documents = documents
        self._queue = Queue(state)
        self._tree = tree
        self._rules = rules
        self._listing = listing
        self._blocks = blocks
        self._dropped = dropped
        self._withhold_new_paths = withhold_new_paths
        self._has_limits = bool(state.one("SELECT 1 FROM limits"))
        self.narrows = False

    def plan(self, fetcher: Fetcher) -> None:
        """Settles all that needs no fetch."""
        self._carry_down()
        for key, item, doc, text, gone in dirty_rows(self._state):
            if gone:
                self._remove(key, doc)
            elif item and not self._listing.has_failed(item.scope):
                self._plan(key, item, doc, text, fetcher)
            elif doc:
                place = self._place(item, doc) if item else self._limited(key, Place(doc.path, self._configured(doc)))
                if scope_of(key) in self._dropped:
                    place = Place(place.path, NOBODY)
                self.narrows |= not doc.acl.within(place.acl)
                self._documents.freeze(doc, place)
                self._state.db.execute("INSERT OR IGNORE INTO recheck VALUES (?)", (key,))

    def _carry_down(self) -> None:
        """The quick way for the files below a folder that was moved or re-permissioned. Any in doubt becomes dirty."""
        db = self._state.db
        failures = self._has_limits or self._listing.error or self._listing.failed
        if failures or self._withhold_new_paths or self._blocks.has_folders:
            db.execute("INSERT OR IGNORE INTO dirty SELECT key FROM inheriting")
            return
        inheriting = db.execute(
            """SELECT inheriting.key, parent, name, access, path, blob, tag,
            kind = 'file' AND status != 'pending' AND inheriting.key NOT IN (SELECT key FROM queue)
            FROM inheriting LEFT JOIN items USING (key) LEFT JOIN docs USING (key) WHERE inheriting.key NOT IN dirty"""
        )
        while batch := inheriting.fetchmany(2000):
            settled, in_doubt = [], []
            for key, parent, name, access, path, blob, tag, is_current in batch:
                if place := is_current and self._tree.place_again(parent, name, decode_access(access), path):
                    settled.append((key, path, blob, tag, place))
                else:
                    in_doubt.append((key,))
            tags = {(tag, place.acl) for *_, tag, place in settled}
            self.narrows = self.narrows or not all(parse_tag(tag).within(acl) for tag, acl in tags)
            self._documents.carry(settled)
            db.executemany("INSERT INTO dirty VALUES (?)", in_doubt)

    def _plan(self, key: str, item: Item, doc: Doc | None, text: str | None, fetcher: Fetcher) -> None:
        if doc is None and text is None and not self._blocks.has_folders:
            self._await(key, hurry=True)
            return
        place = self._place(item, doc)
        if self._blocks.has_folder_of(place.path):
            self._remove(key, doc)
            return
        if doc and not self.narrows:
            self.narrows = not doc.acl.within(place.acl)
        if doc and doc.is_proven(item) and doc.status != "pending" and not self._queue.holds(key):
            self._documents.keep(item, doc, place)
        elif text is not None:
            self._documents.write(item, doc, place, fetcher.inline(text))
            if doc:
                self._queue.remove(key)
        else:
            self._await(key, hurry=bool(self._state.one("SELECT 1 FROM changed WHERE key = ?", key)))

    def _await(self, key: str, *, hurry: bool) -> None:
        self._queue.add(key, hurry=hurry)
        self._state.db.execute("INSERT INTO waiting VALUES (?)", (key,))

    def _remove(self, key: str, doc: Doc | None) -> None:
        self._queue.remove(key)
        if doc:
            self.narrows = True
            self._documents.remove(doc)

    def receive(self, fetched: Fetched, *, listed_since: bool) -> None:
        """With `listed_since`, the work began in an earlier cycle, and the item may have changed or gone."""
        key, item, result = fetched.key, fetched.item, fetched.result
        if listed_since:
            now = find_item(self._state, key) if self._queue.holds(key) else None
            same = now and (now.version, now.probe, format_of(now)) == (item.version, item.probe, format_of(item))
            if not now or not same or self._listing.has_failed(item.scope):
                return
            item = now
        if isinstance(result, Stopped):
            return
        if isinstance(result, MirrorError):
            self._queue.postpone(key, result)
            self._state.db.execute("INSERT OR IGNORE INTO waiting VALUES (?)", (key,))
            return
        old = self._documents.find(key)
        self._state.db.execute("DELETE FROM waiting WHERE key = ?", (key,))
        if result is None:
            self._remove(key, old)
            return
        doc = self._documents.write(item, old, self._place(item, old), result)
        if result.rendered.over_budget:
            self._queue.await_budget(key)
            return
        if doc.status == "pending":
            self._queue.postpone(key, Transient(result.rendered.reason or "Some pages are still to be transcribed."))
            return
        self._queue.remove(key)
        if fetched.costly and result.sha256:
            original = original_key(result.sha256, format_of(item))
            self._state.db.execute("INSERT OR REPLACE INTO renders VALUES (?, ?)", (original, doc.blob))

    def finish(self) -> None:
        """Settles the items whose content did not come in this cycle."""
        for (key,) in self._state.db.execute("SELECT key FROM waiting"):
            item, doc, problem = find_item(self._state, key), self._documents.find(key), self._queue.problem(key)
            assert item is not None
            place = self._place(item, doc)
            dropped = item.scope in self._dropped
            if doc and doc.has_version_of(item) and not dropped and (doc.status == "pending" or not problem):
                self._documents.keep(item, doc, place)
            else:
                self._documents.wait(item, doc, place, problem, drop_text=dropped)
        self._documents.evict_overwritten()

    def _place(self, item: Item, doc: Doc | None) -> Place:
        place = self._limited(key_of(item.scope, item.id), self._tree.place(item))
        if self._withhold_new_paths and (doc is None or doc.path != place.path or doc.acl.unknown):
            return Place(place.path, both(place.acl, UNKNOWN))
        return place

    def _limited(self, key: str, place: Place) -> Place:
        limit = self._has_limits and self._state.one("SELECT tag FROM limits WHERE key = ?", key)
        return Place(place.path, both(place.acl, parse_tag(limit))) if limit else place

    def _configured(self, doc: Doc) -> Acl:
        """The config's list for a document that has no item since the state was lost, judged by its path."""
        *folders, name = map(unquote, doc.path.split("/")[1:])
        stem = name.removesuffix(names.DOCUMENT)
        return self._rules.acl("".join(f"{rule_name(each)}/" for each in folders), stem if "." in stem else name)
