"""`changes`: one caller's view of an earlier commit, compared with their view of a later one."""

import difflib
from collections.abc import Iterator

from mirror.read.history import Lineage
from mirror.read.locate import locate
from mirror.read.page import Page
from mirror.read.requests import Changes
from mirror.read.view import Document, View
from mirror.store import names

Pair = tuple[Document | None, Document | None]

_LONGEST_DIFFED = 5000  # lines that differ, beyond which a diff takes too long to work out


def changes(then: View, now: View, lineage: Lineage, request: Changes, page: Page) -> None:
    place = locate(now, request.path)
    pairs = (pair for pair in _pairs(then, now, lineage) if any(_is_at(document, place) for document in pair))
    for old, new in page.window(pairs, request.offset, request.limit):
        lines = [_summary(old, new)]
        if request.diff and new and (old is None or old.blob != new.blob):
            lines += _diff(now, old, new)
        if not page.add(*lines):
            if page.lines:
                page.overflow()
                break
            _add_the_start_of(lines, page)
            page.cut(f"this diff is longer; read the document, and go on with offset={request.offset + 1}")
        if new:
            page.cite(*new)
        if old:
            page.cite(*old, commit=then.commit)
    page.or_else("No changes.", request.offset)


def _is_at(document: Document | None, place: Document | str) -> bool:
    return document is not None and (document.path.startswith(place) if isinstance(place, str) else document == place)


def _pairs(then: View, now: View, lineage: Lineage) -> Iterator[Pair]:
    repo = now.repo
    paths = set(lineage.moved)
    for change in repo.diff(repo.commit(then.commit).tree, repo.commit(now.commit).tree):
        now.deadline.check()
        paths.add(change.path.removesuffix(names.TAG))
    paths.update(document.path for source in now.sources - then.sources for document in now.documents(f"{source}/"))
    for path in sorted(paths):
        now.deadline.check()
        if old := then.document(path):
            later = lineage.later(path)
            if not (later and now.document(later)):
                yield old, None
        if new := now.document(path):
            earlier = lineage.earlier(path)
            if (old := then.document(earlier) if earlier else None) != new:
                yield old, new


def _summary(old: Document | None, new: Document | None) -> str:
    if old and new:
        return f"M\t{new.path}" if old.path == new.path else f"R\t{old.path}\t{new.path}"
    document = old or new
    assert document is not None
    return f"{'D' if old else 'A'}\t{document.path}"


def _diff(view: View, old: Document | None, new: Document) -> list[str]:
    before = view.repo.read(old.blob).decode().split("\n")[:-1] if old else []
    after = view.repo.read(new.blob).decode().split("\n")[:-1]
    if before and len(set(before) ^ set(after)) > _LONGEST_DIFFED:
        return ["[Too much has changed for a diff. Read the document.]"]
    return list(difflib.unified_diff(before, after, lineterm=""))[2:]


def _add_the_start_of(lines: list[str], page: Page) -> None:
    for line in lines:
        if not page.add(line):
            page.add(line[: max(page.room - 1, 0)])
            return
