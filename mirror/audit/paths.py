"""Paths as people give them."""

from urllib.parse import unquote

from mirror import globs
from mirror.store import names


def normal_path(path: str) -> str:
    """As the read tool understands it."""
    from mirror.read.requests import parse  # the read tool is slow to load, and a sync does without

    return parse({"op": "read", "path": path}).path


def is_at(path: str, wanted: str) -> bool:
    """Whether a path is the wanted document, with or without its `.md`, or lies in the wanted folder."""
    return path in (wanted, wanted + names.DOCUMENT) or path.startswith(f"{wanted}/")


def spellings(path: str) -> set[str]:
    """As the mirror or the source writes it, without case, and without the `.md` that the mirror adds."""
    stem = path.removesuffix(names.DOCUMENT)
    return {globs.loose(each) for each in (stem, unquote(stem), unquote(names.SUFFIX.sub("", stem)))}
