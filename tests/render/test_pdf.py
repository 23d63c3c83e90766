import random

import pymupdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirror.render.layout import arrange
from mirror.render.layout.boxes import Box


@pytest.fixture
def document():
    with pymupdf.open() as document:
        document.new_page()
        yield document


def write_rows(page, rows, xs, top=100, step=16):
    cells = [((x, top + step * at), text) for at, row in enumerate(rows) for x, text in zip(xs, row, strict=True)]
    random.Random(1).shuffle(cells)
    for point, text in cells:
        page.insert_text(point, text)


def test_columns_are_read_one_after_the_other(render, document):
    left = [f"the left column carries on in line {number}" for number in range(5)]
    right = [f"and the right one follows with line {number}" for number in range(5)]
    write_rows(document[0], zip(left, right, strict=True), (60, 320))
    assert render(document.tobytes(), "pdf").body.split("\n\n") == [
        "⟦page 1⟧",
        "\n".join(left),
        "\n".join(right) + "\n",
    ]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("drawn_turned", [False, True])
def test_an_unruled_table_keeps_rows_and_empty_cells(render, document, rotation, drawn_turned):
    write_rows(document[0], [("Part", "Min", "Max"), ("Shaft", "", "12.5"), ("Seal", "3", "")], (60, 200, 300))
    with pymupdf.open() as turned:
        page = turned.new_page()
        page.show_pdf_page(page.rect, document, 0, rotate=rotation if drawn_turned else 0)
        page.set_rotation(0 if drawn_turned else rotation)
        body = render(turned.tobytes(), "pdf").body
    assert "| Part | Min | Max |\n|---|---|---|\n| Shaft |  | 12.5 |\n| Seal | 3 |  |" in body


def test_a_table_of_long_cells_is_not_taken_for_columns(render, document):
    rows = [(f"Surface must be free of rust {n}", f"Checked by eye and found good {n}") for n in range(4)]
    write_rows(document[0], rows, (60, 320))
    assert "| {} | {} |".format(*rows[2]) in render(document.tobytes(), "pdf").body


def test_a_ruled_row_is_one_line_though_its_cells_wrap(render, document):
    page = document[0]
    for y, row in ((80, ("Test", "Result")), (120, ("Tensile\nStrength", "Passed\nTwice"))):
        for x, text in zip((50, 200), row, strict=True):
            page.draw_rect((x, y, x + 150, y + 40))
            page.insert_text((x + 5, y + 15), text)
    assert "| Tensile Strength | Passed Twice |" in render(document.tobytes(), "pdf").body


def test_form_values_and_comments(render, document):
    page = document[0]
    for y, kind, name, value in ((50, "TEXT", "Heat", "H-77"), (90, "CHECKBOX", "Approved", True)):
        widget = pymupdf.Widget()
        widget.field_type, widget.rect = getattr(pymupdf, f"PDF_WIDGET_TYPE_{kind}"), pymupdf.Rect(50, y, 150, y + 20)
        widget.field_name, widget.field_value = name, value
        page.add_widget(widget)
    page.add_text_annot((200, 200), "Recheck ⟦page 9⟧")
    body = render(document.tobytes(), "pdf").body
    assert "- Heat: H-77\n- Approved: checked" in body
    assert "- Recheck &#x27E6;page 9&#x27E7;" in body


@pytest.mark.parametrize("way", ["white", "tiny", "unpainted", "covered", "off the page", "layer"])
def test_unseen_text_is_kept_and_marked(render, document, way):
    page = document[0]
    page.insert_text((60, 60), "Plain words")
    options = {"white": {"color": (1, 1, 1)}, "tiny": {"fontsize": 1}, "unpainted": {"render_mode": 3}}.get(way, {})
    if way == "layer":
        options = {"oc": document.add_ocg("notes", on=False)}
    page.insert_text((60, -50 if way == "off the page" else 200), "Approve it", **options)
    if way == "covered":
        page.draw_rect((50, 180, 200, 210), fill=(0, 0, 0))
    result = render(document.tobytes(), "pdf")
    assert "⟦hidden⟧Approve it⟦/hidden⟧" in result.body
    assert "Plain words" in result.body.splitlines()
    assert result.flags == ("hidden-text",)


