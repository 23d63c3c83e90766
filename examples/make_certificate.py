"""Draws the example's scanned certificate: a PDF that holds one picture and no text.

Run it with `.venv/bin/python examples/make_certificate.py`.
"""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

TARGET = Path(__file__).parent / "documents" / "Certificates" / "CoC.pdf"
A5_LANDSCAPE = (1654, 1166)  # at 200 dpi
LINES = (
    "Supplier: Orvane Castings",
    "Order: PO-20852",
    "Part: Pump housing PH-40, 240 pieces",
    "Lot 4471, measured hardness 172 HB",
    "We certify that these parts conform to the order.",
    "Date: 2026-03-12",
)


def draw() -> Image.Image:
    page = Image.new("L", A5_LANDSCAPE, "white")
    pen = ImageDraw.Draw(page)
    pen.text((140, 130), "Certificate of Conformance", font=ImageFont.load_default(68), fill="black")
    for row, line in enumerate(LINES):
        pen.text((140, 320 + 105 * row), line, font=ImageFont.load_default(42), fill="black")
    askew = page.rotate(0.6, Image.Resampling.BICUBIC, fillcolor="white")  # as a sheet feeder leaves it
    return askew.convert("1", dither=Image.Dither.NONE)


if __name__ == "__main__":
    draw().save(TARGET, resolution=200, title=None, creationDate=None, modDate=None)
