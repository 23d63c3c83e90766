"""Turns SharePoint's permission entries and claims into principals, as pure functions.

Everything is allow-listed: a role, link or claim that is not known here grants nothing.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from mirror.acl import EVERYONE, MEMBERS, Acl

Json = dict[str, Any]

_GUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PERSON = "i:0#.f|membership|"
_GROUP_CLAIM = re.compile(rf"c:0t\.c\|tenant\|({_GUID})|c:0o\.c\|federateddirectoryclaimprovider\|({_GUID})(_o)?")
_SERVICES = re.compile(r"sharepoint\\system|nt service\\.*|i:0i\.t\|.*")
_EDITING = frozenset({"write", "owner"})
_READING = _EDITING | {"read"}
_NOT_READING = re.compile(r"sp\.(web-only )?limited access|sp\.restricted view|sp\.view only")
_READING_LINKS = frozenset({"view", "review", "edit", "embed"})
_NOT_READING_LINKS = frozenset({"blocksDownload", "createOnly", "submitOnly"})  # the last two only take uploads
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class SitePrincipals:
    """Names a site collection's own principals. A group's number means nothing outside its collection."""

    source_id: str
    collection: str

    @property
    def admins(self) -> str:
        return f"{self.source_id}/{self.collection}-admins"

    def group(self, number: int) -> str:
        return f"{self.source_id}/{self.collection}-group-{number}"

    def numbers(self, principals: Iterable[str]) -> list[int]:
        """Of those that are this collection's groups."""
        parts = (principal.rpartition("-group-") for principal in principals)
        return [int(number) for site, _, number in parts if site == f"{self.source_id}/{self.collection}"]


@dataclass
class Grants:
    """What a list of permission entries gives."""

    ends: dict[str, datetime] = field(default_factory=dict)
    site_groups: set[int] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)  # the kinds of grant that were not understood

    @property
    def acl(self) -> Acl:
        return Acl.of(self.ends, until={principal: end for principal, end in self.ends.items() if end != _NEVER})


def object_id(value: object) -> str | None:
    return text if re.fullmatch(_GUID, text := str(value).lower()) else None


def sign_in_name(login: str) -> str | None:
    return login[len(_PERSON) :].lower() if login.lower().startswith(_PERSON) else None


def claim_principal(login: str, tenant_id: str, ignored: set[str]) -> str | None:
    """For a login name that is not one person's."""
    login = login.lower()
    if match := _GROUP_CLAIM.fullmatch(login):
        return f"{'owners' if match[3] else 'group'}:{match[1] or match[2]}"
    if login == f"c:0-.f|rolemanager|spo-grid-all-users/{tenant_id}":
        return MEMBERS
    if login == "c:0(.s|true":
        return EVERYONE
    if not _SERVICES.fullmatch(login):
        ignored.add(f"the claim {login.rpartition('|')[0][:40]!r}")
    return None


def read_grants(entries: Iterable[Json], site: SitePrincipals, tenant_id: str, *, editors_only: bool) -> Grants:
    grants = Grants({site.admins: _NEVER})
    for entry in entries:
        roles = {role.lower() for role in entry.get("roles") or ()}
        if roles.isdisjoint(_READING):
            grants.ignored.update(f"the role {role!r}" for role in roles if not _NOT_READING.fullmatch(role))
        if roles.isdisjoint(_EDITING if editors_only else _READING) or (end := _end(entry, grants.ignored)) is None:
            continue
        for identity in _grantees(entry, grants.ignored, editors_only=editors_only):
            if principal := _principal(identity, site, tenant_id, grants):
                grants.ends[principal] = max(end, grants.ends.get(principal, end))
    return grants


def _end(entry: Json, ignored: set[str]) -> datetime | None:
    text = entry.get("expirationDateTime")
    if not text or text.startswith(("0001-", "9999-")):
        return _NEVER
    try:
        end = datetime.fromisoformat(text)
    except ValueError:
        ignored.add("an expiry date that cannot be read")
        return None
    return end if end.tzinfo else end.replace(tzinfo=UTC)


def _grantees(entry: Json, ignored: set[str], *, editors_only: bool) -> Iterator[Json]:
    """A link grants only those listed on it: holding its URL does not let anyone find the item."""
    if (link := entry.get("link")) is not None:
        if link.get("preventsDownload") or (kind := link.get("type")) in _NOT_READING_LINKS:
            return
        if (scope := link.get("scope")) not in ("users", "organization", "anonymous"):
            if scope != "existingAccess":
                ignored.add(f"the link scope {scope!r}")
            return
        if kind not in _READING_LINKS:
            ignored.add(f"the link type {kind!r}")
            return
        if editors_only and kind != "edit":
            return
    if entry.get("grantedToV2"):
        yield entry["grantedToV2"]
    yield from entry.get("grantedToIdentitiesV2") or ()


def _principal(identity: Json, site: SitePrincipals, tenant_id: str, grants: Grants) -> str | None:
    if group := identity.get("siteGroup"):
        # A link's hidden group does not show the link's expiry or download block; the link's own entry does.
        if str(group.get("loginName", "")).startswith("SharingLinks.") or not str(group.get("id")).isdecimal():
            return None
        grants.site_groups.add(int(group["id"]))
        return site.group(int(group["id"]))
    # The claim comes first: a grant to a group's owners shows the whole group's id beside it.
    login = (identity.get("siteUser") or {}).get("loginName") or ""
    if login and not sign_in_name(login):
        return claim_principal(login, tenant_id, grants.ignored)
    if user := object_id((identity.get("user") or {}).get("id")):
        return f"user:{user}"
    if "group" in identity:
        grants.ignored.add("a group with no claim to tell its members from its owners")
    elif "application" not in identity:
        grants.ignored.add("a grantee with no Entra id")
    return None
