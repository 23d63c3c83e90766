"""An item's `ref`: what `fetch` needs to give exactly the listed version."""

import json
from typing import NamedTuple


class Ref(NamedTuple):
    type: str
    version: int = 0
    parent: str | None = None  # of an attachment
    download: str = ""
    labels: tuple[str, ...] = ()
    comments: tuple[tuple[str, int], ...] = ()  # id and version
    recipe: tuple[str, ...] = ()  # whatever else shapes a page's Markdown

    def dump(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def load(cls, text: str) -> "Ref":
        type, version, parent, download, labels, comments, recipe = json.loads(text)
        return cls(type, version, parent, download, tuple(labels), tuple(map(tuple, comments)), tuple(recipe))
