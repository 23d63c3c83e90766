"""Finds the sites and libraries that the config names. Sites are folders in a scope of their own."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from unicodedata import normalize
from urllib.parse import unquote, urlsplit

from pydantic import TypeAdapter

from adapters.sharepoint.graph import Graph, Json, segment
from adapters.sharepoint.settings import SharePointSettings, SiteChoice
from mirror.errors import SourceError
from mirror.source import INHERIT, Item, Kind

CATALOGUE = "sites"
_ONEDRIVE = "OneDrive"

Path = tuple[str, ...]


def fold(name: str) -> str:
    return normalize("NFC", name).strip().casefold()


def is_due(last: float, interval: timedelta) -> bool:
    """Also when the clock has been set back."""
    return not 0 <= time.time() - last < interval.total_seconds()


@dataclass(frozen=True)
class Drive:
    id: str
    name: str
    parent: str  # a folder of the catalogue
    site_url: str
    collection: str
    folders: tuple[Path, ...] = ((),)  # what is chosen, folded; the empty path is all

    def __str__(self) -> str:
        return f"{self.name!r} of {self.site_url}"


@dataclass(frozen=True)
class Place:
    """What was found at one site with its subsites, or for one user."""

    found_at: float = 0.0
    folders: tuple[tuple[str, str | None, str], ...] = ()  # id, parent and name
    drives: tuple[Drive, ...] = ()
    missing: tuple[str, ...] = ()  # chosen libraries
    problem: str | None = None  # the latest search failed, and the rest is from the one before
    excluded: tuple[str, ...] = ()  # the subsites left out, by folded URL


@dataclass
class _Memory:
    places: dict[str, Place]
    listed_at: float = 0.0
    listed: tuple[str, ...] = ()  # the URLs that `all` stood for


_MEMORY = TypeAdapter(_Memory)


class Catalogue:
    """Searches again only at a sweep, after a failure or when a drive has gone, so that a quiet cycle costs nothing."""

    def __init__(self, graph: Graph, settings: SharePointSettings, cursor: object = None) -> None:
        self._graph = graph
        self._settings = settings
        self._memory = _MEMORY.validate_python(cursor) if cursor else _Memory({})
        self._listing_problem: str | None = None

    def refresh(self, doubted: frozenset[str] = frozenset()) -> None:
        """`doubted` are drives that did not answer."""
        settings, before = self._settings, self._memory.places
        self._list_all(now=bool(doubted))
        excluded = {fold(url) for url in settings.exclude_sites}
        choices = {url: SiteChoice.model_construct(url=url) for url in self._memory.listed}
        choices |= {site.url: site for site in settings.sites or ()}
        places = {}
        for key in [*(url for url in choices if fold(url) not in excluded), *(settings.onedrives or ())]:
            place = before.get(key, Place())
            due = place.problem or is_due(place.found_at, settings.permission_sweep)
            # A new address may be a known site's, whose drives would otherwise count as gone.
            if key not in before or (any(drive.id in doubted for drive in place.drives) if doubted else due):
                try:
                    place = self._search(choices.get(key) or self._onedrive(key))
                except SourceError as error:
                    advice = "Check that it is a site or user that the app may read, or leave it out of the config."
                    place = replace(place, problem=f"Cannot list {key}. {error} {advice}")
            places[key] = place
        self._memory.places = places

    @property
    def cursor(self) -> object:
        return _MEMORY.dump_python(self._memory, mode="json")

    def problems(self) -> list[str]:
        found = [self._listing_problem, *(place.problem for place in self._memory.places.values())]
        return [problem for problem in found if problem]

    def missing(self) -> Iterator[str]:
        for key, place in self._memory.places.items():
            yield from (f"{key} has no library {name!r}. Correct `include`." for name in place.missing)
        found = {*map(fold, self._memory.listed), *(fold(site.url) for site in self._settings.sites or ())}
        found.update(*(place.excluded for place in self._memory.places.values()))
        for url in self._settings.exclude_sites:
            if fold(url) not in found:
                yield f"{url} is none of the sites found, so it excludes nothing. Correct `exclude_sites`."

    def drives(self) -> dict[str, Drive]:
        drives: dict[str, Drive] = {}
        for place in self._memory.places.values():
            for drive in place.drives:
                first = drives.setdefault(drive.id, drive)
                drives[drive.id] = replace(first, folders=tuple(sorted({*first.folders, *drive.folders})))
        return drives

    def folders(self) -> Iterator[Item]:
        # A subsite that is also named by itself stays below its parent.
        found = [folder for place in self._memory.places.values() for folder in place.folders]
        for id, parent, name in {each[0]: each for each in sorted(found, key=lambda each: bool(each[1]))}.values():
            yield Item(scope=CATALOGUE, id=id, parent=parent, name=name, kind=Kind.FOLDER, access=INHERIT)

    def _list_all(self, *, now: bool) -> None:
        settings, memory = self._settings, self._memory
        if settings.sites is not None and settings.onedrives is not None:
            return
        if not now and not is_due(memory.listed_at, settings.permission_sweep):
            return
        try:
            sites = list(self._graph.values("/sites/getAllSites"))
            if not sites:
                raise SourceError("The list was empty, although every tenant has a site.")
        except SourceError as error:
            self._listing_problem = f"Cannot list all sites. {error} With Sites.Selected, name each site by its URL."
            if not memory.listed_at:
                raise SourceError(self._listing_problem) from None
            return
        tops: dict[str, str] = {}
        for site in sorted(sites, key=lambda site: len(site.get("webUrl") or "")):
            url = unquote(site.get("webUrl") or "").rstrip("/")
            wanted = (settings.onedrives if _is_personal(url) else settings.sites) is None
            if url and wanted and "/contentstorage/" not in url.lower():
                tops.setdefault(_collection(site), url)
        memory.listed_at, memory.listed = time.time(), tuple(sorted(tops.values()))

    def _onedrive(self, user: str) -> SiteChoice:
        drive = self._graph.get(f"/users/{segment(user)}/drive")
        return SiteChoice.model_construct(url=unquote(drive["webUrl"]).rpartition("/")[0])

    def _search(self, choice: SiteChoice) -> Place:
        started, address = time.time(), urlsplit(choice.url)
        path = "/".join(map(segment, address.path.split("/")))
        top = self._graph.get(f"/sites/{address.hostname}{f':{path}' if path else ''}")
        folders: list[tuple[str, str | None, str]] = []
        excluded: list[str] = []
        chosen = [tuple(map(fold, entry.split("/"))) for entry in choice.include]
        if _is_personal(choice.url):
            folders.append((_ONEDRIVE, None, _ONEDRIVE))
            found = [(self._graph.get(f"/sites/{segment(top['id'])}/drive"), top, _title(top), _ONEDRIVE)]
        else:
            found, waiting = [], list[tuple[Json, str | None]]([(top, None)])
            for site, parent in waiting:
                folders.append((site["id"], parent, _title(site)))
                base = f"/sites/{segment(site['id'])}"
                found += [(each, site, each["name"], site["id"]) for each in self._graph.values(f"{base}/drives")]
                for subsite in () if chosen else self._graph.values(f"{base}/sites"):
                    if self._kept(subsite):
                        waiting.append((subsite, site["id"]))
                    else:
                        excluded.append(fold(_url(subsite)))
        drives, missing = [], dict.fromkeys(path[0] for path in chosen)
        for library, site, name, folder in found:
            names = {fold(library["name"]), fold(unquote(library.get("webUrl", "")).rpartition("/")[2])}
            missing = {each: None for each in missing if each not in names}
            if paths := tuple(path[1:] for path in chosen if path[0] in names) if chosen else ((),):
                drives.append(Drive(library["id"], name, folder, _url(site), _collection(site), paths))
        return Place(started, tuple(folders), tuple(drives), tuple(missing), excluded=tuple(excluded))

    def _kept(self, site: Json) -> bool:
        return fold(_url(site)) not in map(fold, self._settings.exclude_sites)


def _url(site: Json) -> str:
    return unquote(site["webUrl"]).rstrip("/")


def _title(site: Json) -> str:
    return str(site.get("displayName") or site.get("name") or _url(site).rpartition("/")[2])


def _collection(site: Json) -> str:
    return str(site["id"]).split(",")[1].lower()


def _is_personal(url: str) -> bool:
    return urlsplit(url).path.lower().startswith("/personal/")
