"""Takes down an adapter's events, and applies none yet."""

import logging
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from typing import Any, assert_never

from mirror.acl import is_principal
from mirror.errors import MirrorError, SourceError
from mirror.settings import redact
from mirror.source import (
    Coverage,
    Cursor,
    Event,
    Item,
    Kind,
    LeftOut,
    Listed,
    Members,
    Memo,
    Named,
    Notice,
    PermissionsAsOf,
    Removed,
    ScopeFailed,
    Scopes,
    Signal,
)
from mirror.store.blocks import Blocks
from mirror.sync.state.staged import Staged

log = logging.getLogger(__name__)

Progress = Callable[[str, int, int | None], None]  # the step, how many are done, and of how many

_LONGEST_NAME = 200
_STRINGS = tuple(each.name for each in fields(Item) if each.type in (str, str | None))
_strings_of = attrgetter(*_STRINGS)
_USUAL_TYPES = {str, type(None)}


@dataclass
class Listing:
    """Everything but the items and tombstones, which can be too many for memory and are staged in the state."""

    started: float = field(default_factory=time.time)
    signals: frozenset[Signal] | None = None  # if it is a listing of these parts alone
    error: MirrorError | None = None  # the listing broke off, so it can only narrow
    failed: dict[str, str] = field(default_factory=dict)  # the same for these scopes, each with its reason
    partial: set[str] = field(default_factory=set)  # scopes whose listing a later cycle goes on with
    complete: set[str] = field(default_factory=set)
    scopes: frozenset[str] | None = None
    cursors: dict[str, Any] = field(default_factory=dict)
    members: dict[str, frozenset[str]] = field(default_factory=dict)
    coverage: dict[str, Coverage] = field(default_factory=dict)
    memos: dict[str, Any] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # by principal
    left_out: Counter[str] = field(default_factory=Counter)
    notices: list[Notice] = field(default_factory=list)
    permissions_as_of: dict[str | None, float] = field(default_factory=dict)  # by scope; None stands for all


@dataclass(frozen=True)
class Recorder:
    source_id: str
    blocks: Blocks
    staged: Staged
    listing: Listing

    def record(self, event: Event) -> None:
        listing = self.listing
        match event:
            case Item():
                self._record_item(event)
            case Removed(scope, item_id):
                self.staged.add_tombstone(scope, item_id)
            case Listed(scope):
                listing.complete.add(scope)
            case Scopes(scopes):
                listing.scopes = scopes if listing.signals is None else None
            case ScopeFailed(scope, reason):
                listing.failed[scope] = redact(reason)
            case Members(principal, members):
                if principal.startswith(f"{self.source_id}/") and all(map(is_principal, (principal, *members))):
                    listing.members[principal] = members
                else:
                    self._refuse(f"The adapter gave a malformed principal in {principal!r}. Please report it.")
            case Cursor(scope, value, is_partial):
                listing.cursors[scope] = value
                listing.partial.update([scope] if is_partial else ())
            case Coverage():
                listing.coverage[event.scope] = event
            case Memo(name, value):
                listing.memos[name] = value
            case Named(principal, name):
                listing.names[principal] = name[:_LONGEST_NAME]
            case LeftOut(what, count):
                listing.left_out[what] += count
            case Notice():
                listing.notices.append(event)
            case PermissionsAsOf(read_at, about):
                listing.permissions_as_of[about] = min(read_at, listing.permissions_as_of.get(about, read_at))
            case _:
                assert_never(event)

    def _record_item(self, item: Item) -> None:
        # SQLite would keep a number or a date, which would then break every cycle that came to it.
        for name in () if _USUAL_TYPES.issuperset(map(type, _strings_of(item))) else _STRINGS:
            if not isinstance(value := getattr(item, name), str | None):
                self._refuse(f"The adapter gave an item's `{name}` as {type(value).__name__}. Make it give a string.")
                self.staged.add_tombstone(item.scope, item.id)  # which only closes it, as the listing has failed
                return
        if self.blocks and self.blocks.has("item", item.scope, item.id):
            if item.kind is not Kind.FILE:  # an erased page's children still need their parent and its ACL
                place = {name: getattr(item, name) for name in ("scope", "id", "parent", "parent_scope", "access")}
                self.staged.add(Item(kind=Kind.FOLDER, name="erased", **place))
        elif item.link and item.parent and self.blocks.has("item", item.parent_scope or item.scope, item.parent):
            self.staged.add(replace(item, link=None))  # an attachment's link names its page
        else:
            self.staged.add(item)

    def _refuse(self, message: str) -> None:
        """Fails the listing but lets it go on, since a later event may hold a revocation."""
        self.listing.error = self.listing.error or SourceError(message)


def as_mirror_error(error: Exception) -> MirrorError:
    """Words an unforeseen exception, and logs where it came from without its possibly secret text."""
    if isinstance(error, MirrorError):
        return error
    log.error("Unexpected %s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return SourceError(redact(f"Unexpected {type(error).__name__}: {error}. Please report it."))
