"""For the operator: which list of a document's ACL admits or stops someone."""

from dataclasses import dataclass

from mirror import clock
from mirror.config import Config
from mirror.errors import NotFound
from mirror.read.freshness import Statuses
from mirror.read.requests import parse
from mirror.read.snapshot import Snapshots
from mirror.read.view import with_source_principals
from mirror.store import names
from mirror.store.record import Store


@dataclass(frozen=True)
class Verdict:
    path: str
    commit: str
    allowed: bool
    principals: list[str]
    lists: list[dict[str, list[str]]]  # each list of the ACL, and those of its entries that the caller matches
    notes: list[str]


def why(config: Config, store: Store, path: str, principals: frozenset[str]) -> Verdict:
    head, now, snapshots = store.repo.head(), clock.now(), Snapshots(store.repo)
    path = parse({"op": "read", "path": path}).path
    if snapshots.entry(snapshots.root(head), path) is None:
        path += names.DOCUMENT
    if (entry := snapshots.entry(snapshots.root(head), path)) is None:
        raise NotFound(f"The mirror holds no document {path!r}. Give a document's path as `mirror ls` prints it.")
    fresh = Statuses(config, store.data).freshness(now)
    acl, source = snapshots.acl(entry[1]), path.partition("/")[0]
    held = with_source_principals(snapshots, head, fresh.served, principals)
    in_force = acl.in_force(held, now)
    notes = [
        f"The grant to {principal} {'ends' if end > now else 'ended'} at {clock.iso(end.timestamp())}."
        for principal, end in sorted(acl.until)
        if principal in held
    ]
    if acl.unknown:
        notes.append("Its permissions are unknown, so nobody may read it. `mirror status` may say why.")
    if source in fresh.withheld:
        notes.append(f"Source {source} is withheld: its permissions are older than `max_staleness`.")
    elif source not in fresh.served:
        notes.append(f"Source {source} is not in the config, so it is not served.")
    lists = [
        {"principals": allowed, "matched": sorted(in_force & set(allowed))}
        for allowed in sorted(map(sorted, acl.all_of))
    ]
    return Verdict(path, head, source in fresh.served and acl.admits(held, now), sorted(held), lists, notes)
