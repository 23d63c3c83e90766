"""What a page draws besides text."""

from dataclasses import dataclass, field
from typing import Any

import pymupdf

from mirror.render.layout.boxes import Box

_THIN = 3
_LETTER_STROKES = 60  # fewer than a short word in outlines has
_MOST_PICTURES = 40


@dataclass
class Artwork:
    rules: list[Box] = field(default_factory=list)
    pictures: list[Any] = field(default_factory=list)  # rectangles that may hold text
    has_surfaces: bool = False  # something that could hide text, or show white text


def artwork_of(page: Any) -> Artwork:
    artwork = Artwork()
    images = [pymupdf.Rect(area) for kind, area in page.get_bboxlog() if kind in ("fill-image", "fill-imgmask")]
    outlines, strokes = pymupdf.EMPTY_RECT(), 0
    for path in page.get_cdrawings():
        area, items = Box(*path["rect"]), path["items"]
        filled = "f" in path["type"]
        if filled and min(area.width, area.height) > _THIN:
            artwork.has_surfaces = True
        if filled and len(items) >= 8 and sum(item[0] != "re" for item in items) >= 8 and area.height > 2:
            outlines, strokes = outlines | path["rect"], strokes + len(items)
            continue
        for item in items:
            if item[0] == "l":
                (x0, x1), (y0, y1) = sorted((item[1][0], item[2][0])), sorted((item[1][1], item[2][1]))
                artwork.rules.append(Box(x0, y0, x1, y1))
            elif item[0] == "re":
                x0, y0, x1, y1 = pymupdf.Rect(item[1]).normalize()
                if min(x1 - x0, y1 - y0) <= _THIN:
                    artwork.rules.append(Box(x0, y0, x1, y1))
                elif "s" in path["type"]:
                    artwork.rules += [Box(x0, y, x1, y) for y in (y0, y1)] + [Box(x, y0, x, y1) for x in (x0, x1)]
    artwork.has_surfaces |= bool(images)
    if strokes >= _LETTER_STROKES:
        images.append(pymupdf.Rect(outlines.x0 - 4, outlines.y0 - 4, outlines.x1 + 4, outlines.y1 + 4))
    regions = [region & page.rect for region in joined_areas(images)]
    # Rules, bullets, icons and small logos are skipped.
    artwork.pictures = [
        each for each in regions if min(each.width, each.height) >= 8 and max(each.width, each.height) >= 60
    ]
    return artwork


def joined_areas(areas: list[Any]) -> list[Any]:
    """Scanners and printer drivers cut one picture into strips."""
    regions: list[Any] = []
    for area in areas:
        while touching := [each for each in regions if each.intersects(area + (-1, -1, 1, 1))]:  # noqa: RUF005
            for each in touching:
                regions.remove(each)
                area = area | each
        regions.append(area)
        if len(regions) > _MOST_PICTURES:
            for each in areas:
                area = area | each
            return [area]
    return regions
