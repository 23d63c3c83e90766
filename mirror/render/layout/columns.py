"""Finds columns of prose, which are read one after the other, and leaves alone a table's, which are read across."""

from collections import Counter
from collections.abc import Iterator
from statistics import median

from mirror.render.layout.boxes import Box, Row, gap_between, is_right_to_left, rows_of

_DEEPEST = 12


def in_reading_order(rows: list[Row], depth: int = 0) -> Iterator[list[Row]]:
    found = max(_prose_gutters(rows), key=lambda each: each[1] - each[0], default=None) if depth < _DEEPEST else None
    if found is None:
        yield rows
        return
    start, end, gutter = found
    boxes = [box for row in rows[start:end] for box in row]
    sides = [rows_of(box for box in boxes if box.x0 < gutter), rows_of(box for box in boxes if box.x0 >= gutter)]
    for part in (rows[:start], *(sides[::-1] if is_right_to_left(boxes) else sides), rows[end:]):
        yield from in_reading_order(part, depth + 1)


def _is_long(box: Box) -> bool:
    return box.width > 7 * box.height and sum(map(str.isalpha, box.text)) * 2 > len(box.text) >= 8


def _prose_gutters(rows: list[Row]) -> Iterator[tuple[int, int, float]]:
    """The first row, the row after the last, and the x of each gutter with prose on both sides."""
    long = {box for row in rows for box in row if _is_long(box)}
    if len(long) < 4:
        return
    step = median(box.height for box in long) / 2
    first_end = min(box.x1 for box in long)
    edges = Counter(int(box.x0 // step) for box in long if box.x0 > first_end)
    for edge in sorted(edge for edge, _ in edges.most_common(12)):
        gutter, start = edge * step - 0.01, 0
        for end in range(len(rows) + 1):
            if end == len(rows) or any(box.x0 < gutter < box.x1 for box in rows[end]):
                first, last = _without_margins(rows, start, end, long)
                if last - first >= 2 and _is_prose_on_both_sides(rows[first:last], gutter, long):
                    yield first, last, gutter
                start = end + 1


def _without_margins(rows: list[Row], start: int, end: int, long: set[Box]) -> tuple[int, int]:
    """Leaves out a running head, a page number or a table that stands apart above or below the columns."""

    def is_prose(part: list[Row]) -> bool:
        boxes = [box for row in part for box in row]
        return len(part) > 1 and sum(box in long for box in boxes) * 3 > len(boxes)

    cuts = [start, *(at for at in range(start + 1, end) if gap_between(rows[at - 1], rows[at]) > 1.2), end]
    while len(cuts) > 2 and not is_prose(rows[cuts[0] : cuts[1]]):
        del cuts[0]
    while len(cuts) > 2 and not is_prose(rows[cuts[-2] : cuts[-1]]):
        del cuts[-1]
    return cuts[0], cuts[-1]


def _is_prose_on_both_sides(rows: list[Row], gutter: float, long: set[Box]) -> bool:
    left = [box for row in rows for box in row if box.x0 < gutter and len(box.text) > 1]
    right = [box for row in rows for box in row if box.x0 >= gutter and len(box.text) > 1]
    if len(left) < 2:
        return False
    for side in (left, right):
        lines = [box for box in side if box in long]
        # Sentences run on from line to line, while a table's cells start afresh.
        running_on = sum(box.text[0].isalpha() and not box.text[0].isupper() for box in lines)
        if len(lines) < max(1, 0.55 * len(side)) or running_on < max(1, len(lines) / 5):
            return False
    return True
