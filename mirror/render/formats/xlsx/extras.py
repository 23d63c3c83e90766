"""What a sheet holds besides cell values."""

import re
from collections.abc import Iterator

from mirror.render.draft import Draft
from mirror.render.formats.xlsx.cells import Sheet
from mirror.render.markers import mark
from mirror.render.office import Package, drawn_text

_PRINT_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z&])')
_PRINT_FIELDS = {
    "&&": "&",
    "&P": "[page]",
    "&N": "[pages]",
    "&D": "[date]",
    "&T": "[time]",
    "&F": "[file]",
    "&A": "[sheet]",
}


def add(package: Package, part: str, sheet: Sheet, draft: Draft) -> None:
    drawings = package.related(part, "drawing")
    sections = {
        "merged cells": _merges(sheet),
        "comments": _comments(package, part),
        "links": _links(package, part, sheet),
        "print header and footer": _print_lines(sheet),
        "shapes and charts": (text for drawing in drawings for text in _drawn(package, drawing)),
    }
    for title, lines in sections.items():
        if text := "\n".join(f"- {' '.join(line.split())}" for line in lines):
            draft.add(f"{mark(title)}\n{text}")
    for drawing in drawings:
        for picture in dict.fromkeys(package.related(drawing, "image")):
            package.add_picture(picture, draft)
    if package.related(part, "oleObject") or package.related(part, "package"):
        draft.add(mark("embedded file not read"))
        draft.lacks("Embedded files are not read.")


def _merges(sheet: Sheet) -> Iterator[str]:
    merges = sheet.parsed.merged_cells.mergeCell if sheet.parsed.merged_cells else ()
    if filled := [each.ref for each in merges if each.min_col in sheet.rows.get(each.min_row, ())]:
        yield ", ".join(filled)


def _comments(package: Package, part: str) -> Iterator[str]:
    threads = [
        each
        for name in package.related(part, "threadedComment")
        for each in package.xml(name).iter("{*}threadedComment")
    ]
    people = {
        person.get("id"): person.get("displayName")
        for name in (package.related("xl/workbook.xml", "person") if threads else ())
        for person in package.xml(name).iter("{*}person")
    }
    for each in threads:
        yield f"{each.get('ref')}, {people.get(each.get('personId'), 'unknown')}: {each.findtext('{*}text') or ''}"
    threaded = {each.get("ref") for each in threads}  # these have a stand-in note for older versions of Excel
    for name in package.related(part, "comments"):
        for note in package.xml(name).iter("{*}comment"):
            if note.get("ref") not in threaded:
                yield f"{note.get('ref')}: {''.join(run.text or '' for run in note.iter('{*}t'))}"


def _links(package: Package, part: str, sheet: Sheet) -> Iterator[str]:
    addresses = {id: target for id, kind, target in package.relations(part) if kind == "hyperlink"}
    for link in sheet.parsed.hyperlinks.hyperlink:
        if link.id in addresses:
            yield f"{link.ref}: {addresses[link.id]}"


def _print_lines(sheet: Sheet) -> Iterator[str]:
    printed = getattr(sheet.parsed, "HeaderFooter", None)
    for name in ("oddHeader", "evenHeader", "firstHeader", "oddFooter", "evenFooter", "firstFooter"):
        if item := getattr(printed, name, None):
            for side in (item.left, item.center, item.right):
                if text := _PRINT_CODE.sub(lambda code: _PRINT_FIELDS.get(code[0], ""), side.text or "").strip():
                    yield text


def _drawn(package: Package, drawing: str) -> Iterator[str]:
    for part in (drawing, *package.related(drawing, "chart"), *package.related(drawing, "diagramData")):
        yield from drawn_text(package.xml(part))
