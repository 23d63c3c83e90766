"""A document's readership, in the words of `mirror audit who`."""

from collections import defaultdict

from mirror.audit.export.records import word
from mirror.audit.history.periods import Period
from mirror.audit.history.readership import DocumentCall, Readership
from mirror.audit.words import line_ranges, readers
from mirror.cli.shared import table
from mirror.store.principal_names import PrincipalNames


def describe(document: Readership, names: PrincipalNames) -> str:
    lines = [document.path + ("" if document.current else " (deleted)")]
    lines += [f"  also named {name}" for name in document.names if name != document.path]
    lines += ["", "Served to:", *_by_run(document.served, names)] if document.served else ["", "Served to nobody."]
    if document.refused:
        lines += ["", "Refused to:", *_by_run(document.refused, names)]
    lines += ["", "Could be read by:"]
    for period in document.periods:
        name = f"  (as {period.path})" if period.path != document.path else ""
        lines.append(f"  {period.start} to {period.end or 'now':<20}  {_readers(period, names)}{name}")
        lines += [
            f"      {names.principal(group)} stood for {', '.join(map(names.principal, each)) or 'nobody'}"
            for group, each in period.members.items()
        ]
    return "\n".join(lines)


def _readers(period: Period, names: PrincipalNames) -> str:
    return (
        "nobody: its permissions were unknown"
        if period.unknown
        else readers(period.all_of, period.none_of, names.principal)
    )


def _by_run(all_calls: list[DocumentCall], names: PrincipalNames) -> list[str]:
    runs = defaultdict(list)
    for call in all_calls:
        runs[caller_in_words(call.user, call.proof, names), call.run].append(call)
    rows = [["", "FIRST", "USER", "RUN", "CALLS", "SAW"]]
    for (user, run), calls in runs.items():
        ranges = [lines for call in calls for lines in call.lines]
        saw = [line_ranges(ranges)] * bool(ranges) + ["its changes"] * any(call.saw == "diff" for call in calls)
        saw += ["a query of its table"] * any(call.saw == "rows" for call in calls)
        seen = " and ".join(saw) or ("nothing" if calls[0].saw == "nothing" else "its name")
        seen += " (ALTERED)" * any(call.altered for call in calls)
        rows.append(["", f"{calls[0].time[:19]}Z", user, word(run), str(len({call.seq for call in calls})), seen])
    return table(rows).split("\n")


def caller_in_words(user: str, proof: str, names: PrincipalNames) -> str:
    return word(user) + names.user(user).removeprefix(user) + " (--as)" * (proof == "as")
