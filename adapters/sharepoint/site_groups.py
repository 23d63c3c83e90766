"""The members of site groups and the site's administrators, which only SharePoint REST gives."""

from collections.abc import Iterable, Iterator

from adapters.sharepoint.catalogue import Drive
from adapters.sharepoint.grants import SitePrincipals, claim_principal, object_id, sign_in_name
from adapters.sharepoint.graph import Graph, Json, Refused, segment
from mirror.errors import SourceError
from mirror.source import Members

_SELECT = "$select=LoginName,AadObjectId"
REST_ADVICE = "It needs SharePoint's own Sites.FullControl.All, and a certificate or managed identity, not a secret."


class SiteGroups:
    """For one cycle, in which each group is read once."""

    def __init__(self, graph: Graph, tenant_id: str, ignored: set[str]) -> None:
        self._graph = graph
        self._tenant_id = tenant_id
        self._ignored = ignored
        self._refusals: dict[str, str | None] = {}  # by principal
        self._people: dict[str, str | None] = {}  # by sign-in name

    def read(self, drive: Drive, site: SitePrincipals, numbers: Iterable[int]) -> Iterator[Members]:
        """A group that we may not read has no members."""
        paths = {site.group(number): f"/sitegroups/getbyid({number})/users?{_SELECT}" for number in sorted(numbers)}
        paths[site.admins] = f"/siteusers?$filter=IsSiteAdmin%20eq%20true&{_SELECT}"
        for principal, path in paths.items():
            if principal in self._refusals:
                continue
            members, refusal = frozenset[str](), None
            try:
                members = self._members(list(self._graph.rest_values(drive.site_url, path)))
            except Refused as error:
                if error.status != 404 or principal == site.admins:
                    refusal = str(error)
            self._refusals[principal] = refusal
            yield Members(principal, members)

    def refusal(self, principal: str) -> str | None:
        return self._refusals.get(principal)

    def _members(self, rows: list[Json]) -> frozenset[str]:
        members: set[str | None] = set()
        names = set()
        for row in rows:
            if (name := sign_in_name(row["LoginName"])) is None:
                members.add(claim_principal(row["LoginName"], self._tenant_id, self._ignored))
            elif user := object_id((row.get("AadObjectId") or {}).get("NameId")):
                members.add(f"user:{user}")
            else:
                names.add(name)
        paths = {name: f"/users/{segment(name)}?$select=id" for name in names - self._people.keys()}
        for name, answer in self._graph.batch(paths):
            if not isinstance(answer, SourceError):
                self._people[name] = f"user:{answer['id']}"
            elif isinstance(answer, Refused):
                self._people[name] = None
                if answer.status != 404:
                    self._ignored.add("a site group's member whom Entra would not look up (it needs User.Read.All)")
            else:
                raise answer
        return frozenset(filter(None, members | {self._people[name] for name in names}))