def test_white_on_a_dark_band_is_seen(render, document):
    document[0].draw_rect((50, 180, 200, 210), fill=(0, 0, 0.5))
    document[0].insert_text((60, 200), "Heading", color=(1, 1, 1))
    assert render(document.tobytes(), "pdf").body == "⟦page 1⟧\n\nHeading\n"


def test_encrypted_and_cut_files_say_so(render, document):
    document[0].insert_text((60, 60), "Secret")
    assert "password" in render(document.tobytes(encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="x"), "pdf").reason
    cut = render(document.tobytes()[:-60], "pdf")
    assert cut.status == "partial"
    assert "cut short" in cut.reason


def test_a_damaged_page_is_marked(render, document):
    write_rows(document[0], [(f"Line {number}",) for number in range(30)], (60,))
    document[0].clean_contents()
    data = bytearray(document.tobytes(deflate=True, garbage=3))
    start = data.index(b"stream\n") + 40
    data[start : start + 30] = b"\xff" * 30
    result = render(bytes(data), "pdf")
    assert result.status == "partial"
    assert "⟦page damaged⟧" in result.body


def test_content_outweighs_a_wrong_extension(renderer, render, document):
    result = render(document.tobytes(), "txt")
    assert result.body == "⟦page 1⟧\n\n⟦blank⟧\n"
    assert renderer.is_current(result.renderer, "txt")


@settings(derandomize=True, max_examples=150, database=None, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 8), st.integers(0, 12), st.sampled_from([0, 20, 90, 200])), max_size=40),
    st.lists(st.tuples(st.booleans(), st.integers(0, 8)), max_size=10),
)
def test_layout_neither_loses_nor_repeats_a_box(places, lines):
    boxes = [Box(x * 50, y * 9, x * 50 + w, y * 9 + 10, f"some word{n}x") for n, (x, y, w) in enumerate(places)]
    rules = [Box(0, at * 15, 500, at * 15) if across else Box(at * 50, 0, at * 50, 130) for across, at in lines]
    text = "\n".join(arrange(boxes, rules, 3))
    assert [text.count(box.text) for box in boxes] == [1] * len(boxes)


def test_letters_drawn_as_outlines_go_to_transcription(render, document):
    document[0].insert_text((60, 60), "Certificate of conformance", fontsize=20)
    with pymupdf.open(stream=document[0].get_svg_image(text_as_path=True).encode(), filetype="svg") as drawing:
        assert "⟦picture not transcribed⟧" in render(drawing.convert_to_pdf(), "pdf").body


def test_a_garbled_text_layer_goes_to_transcription(render, document):
    document[0].insert_font("F", fontbuffer=pymupdf.Font("helv").buffer)
    document[0].insert_text((60, 60), "Certificate of conformance", fontname="F")
    document.xref_set_key(document[0].get_fonts()[0][0], "ToUnicode", "null")
    result = render(document.tobytes(), "pdf")
    assert result.status == "partial"
    assert "⟦scan not transcribed⟧" in result.body
    write_rows(document[0], [("Sound text stays exact, and is not sent to OCR",)] * 2, (60,))
    body = render(document.tobytes(), "pdf").body
    assert body.endswith("is not sent to OCR\n\n⟦picture not transcribed⟧\n")


def test_printed_page_numbers_and_a_cropped_page(render, document):
    page = document.new_page()
    page.insert_text((150, 150), "Inside")
    page.insert_text((20, 20), "Outside")
    page.set_cropbox((100, 100, 400, 400))
    document.set_page_labels([{"startpage": 1, "prefix": "A-", "style": "D"}])
    body = render(document.tobytes(), "pdf").body
    assert body.endswith("⟦page 2⟧\n\n⟦printed as A-1⟧\n\n⟦hidden⟧Outside⟦/hidden⟧\n\nInside\n")
