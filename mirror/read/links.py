"""Finds the document that a link or an address names, among those in the caller's view."""

from collections.abc import Iterable
from itertools import chain

from mirror.addresses import address_key
from mirror.config import Config
from mirror.errors import NotFound, UsageError
from mirror.index.addresses import keys_of
from mirror.index.pieces import Damaged
from mirror.index.reader import NO_INDEX, Edition, Index
from mirror.index.text import read_texts
from mirror.read.candidates import unindexed
from mirror.read.page import Page
from mirror.read.view import Document, View
from mirror.store.document import header_of

_MOST_CHOICES = 8


class NoSuchAddress(NotFound):
    """The message is the same whether or not a hidden document has the address."""

    def __init__(self, *, hidden: bool) -> None:
        self.hidden = hidden
        super().__init__("No document has this link or address. Search for its title, or some of its words.")


def follow(view: View, index: Index, config: Config, address: str, page: Page) -> Document:
    keys = list(dict.fromkeys(map(address_key, _spellings(config, address))))
    try:
        found = _holders(view, index.current(), keys)
    except Damaged as damage:
        index.discard(damage)
        found = _holders(view, NO_INDEX, keys)
    if len(found) == 1:
        return found[0]
    for document in found[:_MOST_CHOICES]:
        page.cite(*document)
    paths = [document.path for document in found[:_MOST_CHOICES]]
    raise UsageError("\n".join([f"{len(found):,} documents have this link or address. Read one by its path:", *paths]))


def _spellings(config: Config, address: str) -> Iterable[str]:
    """The most exact first."""
    whole = address.partition("#")[0]
    return chain([address, whole], *(source.respell(whole) for source in config.sources), [whole.partition("?")[0]])


def _holders(view: View, edition: Edition, keys: list[str]) -> list[Document]:
    """Of the first key that a visible document has: as it is written, or else in another letter case."""
    indexed = {Document(*entry) for segment in edition.segments for key in keys for entry in segment.entries_at(key)}
    visible = sorted(document for document in indexed if view.document(document.path) == document)
    places = {key.casefold(): place for place, key in reversed(list(enumerate(keys)))}
    found: dict[tuple[int, bool], list[Document]] = {}
    for path, blob, data in read_texts(view.repo, chain(visible, unindexed(view, edition, ""))):
        view.deadline.check()
        stored = keys_of(header_of(data))
        if ranks := [(places[key.casefold()], key not in keys) for key in stored if key.casefold() in places]:
            found.setdefault(min(ranks), []).append(Document(path, blob))
    if not found:
        raise NoSuchAddress(hidden=any(view.hides(path) and not view.document(path) for path, _ in indexed))
    return sorted(found[min(found)])
