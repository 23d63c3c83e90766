"""A source's `readers` and `rules`: the list that the config adds to each document's ACL."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from mirror import globs
from mirror.acl import Acl
from mirror.config import Rule, SourceConfig
from mirror.store.names import fold


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def rule_name(name: str) -> str:
    """One step of the path that rules are matched against. A slash in a title must not pass for a folder."""
    return fold(unicodedata.normalize("NFC", name)).replace("/", "%2f")


@dataclass(frozen=True)
class _Compiled:
    rule: Rule
    id: str
    acl: Acl
    pattern: re.Pattern[str]
    folder: re.Pattern[str] | None  # the folder that the rule names, if it names one


def _compile(rule: Rule) -> _Compiled:
    # Brackets are common in folder names, and a rule that quietly missed its folder would expose it.
    steps = [rule_name(step).replace("[", r"\[") for step in re.split(r"[/\\]", rule.match) if step not in ("", ".")]
    steps = steps or ["**"]
    if not re.search(r"[*?]", steps[-1]):
        # A plain last step is a file, or a folder with all that it holds.
        pattern, folder = globs.translate("/".join(steps)) + "(?s:/.*)?", steps
    else:
        pattern, folder = globs.translate("/".join(steps)), steps[:-1]
    while folder and not folder[-1].strip("*"):
        folder = folder[:-1]
    return _Compiled(
        rule,
        digest(rule.model_dump()),
        Acl.of(rule.readers),
        re.compile(pattern),
        re.compile(globs.translate("/".join(folder))) if folder else None,
    )


class Rules:
    def __init__(self, source: SourceConfig) -> None:
        self._readers = Acl() if source.readers is None else Acl.of(source.readers)
        self._last_first = [_compile(rule) for rule in reversed(source.rules)]
        self.digest = digest([source.readers, [rule.id for rule in self._last_first]])

    def acl(self, path: str, *, has_children: bool = False) -> Acl:
        """`path` joins `rule_name`s. A page counts as inside its own folder, so `hr/**` covers the page `hr`."""
        for rule in self._last_first:
            if rule.pattern.fullmatch(path) or (has_children and rule.pattern.fullmatch(f"{path}/")):
                return rule.acl
        return self._readers

    def watch_folders(self, seen_before: bytes, folders: Iterable[str]) -> tuple[bytes, list[str], list[str]]:
        """Compares the folders that rules name with those seen before under the same rules.

        Returns the new content of the source's anchors file, the rules whose folder is gone, and those that never had
        one. The file holds digests, so that no name outlives its folder.
        """
        watching = {rule.id: (rule.rule.match, rule.folder) for rule in self._last_first if rule.folder}
        present = {
            (rule_id, digest(folder))
            for folder in (folders if watching else ())
            for rule_id, (_, pattern) in watching.items()
            if pattern.fullmatch(folder)
        }
        before = {(line[:16], line[17:]) for line in seen_before.decode().splitlines() if line[:16] in watching}
        seen = sorted(before | present)
        gone = sorted({watching[rule_id][0] for rule_id, _ in before - present})
        never = sorted(watching[rule_id][0] for rule_id in watching.keys() - {rule_id for rule_id, _ in seen})
        return "".join(f"{rule_id} {folder}\n" for rule_id, folder in seen).encode(), gone, never
