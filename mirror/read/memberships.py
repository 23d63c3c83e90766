"""Who a caller is by today's member files, and which denials they cannot be cleared of."""

from collections.abc import Iterable
from datetime import datetime

from mirror.acl import Acl, is_principal
from mirror.read.snapshot import Snapshots
from mirror.store.layout import MEMBERS

_KNOWN_TO_EVERY_CALL = ("user:", "everyone")


class Memberships:
    """`held` adds to the caller's principals those of the sources that stand for one, directly or through others."""

    def __init__(
        self,
        snapshots: Snapshots,
        head: str,
        sources: Iterable[str],
        principals: Iterable[str],
        *,
        all_groups_known: bool,
    ) -> None:
        folder = snapshots.folder(snapshots.root(head), f"{MEMBERS}/")
        self._files = {
            source: snapshots.member_files(source, tree)
            for source in sources
            if folder and (tree := folder.subfolders.get(f"{source}/"))
        }
        self._all_groups_known = all_groups_known
        self._doubts: dict[str, str | None] = {}
        held = set(principals)
        unvisited = list(held) if self._files else []
        while unvisited:
            principal = unvisited.pop()
            found = {group for files in self._files.values() for group in files.groups_of.get(principal, ())} - held
            held |= found
            unvisited += found
        self.held = frozenset(held)

    def passes(self, acl: Acl, now: datetime) -> bool:
        return acl.admits(self.held, now) and not (acl.none_of and any(map(self.doubt, acl.none_of)))

    def doubt(self, denied: str) -> str | None:
        """Why it cannot be told that the caller is outside a denied principal, if it cannot."""
        if denied not in self._doubts:
            self._doubts[denied] = self._find_doubt(denied)
        return self._doubts[denied]

    def _find_doubt(self, denied: str) -> str | None:
        seen, unvisited = {denied}, [denied]
        while unvisited:
            principal = unvisited.pop()
            source, slash, _ = principal.partition("/")
            if not is_principal(principal):
                return f"{principal!r} is not a principal"
            if slash and ":" not in source:
                files = self._files.get(source)
                if files is None or principal not in files.members_of:
                    return f"the mirror does not know who {principal} stands for"
                unvisited += sorted(files.members_of[principal] - seen)
                seen |= files.members_of[principal]
            elif not self._all_groups_known and not principal.startswith(_KNOWN_TO_EVERY_CALL):
                return f"a token's claims cannot show that someone is outside {principal}"
        return None
