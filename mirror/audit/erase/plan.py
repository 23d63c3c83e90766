"""What an erasure covers."""

import hashlib
import re
from dataclasses import dataclass
from urllib.parse import unquote

from mirror import globs
from mirror.audit.lives import Life, is_at, normal_path, read_lives, select
from mirror.config import Config
from mirror.errors import UsageError
from mirror.store import names
from mirror.store.repo import Repo

_EMPTY = hashlib.sha256().hexdigest()


@dataclass(frozen=True)
class Plan:
    """Plain values, so that it can wait in the journal."""

    source: str
    folder: str | None  # if it is a folder that goes
    items: list[list[str]]  # scope and id
    paths: list[str]  # every name that they ever had
    blobs: list[str]
    originals: list[str]  # the sha256 of each version, unless a document that stays has the same
    staying: list[str]  # paths that hold the same bytes or once lay in the folder, and are not erased


def plan_erasure(config: Config, repo: Repo, path: str) -> Plan:
    if not (path := normal_path(path)):
        raise UsageError("Name a document or folder. To erase the whole mirror, delete the data folder.")
    source = path.partition("/")[0]
    lives = read_lives(repo, repo.head(), source)
    chosen = select(lives, path)
    versions = [version for life in chosen for version in life.versions]
    paths = sorted({version.path for version in versions})
    _respect_holds(config, paths)
    is_folder = any(each.startswith(f"{path}/") for each in paths)
    originals = {version.sha256 for version in versions if version.sha256} - {_EMPTY}
    erased = set(chosen)
    others = [life for life in lives if life not in erased]
    staying = [life.path for life in others if _is_related(life, originals, path)]
    return Plan(
        source=source,
        folder=path if is_folder else None,
        items=[[life.scope, life.id] for life in chosen],
        paths=paths,
        blobs=sorted({version.blob for version in versions if version.blob}),
        originals=sorted(originals - {version.sha256 for life in others for version in life.versions}),
        staying=sorted(staying),
    )


def _is_related(life: Life, originals: set[str], path: str) -> bool:
    stem = path.removesuffix(names.DOCUMENT)
    return any(version.sha256 in originals or is_at(version.path, stem) for version in life.versions)


def _respect_holds(config: Config, paths: list[str]) -> None:
    for hold in config.audit.legal_holds:
        held = re.compile(globs.translate("/".join(globs.config_steps(hold.match))) + r"(?s:\.md|/.*)?")
        for path in paths:
            if any(held.fullmatch(globs.loose(spelling)) for spelling in (path, unquote(path))):
                raise UsageError(
                    f"{path} is under a legal hold ({hold.reason}), so nothing was erased."
                    " Take the hold out of `audit.legal_holds` once it is lifted."
                )
