"""Who may read: an AND of OR-lists of principals, less any who are denied, as pure functions."""

import json
import re
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from datetime import UTC, datetime

EVERYONE = "everyone"
MEMBERS = "members"

_ID = r"[^\s\x00-\x1f](?:[^\x00-\x1f]*[^\s\x00-\x1f])?"
_PRINCIPAL = re.compile(rf"everyone|members|(?:user|group|owners|email):{_ID}|[a-z0-9][a-z0-9_-]*/{_ID}")


def is_principal(text: str) -> bool:
    return _PRINCIPAL.fullmatch(text) is not None


@dataclass(frozen=True, slots=True)
class Acl:
    """A caller must match one principal in every list, and none of `none_of`.

    Build one with `Acl.of`, and narrow it with `&`.
    With no list it restricts nothing, which is only ever a step on the way: stored like that, it admits nobody.
    """

    all_of: frozenset[frozenset[str]] = frozenset()
    until: frozenset[tuple[str, datetime]] = frozenset()
    unknown: bool = False
    none_of: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, *lists: Iterable[str], until: Mapping[str, datetime] | None = None, none_of: Iterable[str] = ()
    ) -> "Acl":
        """`until` ends a principal's grant, in every list, at an aware time. It never ends a denial."""
        all_of = frozenset(frozenset(principals) for principals in lists)
        ends = frozenset(
            (principal, end.astimezone(UTC).replace(microsecond=0))
            for principal, end in (until or {}).items()
            if any(principal in principals for principals in all_of)
        )
        return cls(all_of, ends, none_of=frozenset(none_of))

    def __and__(self, other: "Acl") -> "Acl":
        # Latest first, so that a principal's earliest end is the one kept.
        ends = dict(sorted(self.until | other.until, reverse=True))
        unknown = self.unknown or other.unknown
        return Acl(self.all_of | other.all_of, frozenset(ends.items()), unknown, self.none_of | other.none_of)

    def in_force(self, principals: AbstractSet[str], now: datetime) -> AbstractSet[str]:
        """The caller's principals, less those whose grant here has ended."""
        if not self.until:
            return principals
        return principals - {principal for principal, end in self.until if end <= now}

    def admits(self, principals: AbstractSet[str], now: datetime) -> bool:
        if self.unknown or not self.all_of or not self.none_of.isdisjoint(principals):
            return False
        held = self.in_force(principals, now)
        return not any(map(held.isdisjoint, self.all_of))

    def within(self, other: "Acl") -> bool:
        """Whether the lists alone prove that everyone whom this admits passes `other` too."""
        if frozenset() in self.all_of:
            return True
        if not other.none_of <= self.none_of:
            return False
        ends = dict(self.until)
        return all(any(mine <= theirs for mine in self.all_of) for theirs in other.all_of) and all(
            principal in ends and ends[principal] <= end for principal, end in other.until
        )

    def to_json(self) -> str:
        """The canonical form: equal ACLs give equal text."""
        tag: dict[str, object] = {"all_of": sorted(sorted(principals) for principals in self.all_of)}
        if self.none_of:
            tag["none_of"] = sorted(self.none_of)
        if self.unknown:
            tag["unknown"] = True
        if self.until:
            tag["until"] = {principal: end.strftime("%Y-%m-%dT%H:%M:%SZ") for principal, end in sorted(self.until)}
        return json.dumps(tag, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Acl":
        """Anything but a well-formed tag with known keys is `UNKNOWN`, so a damaged or newer tag admits nobody."""
        try:
            tag = json.loads(text)
            lists, denied = tag["all_of"], tag.get("none_of", [])
            ends = {principal: datetime.fromisoformat(end) for principal, end in tag.get("until", {}).items()}
            well_formed = (
                tag.keys() <= {"all_of", "none_of", "unknown", "until"}
                and isinstance(lists, list)
                and all(map(_is_list_of_names, [*lists, denied]))
                and all(end.tzinfo for end in ends.values())
            )
            if not well_formed:
                return UNKNOWN
            acl = cls.of(*lists, until=ends, none_of=denied)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            return UNKNOWN
        return acl & UNKNOWN if "unknown" in tag else acl


def _is_list_of_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


NOBODY = Acl.of([])
UNKNOWN = Acl(NOBODY.all_of, unknown=True)
