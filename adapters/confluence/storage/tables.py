"""A table as a full grid with one row on one line, so that a line found by grep has all its values."""

from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element, SubElement

from mirror.errors import Unreadable

_WIDEST_SPAN = 100
_MOST_GROWTH = 20 << 20  # characters that a page may gain by filling in its grids


class Tables:
    def __init__(self, content: Callable[[Element], str]) -> None:
        self._content = content
        self._growth = 0

    def markdown(self, table: Element) -> str:
        stray = Element("div")
        rows = [list(_parts(row, ("td", "th"), stray)) for row in _parts(table, ("tr",), stray)]
        return "\n\n".join(filter(None, [self._content(stray), self._grid(rows)]))

    def _grid(self, rows: list[list[Element]]) -> str:
        grid: list[dict[int, str]] = [{} for _ in rows]
        for top, row in enumerate(rows):
            left = 0
            for cell in row:
                while left in grid[top]:
                    left += 1
                text = "<br>".join(filter(None, self._content(cell).replace("|", "\\|").split("\n")))
                across, down = _span(cell, "colspan", _WIDEST_SPAN), _span(cell, "rowspan", len(rows) - top)
                self._grow((across * down - 1) * (len(text) + 30))
                for covered in grid[top : top + down]:
                    for column in range(left, left + across):
                        covered.setdefault(column, text)
        width = max((max(cells) + 1 for cells in grid if cells), default=0)
        if not width:
            return ""
        self._grow(3 * (width * len(grid) - sum(map(len, grid))))
        if not any(cell.tag == "th" for cell in rows[0][-1:]):
            grid.insert(0, {})
        lines = [f"| {' | '.join(cells.get(column, '') for column in range(width))} |" for cells in grid]
        return "\n".join([lines[0], "|" + "---|" * width, *lines[1:]])

    def _grow(self, characters: int) -> None:
        self._growth += characters
        if self._growth > _MOST_GROWTH:
            raise Unreadable("Its tables are too large once merged cells are filled in. Split them in Confluence.")


def _parts(element: Element, tags: tuple[str, ...], stray: Element) -> Iterator[Element]:
    """Rows or cells. All else, such as a caption, goes into `stray`."""
    if element.text:
        SubElement(stray, "p").text = element.text
    for each in element:
        if each.tag in tags:
            yield each
        elif each.tag in ("thead", "tbody", "tfoot"):
            yield from _parts(each, tags, stray)
        else:
            stray.append(each)  # with its tail
            continue
        if each.tail:
            SubElement(stray, "p").text = each.tail


def _span(cell: Element, name: str, most: int) -> int:
    value = cell.get(name, "").strip()
    return min(max(int(value[:9]), 1), most) if value.isdecimal() else 1
