"""Slips of the pen in `readers` and `rules`. A misspelt group shuts people out, and a misspelt rule lets them in."""

from collections.abc import Collection, Iterable, Iterator

from mirror import globs
from mirror.config import Config, SourceConfig
from mirror.config.near_misses import alternatives, is_plain, near, respellings
from mirror.config.rules import Pattern, Rule
from mirror.directory import Directory, KnowingDirectory
from mirror.read.caller import person
from mirror.source import Finding

_OF_CALLERS = ("user:", "group:", "owners:")


def check_principals(config: Config, directory: Directory | None) -> Iterator[Finding]:
    """Where callers bring their groups in a token's claims, or there is only `--as`, nothing can be told."""
    auth = config.auth
    held = {principal for each in auth.tokens for principal in person(each.user, each.groups)}
    held |= {
        f"group:{group.removeprefix('group:')}" for app in (auth.oidc.apps if auth.oidc else ()) for group in app.groups
    }
    knowing = directory if isinstance(directory, KnowingDirectory) else None
    if not knowing and (config.directory or auth.oidc or not auth.tokens):
        return
    for principal, place in _named_principals(config).items():
        if principal in held or (knowing and knowing.knows(principal)):
            continue
        meant = _nearest(principal.lower(), {each.lower(): each for each in held})
        advice = f" Did you mean {meant}?" if meant else ""
        if knowing:
            yield Finding(
                False, f"{place} names {principal}, which the directory does not know.{advice or ' Use its id.'}"
            )
        else:
            # A group may be named ahead of its first member's token, so only a likely slip fails.
            yield Finding(not meant, f"{place} names {principal}, which no token stands for.{advice}")


def _named_principals(config: Config) -> dict[str, str]:
    places: dict[str, str] = {}
    for source in config.sources:
        lists = [(f"`readers` of {source.id}", source.readers or ())]
        lists += [(f"The rule {rule.match!r} of {source.id}", rule.readers) for rule in source.rules]
        for place, principals in lists:
            places = {each: place for each in principals if each.startswith(_OF_CALLERS)} | places
    return places


def check_rules(source: SourceConfig, paths: Collection[str]) -> Iterator[Finding]:
    """`paths` are those of all the source's documents, as rules see them."""
    steps = {step: step for path in paths for step in path.split("/")}
    for match in (each for rule in source.rules for each in alternatives(rule.match)):
        if _covers_any(match, paths):
            continue
        if meant := next((each for each in _corrections(source, match, steps) if _covers_any(each, paths)), None):
            yield Finding(False, f"The rule {match!r} applies to no document. Did you mean {meant!r}?")
        else:
            yield Finding(True, f"The rule {match!r} applies to no document yet.")


def _covers_any(match: str, paths: Iterable[str]) -> bool:
    pattern = Pattern(Rule(match=match, readers=()), 0)
    starts = tuple(start.removesuffix("/") for start in pattern.starts())
    return any(pattern.covers(path) or pattern.covers(f"{path}/") for path in paths if path.startswith(starts))


def _corrections(source: SourceConfig, match: str, known_steps: dict[str, str]) -> Iterator[str]:
    steps = globs.written_steps(match)
    if steps[1:] and globs.loose(steps[0]) == source.id:
        yield "/".join(steps[1:])
    yield from respellings(match, known_steps)
    if steps and is_plain(steps[0]):
        yield "/".join(["**", *steps])  # the folder lies deeper than the rule says


def _nearest(wanted: str, known: dict[str, str]) -> str | None:
    kind, _, name = wanted.partition(":")
    names = {key.partition(":")[2]: value for key, value in known.items() if key.startswith(f"{kind}:")}
    return next(near(name, names), None)
