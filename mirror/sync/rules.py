"""A source's `readers` and `rules`: the list that the config adds to each document's ACL."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from mirror import globs
from mirror.acl import Acl
from mirror.config import Rule, SourceConfig


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def rule_name(name: str) -> str:
    """One step of the path that rules are matched against. A slash in a title must not pass for a folder."""
    return globs.loose(name).replace("/", "%2f")


_GONE = " gone"


@dataclass(frozen=True)
class _Compiled:
    match: str
    id: str  # leaves out the readers: taking a leaver off the list says nothing about a vanished folder
    acl: Acl
    start: str  # the plain text with which every path that it matches begins
    paths: re.Pattern[str]
    folders: re.Pattern[str]  # those that the rule names


def _compile(rule: Rule) -> _Compiled:
    steps = globs.config_steps(rule.match) or ["**"]
    whole = globs.translate("/".join(steps))
    if steps[-1] != "*" or rule.match.endswith(("/", "\\")):
        whole += "(?s:/.*)?"  # a folder that matches stands for all that it holds
    as_in_the_mirror = globs.translate("/".join(steps).removesuffix(".md"))
    if re.search(r"\.\w+\.md\Z", steps[-1]):
        whole += f"|{as_in_the_mirror}"
    named = [steps[:end] for end in range(1, len(steps) + 1) if steps[end - 1].strip("*")]
    folders = "|".join(globs.translate("/".join(each)) for each in named[-2 if named[-1:] == [steps] else -1 :])
    start = re.split(r"[*?{\\]|\.md\Z", "/".join(steps), maxsplit=1)[0]
    rule_id, acl = digest([rule.match, rule.note]), Acl.of(rule.readers)
    return _Compiled(rule.match, rule_id, acl, start, re.compile(whole), re.compile(folders or "(?!)"))


class Rules:
    def __init__(self, source: SourceConfig) -> None:
        self._readers = Acl() if source.readers is None else Acl.of(source.readers)
        self._last_first = [_compile(rule) for rule in reversed(source.rules)]
        self.digest = digest([source.readers, [rule.model_dump() for rule in source.rules]])
        self.used: set[str] = set()  # the patterns that `acl` has applied
        self._in_reach = lru_cache(maxsize=4096)(self._that_reach)

    def acl(self, folder: str, name: str, *, has_children: bool = False) -> Acl:
        """`folder` is `rule_name`s, each with a slash. A page lies in its own folder: `hr/**` covers the page `hr`."""
        if rules := self._in_reach(folder):
            path = folder + rule_name(name)
            for rule in rules:
                if rule.paths.fullmatch(path) or (has_children and rule.paths.fullmatch(f"{path}/")):
                    self.used.add(rule.match)
                    return rule.acl
        return self._readers

    def _that_reach(self, folder: str) -> list[_Compiled]:
        return [rule for rule in self._last_first if folder.startswith(rule.start) or rule.start.startswith(folder)]

    def watch_folders(self, anchors: bytes, folders: Iterable[str]) -> tuple[bytes, list[str]]:
        """Compares the folders that rules name with those seen before under the same rules.

        Returns the source's new anchors file, and the rules that have lost a folder. The loss is remembered, since
        anyone could make an empty folder of the old name. The file holds digests, so that no name outlives its folder.
        """
        patterns = {rule.id: rule.match for rule in self._last_first}
        present = {
            f"{rule.id} {digest(folder)}"
            for folder in (folders if patterns else ())
            for rule in self._last_first
            if rule.folders.fullmatch(folder)
        }
        before = {line for line in anchors.decode().splitlines() if line.split()[0] in patterns}
        gone = {line.removesuffix(_GONE) for line in before - present}
        lines = sorted((present - gone) | {line + _GONE for line in gone})
        return "".join(f"{line}\n" for line in lines).encode(), sorted({patterns[line.split()[0]] for line in gone})
