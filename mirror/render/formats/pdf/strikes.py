"""Struck-out text. A PDF has no such style: there is only a line that happens to be drawn over letters."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from mirror.render.layout.boxes import Box

_LOWEST, _HIGHEST = 0.15, 0.5  # above the baseline, in font sizes


class Strikes:
    def __init__(self, rules: list[Box]) -> None:
        self._rules = sorted((rule for rule in rules if rule.height < 2 and rule.width > 3), key=lambda rule: rule.y)
        self._heights = [rule.y for rule in self._rules]

    def through(self, line: dict[str, Any], span: dict[str, Any]) -> list[Box]:
        """A rule that runs on past the text, as in a grid or a chart, strikes nothing."""
        baseline, size = span["origin"][1], span["size"]
        first, last = (bisect_left(self._heights, baseline - share * size) for share in (_HIGHEST, _LOWEST))
        if first == last or line["dir"][0] < 0.99:
            return []
        start, end = line["bbox"][0] - size / 2, line["bbox"][2] + size / 2
        left, _, right, _ = span["bbox"]
        return [it for it in self._rules[first:last] if start < it.x0 < right and left < it.x1 < end]

    def split(self, line: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The spans of a line that has its characters, cut where a strike starts or ends."""
        edges = [edge for span in line["spans"] for each in span["chars"] for edge in each["bbox"][::2]]
        for span in line["spans"]:
            rules = [
                rule
                for rule in self.through(line, span)
                if all(any(abs(end - edge) < span["size"] / 8 for edge in edges) for end in (rule.x0, rule.x1))
            ]
            crossed = [any(it.x0 < Box(*each["bbox"]).x < it.x1 for it in rules) for each in span["chars"]]
            for is_struck, run in groupby(zip(crossed, span["chars"], strict=True), lambda pair: pair[0]):
                yield span | {"chars": [character for _, character in run], "struck": is_struck}
