"""Settles each marked item's document: at once where it can, else when its content has come or time has run out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from mirror.errors import Gone, MirrorError, Stopped, Transient
from mirror.source import Item
from mirror.store.blocks import Blocks
from mirror.sync.access.tags import Standing, TreeAcls, decide
from mirror.sync.content.loader import Loaded, Loader, Text
from mirror.sync.content.refresh import is_current
from mirror.sync.keys import format_of, scope_of
from mirror.sync.publish.documents import DocumentWriter, Place
from mirror.sync.publish.paths import Paths
from mirror.sync.state import State
from mirror.sync.state.documents import StoredDocument, parse_tag
from mirror.sync.state.marks import Dirty
from mirror.sync.state.queue import Purpose


@dataclass
class Plan:
    state: State
    documents: DocumentWriter
    paths: Paths
    acls: TreeAcls
    loader: Loader
    failed: Collection[str]  # the scopes that could not be listed
    partial: Collection[str]  # the scopes whose listing goes on in a later cycle
    dropped: Collection[str]  # the scopes whose config has dropped content
    doubts_new_paths: bool  # because a rule has lost what it named
    escaped: Collection[str]  # the keys of what it named, which may have taken the place of another document
    only_narrows: bool  # because an edit has left a rule that names nothing
    narrows: bool = False  # whether somebody loses access, so far

    @property
    def _blocks(self) -> Blocks:
        return self.loader.blocks

    def settle_marked(self, has_time: Callable[[], bool]) -> None:
        """All that needs no fetch. Text that came with the listing is written while there is time, and then queued."""
        self._settle_heirs()
        if not (self.failed or self._blocks.has_folders):
            self.state.marks.queue_newcomers()  # the quick way for a large load
        for dirty in self.state.marks.dirty():
            if scope_of(dirty.key) in self.failed or not (dirty.item or dirty.gone):
                self._tighten(dirty)
            elif dirty.item:
                self._settle(dirty.key, dirty.item, dirty.document, dirty.text, has_time)
            else:
                self._remove(dirty.key, dirty.document)

    def _settle_heirs(self) -> None:
        """The quick way for the files below a folder that was moved or re-permissioned. Any other becomes dirty."""
        marks = self.state.marks
        if self.failed or self.partial or self.doubts_new_paths or self._blocks.has_folders:
            marks.make_inheriting_dirty()
            return
        for heirs, others in marks.heirs():
            placed = []
            for heir in heirs:
                if path := self.paths.of_heir(heir.parent, heir.path):
                    listed = self.acls.below(heir.parent, heir.name, heir.access)
                    placed.append((heir, path, decide(listed, None, Standing.CURRENT)))
                else:
                    others.append(heir.key)
            tags = {(heir.tag, new) for heir, _, new in placed}
            self.narrows = self.narrows or not all(parse_tag(old).within(new) for old, new in tags)
            self.documents.place_heirs(placed)
            marks.make_dirty(others)

    def _tighten(self, dirty: Dirty) -> None:
        """The source cannot vouch for the document now, so its tag may only narrow."""
        if (old := dirty.document) is None:
            return
        listed = self.acls.of_unconfirmed(old.path, dirty.item, self.state.staged.find_reported(dirty.key))
        standing = Standing.CLOSED if dirty.gone or scope_of(dirty.key) in self.dropped else Standing.EARLIER
        tag = decide(listed, old.acl, standing)
        self.narrows = self.narrows or tag != old.acl
        self.documents.place(old, Place(self.paths.of(dirty.item) if dirty.item else old.path, tag))
        self.state.marks.recheck(dirty.key)

    def _settle(
        self, key: str, item: Item, old: StoredDocument | None, text: str | None, has_time: Callable[[], bool]
    ) -> None:
        if self._blocks.has_folders and self._blocks.has_folder_of(self.paths.of(item)):
            self._remove(key, old)
        elif old and self._stands(key, item, old, text):
            self.documents.keep(item, old, self._place(item, old, Standing.CURRENT))
        elif text is not None and has_time() and (rendered := self._inline(text)):
            self.documents.write(item, old, self._place(item, old, Standing.CURRENT), rendered)
            self.state.queue.remove(key)
        else:
            self.state.queue.add(key, text and self.loader.masked(text), changed=self.state.staged.has_changed(key))
            if old:
                self._place(item, old, Standing.EARLIER)  # to learn now whether it narrows
                self.state.marks.await_text(key)

    def _stands(self, key: str, item: Item, old: StoredDocument, text: str | None) -> bool:
        """Whether the document's text needs no work in this cycle. An older renderer's is queued behind all else."""
        if not old.is_proven(item) or old.status == "pending" or self.state.queue.holds(key):
            return False
        if old.format is not None and text is None:
            return True
        if is_current(self.loader.renderer, old.renderer, format_of(item), inline=old.inline):
            return True
        if text is None and not old.inline:
            self.state.queue.add_again([key], Purpose.REFRESH)
        return text is None

    def _inline(self, text: str) -> Text | None:
        try:
            return self.loader.inline(text)
        except (Stopped, Transient):
            return None  # the queue tries again, and reports what goes on failing

    def _remove(self, key: str, old: StoredDocument | None) -> None:
        self.state.queue.remove(key)
        if old:
            self.narrows = self.narrows or decide(old.acl, old.acl, Standing.CLOSED) != old.acl
            self.documents.remove(old)

    def receive(self, loaded: Loaded, *, listed_since: bool) -> set[str]:
        """With `listed_since`, the work began before this listing. Returns the keys that are not worth loading now."""
        queue, marks = self.state.queue, self.state.marks
        (key, item, *_), result = loaded
        if listed_since:
            now = self.state.items.find(key) if queue.holds(key) else None
            if not now or _content_key(now) != _content_key(item) or item.scope in self.failed:
                return set()
            item = now
        if isinstance(result, MirrorError):
            if not isinstance(result, Stopped):
                self.narrows = self.narrows or isinstance(result, Gone)
                queue.postpone(key, result)
                marks.await_text(key)
            return set()
        if old := self.state.documents.find(key) if self.state.notes.documents else None:
            marks.text_came(key)
        if result is None:
            self._remove(key, old)
            return set()
        new = self.documents.write(item, old, self._place(item, old, Standing.CURRENT), result)
        if result.rendered.over_budget:
            return queue.await_budget(key)
        if new.status == "pending":
            queue.postpone(key, Transient(result.rendered.reason or "Some pages are still to be transcribed."))
        else:
            queue.remove(key)
            if result.costly and result.sha256:
                self.state.renders.remember(result.sha256, format_of(item), new.blob)
        return set()

    def settle_waiting(self) -> None:
        """The documents whose new text did not come, and the items whose fetch failed."""
        for key in self.state.marks.waiting():
            self._settle_without_text(key)

    def add_placeholders(self, has_time: Callable[[], bool]) -> None:
        """For the other queued items, while there is time. They have no old text to protect, so they can wait."""
        for key in self.state.queue.without_document(but=self.failed):
            if not has_time():
                return
            self._settle_without_text(key)

    def _settle_without_text(self, key: str) -> None:
        item, old, problem = self.state.items.find(key), self.state.documents.find(key), self.state.queue.problem(key)
        assert item is not None
        if old is None or old.version is None or item.scope in self.dropped:
            place = self._place(item, old, Standing.CLOSED if problem.gone else Standing.CURRENT)
            self.documents.write_placeholder(item, old, place, problem.text)
            return
        standing = Standing.CURRENT if old.is_proven(item) else Standing.EARLIER
        place = self._place(item, old, Standing.CLOSED if problem.gone else standing)
        if old.has_version_of(item) and (old.status == "pending" or not problem.text):
            self.documents.keep(item, old, place)
        else:
            self.documents.mark_outdated(item, old, place, problem.text)

    def _place(self, item: Item, old: StoredDocument | None, standing: Standing) -> Place:
        path = self.paths.of(item)
        if old and standing is Standing.CURRENT and item.scope in self.partial:
            standing = Standing.EARLIER if self.state.marks.awaits_recheck(old.key) else standing
        if self.only_narrows and standing is Standing.CURRENT:
            standing = Standing.EARLIER
        is_new_here = old is None or old.path != path or old.acl.unknown or old.key in self.escaped
        in_doubt = self.doubts_new_paths and is_new_here
        tag = decide(self.acls.of(item), old.acl if old else None, standing, in_doubt)
        if old and not self.narrows:
            self.narrows = not old.acl.within(tag)
        return Place(path, tag)


def _content_key(item: Item) -> tuple[str, str, str]:
    return item.version, item.probe, format_of(item)
