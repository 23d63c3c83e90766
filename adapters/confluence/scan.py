"""Lists one space: first every version, then every place and restriction, so that no ACL is older than its text."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import replace

from adapters.confluence import storage
from adapters.confluence.model import LICENSED, Content, Grant, Space, Subject, Swept
from adapters.confluence.people import principal_of
from adapters.confluence.refs import Ref
from adapters.confluence.settings import ConfluenceSettings
from adapters.confluence.site import Site
from mirror.acl import EVERYONE, Acl
from mirror.errors import SourceError
from mirror.source import INHERIT, UNKNOWN_ACCESS, Access, Item, Kind

_TOP = "space"
_BLOG = "blog"
_TEXTS = ("page", "blogpost")


class Scan:
    def __init__(self, site: Site, settings: ConfluenceSettings, source_id: str, pool: Executor, space: Space) -> None:
        self._site = site
        self._settings = settings
        self._source_id = source_id
        self._pool = pool
        self._belonging_types = ["attachment"] * settings.attachments + ["comment"] * settings.comments
        self._pages: dict[str, Content] = {}
        self._belongings: dict[str | None, list[Content]] = defaultdict(list)
        self._parents: dict[str, str] = {}  # the type of each node that something lies below
        self.space = space
        self.items: list[Item] = []  # also after a failure, when they can still narrow; an id's last one counts
        self.subjects: set[Subject] = set()
        self.unknown: list[str] = []  # the nodes whose restriction could not be read

    def run(self, known: Mapping[str, str]) -> None:
        """`known` has the `ref` of each item so far."""
        try:
            self._read_versions(known)
            self._read_places()
        except SourceError:
            self.read_viewers()
            raise
        self.read_viewers()

    def read_viewers(self) -> None:
        if self._settings.space_permissions:
            acl = self._acl(frozenset([LICENSED])) & self._acl(self._site.viewers(self.space))
        else:
            acl = Acl.of([EVERYONE])
        self._add_folder(_TOP, None, self.space.key, Access.replace(acl))

    def _read_versions(self, known: Mapping[str, str]) -> None:
        lists = [self._site.listing(self.space, type) for type in _TEXTS]
        if self._belonging_types:
            lists.append(self._site.belongings(self.space, self._belonging_types))
        found = {each.id: each for listed in self._pool.map(list[Content], lists) for each in listed}
        refs = {id: Ref.load(ref) for id, ref in known.items() if ref}

        # Offsets skip a row when an earlier one goes, and the search index has gaps: ask for each that is missing.
        self._confirm(found, {id: ref.type for id, ref in refs.items() if ref.type in _TEXTS})
        self._pages = {id: each for id, each in found.items() if each.type in _TEXTS and self._is_here(each)}
        earlier = {id: "attachment" for id, ref in refs.items() if ref.parent in self._pages}
        earlier |= {id: "comment" for page in self._pages.keys() & refs.keys() for id, _ in refs[page].comments}
        self._confirm(found, {id: type for id, type in earlier.items() if type in self._belonging_types})
        for each in found.values():
            if each.type not in _TEXTS and each.current:
                self._belongings[each.parent].append(each)

    def _confirm(self, found: dict[str, Content], expected: Mapping[str, str]) -> None:
        missing = sorted(expected.keys() - found.keys())
        answers = self._pool.map(lambda id: self._site.content(expected[id], id), missing)
        found.update((each.id, each) for each in answers if each)

    def _is_here(self, content: Content) -> bool:
        return content.current and content.space in (None, self.space.id)

    def _read_places(self) -> None:
        if any(page.type == "blogpost" for page in self._pages.values()):
            self._add_folder(_BLOG, _TOP, "Blog posts", INHERIT)
        unsettled = dict(self._pages)
        folders: dict[str, Swept] = {}
        for swept in self._site.sweep(self.space) if self._settings.restrictions == "bulk" else ():
            now, listed = swept.content, unsettled.get(swept.content.id)
            if swept.restriction is None:
                continue
            if now.type == "folder":
                folders[now.id] = swept
            # A row that differs from the listing is newer than it, or comes from an index that lags.
            elif listed and swept.labels is not None and (now.version, now.parent) == (listed.version, listed.parent):
                self._add_page(unsettled.pop(now.id), swept.restriction, swept.labels)

        # Where the bulk answer was wrong about a page, it is not trusted for the page's ancestors either.
        asked: set[str] = set()
        doubted = set(unsettled)
        while doubted:
            asked |= doubted
            doubted = self._ask_about(sorted(doubted), {}) - asked
        while above := self._parents.keys() - {item.id for item in self.items}:
            self._ask_about(sorted(above), folders)

    def _ask_about(self, ids: list[str], folders: Mapping[str, Swept]) -> set[str]:
        """Adds these nodes, and returns their parents."""
        parents = set()
        answers = self._pool.map(lambda id: folders.get(id) or self._read_node(id), ids)
        for id, answer in zip(ids, answers, strict=True):
            if answer is None:
                if id in self._parents:
                    self._add_folder(id, _TOP, id, self._access(id, None))
                continue
            node = answer.content
            if answer.labels is not None and id in self._pages:
                # The version stays the listed one: a later one would be newer than the restrictions read so far.
                page = replace(self._pages[id], parent=node.parent, parent_type=node.parent_type)
                self._add_page(page, answer.restriction, answer.labels)
            else:  # also a whiteboard, database or embed, or a page that is not mirrored
                self._add_folder(id, self._parent_of(node), node.title, self._access(id, answer.restriction))
            parents.add(self._parent_of(node))
        return parents - {_TOP, _BLOG}

    def _read_node(self, id: str) -> Swept | None:
        listed = self._pages.get(id)
        node = self._site.content(listed.type if listed else self._parents[id], id)
        if node is None or node.space not in (None, self.space.id):
            return None
        labels = self._site.labels(node) if listed and node.current else None
        return Swept(node, self._site.restriction(id), labels)

    def _parent_of(self, node: Content) -> str:
        if node.type == "blogpost":
            return _BLOG
        if node.parent is None:
            return _TOP
        self._parents[node.parent] = node.parent_type
        return node.parent

    def _acl(self, grant: Grant) -> Acl:
        self.subjects |= grant
        return Acl.of(principal_of(self._source_id, subject) for subject in grant)

    def _access(self, id: str, restriction: Grant | None) -> Access:
        if restriction is None:
            self.unknown.append(id)
            return UNKNOWN_ACCESS
        return Access.narrow(self._acl(restriction)) if restriction else INHERIT

    def _add_folder(self, id: str, parent: str | None, name: str, access: Access) -> None:
        self.items.append(Item(scope=self.space.key, id=id, parent=parent, name=name, kind=Kind.FOLDER, access=access))

    def _add_page(self, page: Content, restriction: Grant | None, labels: tuple[str, ...]) -> None:
        belongings = self._belongings.get(page.id, ())
        comments = tuple(sorted((each.id, each.version) for each in belongings if each.type == "comment"))
        recipe = (storage.VERSION, *sorted(self._settings.drop_macros))
        ref = Ref(page.type, page.version, labels=labels, comments=comments, recipe=recipe).dump()
        self.items.append(
            Item(
                scope=self.space.key,
                id=page.id,
                parent=self._parent_of(page),
                name=page.title,
                kind=Kind.PAGE,
                access=self._access(page.id, restriction),
                version=f"{page.version}-{hashlib.sha256(ref.encode()).hexdigest()[:12]}",
                url=f"{self._settings.site}/pages/viewpage.action?pageId={page.id}",
                modified=page.modified,
                format="md",
                ref=ref,
            )
        )
        self.items.extend(self._attachments(page))

    def _attachments(self, page: Content) -> Iterator[Item]:
        for each in self._belongings.get(page.id, ()):
            if each.type == "attachment":
                yield Item(
                    scope=self.space.key,
                    id=each.id,
                    parent=page.id,
                    name=each.title,
                    access=INHERIT,
                    version=str(each.version),
                    url=f"{self._settings.site}/pages/viewpageattachments.action?pageId={page.id}",
                    modified=each.modified,
                    size=each.size,
                    ref=Ref("attachment", each.version, page.id, each.download).dump(),
                )
