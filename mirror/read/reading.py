"""`read`."""

from mirror.errors import UsageError
from mirror.read.locate import locate
from mirror.read.page import Page
from mirror.read.requests import Read
from mirror.read.view import View
from mirror.store.document import header_of


def read(view: View, request: Read, page: Page) -> None:
    document = locate(view, request.path)
    if isinstance(document, str):
        page.cite(document, None)
        raise UsageError(f"{document or '/'} is a folder. List it with ls.")
    data = view.repo.read(document.blob)
    header = header_of(data)
    if header.status != "ok":
        page.notes.append(f"status: {header.status}")
    if header.flags:
        page.notes.append(f"flags: {', '.join(header.flags)}")

    lines = data.decode().split("\n")[:-1]
    first = max(request.offset, 1)
    page.cite(*document)
    if first > len(lines):
        page.found = False
        page.add(f"The document has {len(lines)} lines, so there is nothing at offset {first}.")
        return
    last = first - 1
    for number in range(first, min(first + request.limit, len(lines) + 1)):
        skipped = request.column - 1 if number == first else 0
        prefix, line = f"{number:6}\t", lines[number - 1][skipped:]
        if page.add(prefix + line):
            last = number
        elif number > first:
            break
        else:
            shown = page.room - len(prefix) - 1
            page.add(prefix + line[:shown])
            page.cite(*document, (first, first))
            page.cut(f"line {first} is longer; go on with offset={first} column={skipped + shown + 1}")
            return
    page.cite(*document, (first, last))
    if last < len(lines):
        page.cut(f"{len(lines)} lines in all; go on with offset={last + 1}")
