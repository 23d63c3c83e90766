"""`mirror check`: tries each kind of request that a sync makes."""

from collections.abc import Iterator

from adapters.sharepoint.catalogue import Catalogue, Drive
from adapters.sharepoint.drive import Mode, mode_for
from adapters.sharepoint.grants import SitePrincipals
from adapters.sharepoint.graph import Graph, segment
from adapters.sharepoint.permissions import permissions_path
from adapters.sharepoint.settings import SharePointSettings
from adapters.sharepoint.site_groups import REST_ADVICE, SiteGroups
from mirror.errors import SourceError
from mirror.source import Finding

_SITES_TRIED = 20
_OR_FIXED = "Or set `permissions: ignore` with fixed `readers`."


def check(graph: Graph, settings: SharePointSettings) -> Iterator[Finding]:
    rights = graph.rights()
    yield Finding(True, f"Signed in, with the Graph rights: {', '.join(sorted(rights)) or 'none'}.")
    mode = mode_for(settings, rights)
    if mode is Mode.ITEMS:
        yield Finding(
            False,
            "Without Graph's Sites.FullControl.All, permissions are read item by item, may omit readers, and"
            f" change only at a sweep. Grant it, with admin consent. {_OR_FIXED}",
        )
    catalogue = Catalogue(graph, settings)
    catalogue.refresh()
    yield from (Finding(False, text) for text in (*catalogue.problems(), *catalogue.missing()))
    drives = catalogue.drives().values()
    one_per_site = list({drive.site_url: drive for drive in drives}.values())
    yield Finding(bool(drives), f"Libraries found: {len(drives)}; sites that hold them: {len(one_per_site)}.")
    groups = SiteGroups(graph, settings.tenant_id, set())
    for drive in one_per_site[:_SITES_TRIED]:
        try:
            yield _try_drive(graph, drive, mode, groups)
        except SourceError as error:
            yield Finding(False, f"Cannot read {drive}. {error} Check the app's rights on the site.")


def _try_drive(graph: Graph, drive: Drive, mode: Mode, groups: SiteGroups) -> Finding:
    next(graph.pages(f"/drives/{segment(drive.id)}/root/delta?token=latest"))
    if mode is Mode.NOWHERE:
        return Finding(True, f"{drive} can be read.")
    next(graph.pages(permissions_path(drive, "root")))
    site = SitePrincipals("check", drive.collection)
    list(groups.read(drive, site, ()))
    if refusal := groups.refusal(site.admins):
        return Finding(False, f"Cannot read the site groups of {drive.site_url}. {refusal} {REST_ADVICE} {_OR_FIXED}")
    return Finding(True, f"{drive} can be read, with its permissions and site groups.")
