"""`read`."""

from mirror.errors import UsageError
from mirror.read.locate import locate
from mirror.read.page import BUDGET, Page
from mirror.read.requests import Read
from mirror.read.view import View
from mirror.store.document import header_of

_MOST_LINES = BUDGET // 8  # a line with no text takes that many characters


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
    skipped = request.column - 1
    wanted = [lines[first - 1][skipped:], *lines[first : first - 1 + min(request.limit, _MOST_LINES)]]
    last = first - 1 + page.add_what_fits([f"{number:6}\t{line}" for number, line in enumerate(wanted, first)])
    if last < first:
        prefix = f"{first:6}\t"
        shown = page.room - len(prefix) - 1
        page.add(prefix + wanted[0][:shown])
        page.cite(*document, (first, first))
        page.cut(f"line {first} is longer; go on with offset={first} column={skipped + shown + 1}")
        return
    page.cite(*document, (first, last))
    if last < len(lines):
        page.cut(f"{len(lines)} lines in all; go on with offset={last + 1}")
