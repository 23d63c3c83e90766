"""What a path or name in the config was probably meant to be, where it matches nothing."""

import re
from collections.abc import Iterator, Mapping

from rapidfuzz import process
from rapidfuzz.distance import OSA

from mirror import globs

_WILDCARD = re.compile(r"[*?{]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_COUNTER = re.compile(r"\d+|(?<=[ _.-])\w\Z")


def alternatives(match: str) -> list[str]:
    """With its first braces spelled out, unless they are in the last step, where they mostly list types of file."""
    if not (braces := _BRACES.search(match)) or "/" not in match[braces.end() :]:
        return [match]
    return [match[: braces.start()] + each.strip() + match[braces.end() :] for each in braces[1].split(",")]


def respellings(match: str, known_steps: Mapping[str, str]) -> Iterator[str]:
    """The glob with one plain step replaced by a known one that is near to it."""
    steps = globs.written_steps(match)
    for place, step in enumerate(steps):
        if is_plain(step):
            for each in near(globs.loose(step), known_steps):
                yield "/".join([*steps[:place], each, *steps[place + 1 :]])


def is_plain(step: str) -> bool:
    return not _WILDCARD.search(step)


def near(wanted: str, known: Mapping[str, str]) -> Iterator[str]:
    """The values of the keys that are a slip or two away, nearest first. `team-b` and `team-2` are other things."""
    allowed = 0 if len(wanted) < 3 else 1 if len(wanted) < 8 else 2
    for key, _, _ in process.extract(wanted, list(known), scorer=OSA.distance, score_cutoff=allowed, limit=20):
        if _COUNTER.findall(key) == _COUNTER.findall(wanted):
            yield known[key]
