"""A source with a change feed over the generated files, so that the engine is measured without a vendor's API."""

from collections.abc import Iterator

from bench import documents
from mirror.acl import Acl
from mirror.settings import ConfigPath, Settings
from mirror.source import INHERIT, Access, Context, Cursor, Event, Finding, Item, Kind, Known, Listed, SourceType

CHANGES: list[Item] = []  # the feed: append to it


class FeedSettings(Settings):
    path: ConfigPath
    count: int


def top(*readers: str) -> Item:
    return Item(id="top", name="top", kind=Kind.FOLDER, access=Access.replace(Acl.of(readers)))


def document(number: int, revision: int = 0) -> Item:
    folder, _, name = documents.path(number).rpartition("/")
    return Item(id=str(number), parent=folder, name=name, access=INHERIT, version=f"r{revision}", size=4500)


class Feed:
    def __init__(self, settings: FeedSettings, context: Context) -> None:
        self._settings = settings

    def changes(self, known: Known) -> Iterator[Event]:
        if (cursor := known.cursor()) is not None:
            yield from CHANGES[cursor:]
        else:
            yield top("everyone")
            for number in range(self._settings.count):
                yield (item := document(number))
                folder = item.parent if number % documents.PER_FOLDER == 0 else None
                while folder:
                    parent, _, name = folder.rpartition("/")
                    yield Item(id=folder, parent=parent or "top", name=name, kind=Kind.FOLDER, access=INHERIT)
                    folder = parent
            yield Listed()
        yield Cursor("", len(CHANGES))

    def fetch(self, item: Item) -> Iterator[bytes]:
        yield (self._settings.path / documents.path(int(item.id))).read_bytes()

    def check(self) -> Iterator[Finding]:
        yield Finding(self._settings.path.is_dir(), "The files are there.")

    def close(self) -> None:
        """Nothing stays open."""


SOURCE_TYPE = SourceType(FeedSettings, Feed, fetch_workers=0)
