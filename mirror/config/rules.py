"""A source's `readers` and `rules`: the list that the config adds to each document's ACL."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Annotated
from urllib.parse import unquote

from pydantic import Field

from mirror import globs
from mirror.acl import Acl
from mirror.settings import Principal, Settings

_WILDCARD = re.compile(r"[*?{\\]")
_ADDED_ENDING = re.compile(r"(?<=.)(\.\w+)\.md\Z")  # as in `plan.docx.md`, copied from a path in the mirror
_ANY_NAME = re.compile(r"\*+(\.[^.]*)?(\.md)?")  # such as `*` or `*.xlsx`
_NAMESAKE_SUFFIX = re.compile(r"~[0-9a-f]{12}")


class Rule(Settings):
    match: Annotated[str, Field(min_length=1)]
    readers: tuple[Principal, ...]
    note: str = ""


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def rule_name(name: str) -> str:
    """One step of the path that rules are matched against. A slash in a title must not pass for a folder."""
    return globs.loose(name).replace("/", "%2f")


class Pattern:
    """A rule's `match`. Its expressions are compiled when a path first comes within its reach."""

    def __init__(self, rule: Rule, rank: int) -> None:
        self.rule = rule
        self.rank = rank
        self._steps = globs.config_steps(rule.match) or ["**"]
        written = "/".join(self._steps)
        self._spellings = {written, _ADDED_ENDING.sub(r"\1", written)}
        self._takes_subfolders = self._steps[-1] != "*" or rule.match.endswith(("/", "\\"))

    @cached_property
    def id(self) -> str:
        """Leaves out the readers: taking a leaver off the list says nothing about a vanished folder."""
        return digest([self.rule.match, self.rule.note])

    @cached_property
    def acl(self) -> Acl:
        return Acl.of(self.rule.readers)

    @cached_property
    def covers(self) -> Callable[[str], bool]:
        *folders, last = self._steps
        if folders and last == "**" and not _WILDCARD.search(start := f"{'/'.join(folders)}/"):
            return lambda path: path.startswith(start)  # the commonest kind needs no expression
        below = "(?s:/.*)?" if self._takes_subfolders else ""  # a folder that matches stands for all that it holds
        return globs.matcher(f"{globs.translate('/'.join(self._steps))}{below}|{self._whole}")

    @cached_property
    def names_folder(self) -> Callable[[str], bool]:
        """Whether renaming this folder would take documents out of the rule's reach."""
        steps = self._steps
        named = [steps[:end] for end in range(1, len(steps) + 1) if steps[end - 1].strip("*")]
        last = named[-2 if named[-1:] == [steps] else -1 :]
        return globs.matcher("|".join(globs.translate("/".join(each)) for each in last)) if last else lambda _: False

    @cached_property
    def names_files(self) -> bool:
        """Whether it picks files by their name, and not merely by their folder or type."""
        return not _ANY_NAME.fullmatch(self._steps[-1]) and not self.rule.match.endswith(("/", "\\"))

    @cached_property
    def names_something(self) -> bool:
        return self.names_files or any(step.strip("*") for step in self._steps[:-1]) or self.rule.match.endswith("/")

    @cached_property
    def names_file(self) -> Callable[[str], bool]:
        return globs.matcher(self._whole) if self.names_files else lambda _: False

    @property
    def _whole(self) -> str:
        return "|".join(map(globs.translate, sorted(self._spellings)))

    def tells_apart(self, name: str, other: str) -> bool:
        """Whether one of its steps matches only one of these names."""
        steps = {step for each in self._spellings for step in each.split("/")}
        matchers = (globs.matcher(globs.translate(step)) for step in steps)
        return any(bool(matches(rule_name(name))) != bool(matches(rule_name(other))) for matches in matchers)

    def starts(self) -> set[str]:
        """The plain steps, each with a slash, with which every path that it covers begins."""
        return {(plain := _WILDCARD.split(f"{each}/")[0])[: plain.rfind("/") + 1] for each in self._spellings}


class Rules:
    """A path here is `rule_name`s joined by slashes. A folder's is empty or ends in a slash."""

    def __init__(self, readers: Sequence[str] | None, rules: Sequence[Rule]) -> None:
        self._readers = Acl() if readers is None else Acl.of(readers)
        self.patterns = [Pattern(rule, rank) for rank, rule in enumerate(rules)]
        self.restrict = readers is not None or bool(rules)
        self.name_files = any(pattern.names_files for pattern in self.patterns)
        self.digest = digest([readers, [rule.model_dump() for rule in rules]])
        self.used: set[str] = set()  # each `match` that `acl` has applied
        self._by_start: dict[str, list[Pattern]] = {}
        self._by_folder: dict[str, list[Pattern]] = {}  # by their start less its last step
        for pattern in self.patterns:
            for start in pattern.starts():
                self._by_start.setdefault(start, []).append(pattern)
                self._by_folder.setdefault(start[: start.rfind("/", 0, -1) + 1], []).append(pattern)
        self._above = lru_cache(maxsize=4096)(self._starting_above)

    def acl(self, folder: str, name: str, *, has_children: bool = False) -> Acl:
        """The last rule that covers the document wins. A page lies in its own folder: `hr/**` covers the page `hr`."""
        if self.patterns:
            path = folder + rule_name(name)
            for pattern in self.in_reach(folder, path):
                if pattern.covers(path) or (has_children and pattern.covers(f"{path}/")):
                    self.used.add(pattern.rule.match)
                    return pattern.acl
        return self._readers

    def acl_of_path(self, path: str) -> Acl:
        """For a document known only by its path in the mirror. Where that is ambiguous, every reading must admit."""
        *folders, name = (unquote(_NAMESAKE_SUFFIX.sub("", step)) for step in path.split("/")[1:])
        folder = "".join(f"{rule_name(each)}/" for each in folders)
        stem = name.removesuffix(".md")
        if "." in stem:
            return self.acl(folder, stem)
        return self.acl(folder, name) & self.acl(folder, stem, has_children=True)  # Markdown, or a page

    def in_reach(self, folder: str, path: str) -> Sequence[Pattern]:
        """Those that may cover a path in this folder, last first."""
        own = self._by_start.get(f"{path}/")
        return _last_first([*self._above(folder), *own]) if own else self._above(folder)

    def near_folder(self, parent: str, path: str) -> list[Pattern]:
        """Those that may name the folder at this path, as their target or as the folder that holds it."""
        return [*self.in_reach(parent, path), *self._by_folder.get(f"{path}/", ())]

    def _starting_above(self, folder: str) -> list[Pattern]:
        starts = ["", *(folder[: end + 1] for end, each in enumerate(folder) if each == "/")]
        return _last_first(pattern for start in starts for pattern in self._by_start.get(start, ()))


def _last_first(patterns: Iterable[Pattern]) -> list[Pattern]:
    return sorted(patterns, key=lambda pattern: -pattern.rank)
