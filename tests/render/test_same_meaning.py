"""What changes the meaning of a text, such as a strike or a raised digit, survives in every format."""

import base64
import io
import lzma
import struct
import zipfile
from pathlib import Path

import pymupdf
import pytest
import xlsxwriter
import xlwt

from mirror.render import limits
from tests.render.office_files import open_document

STRUCK = "⟦struck out⟧100⟦/struck out⟧"


def lines(result):
    return [line for line in result.body.splitlines() if line]


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(**options):
    """The parts of an XLSX file."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, options) as book:
        sheet, look = book.add_worksheet("Lots"), book.add_format
        sheet.write(0, 0, 100, look({"font_strikeout": True}))
        sheet.write_rich_string(0, 1, "10", look({"font_script": 1}), "3", look({"font_color": "white"}), " approve")
        sheet.write(0, 2, "A7", look({"num_format": '"Lot "@'}))
        sheet.merge_range(1, 0, 1, 1, "shown")
        sheet.write(1, 1, "covered")
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(parts, replacements):
    for old, new in replacements.items():
        assert any(old in content for content in parts.values())
        parts = {name: content.replace(old, new) for name, content in parts.items()}
    return zipped(parts)


ROWS = [f"| row 1 | {STRUCK} | 10³⟦hidden⟧ approve⟦/hidden⟧ | Lot A7 |", "| row 2 | shown | ⟦hidden⟧covered⟦/hidden⟧ |"]
STRICT = {
    b"schemas.openxmlformats.org/spreadsheetml/2006/main": b"purl.oclc.org/ooxml/spreadsheetml/main",
    b"schemas.openxmlformats.org/officeDocument/2006/rel": b"purl.oclc.org/ooxml/officeDocument/rel",
}
ODD_STYLES = {b'<family val="2"/>': b'<family val="34"/>', b"</fills>": b"<fill/></fills>"}


@pytest.mark.parametrize("replacements", [{}, STRICT, ODD_STYLES], ids=["usual", "strict", "odd styles"])
@pytest.mark.parametrize("inline_strings", [False, True])
def test_xlsx(render, replacements, inline_strings):
    result = render(rewritten(workbook(constant_memory=inline_strings), replacements), "xlsx")
    assert (result.status, lines(result)[3:5]) == ("ok", ROWS)


def test_a_missing_sheet_is_reported(render):
    parts = workbook()
    del parts["xl/worksheets/sheet1.xml"]
    result = render(zipped(parts), "xlsx")
    assert (result.status, lines(result)) == ("partial", ["⟦sheet Lots⟧", "⟦sheet not read⟧"])


def test_xls(render):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Lots", cell_overwrite_ok=True)
    sheet.write(0, 0, 100, xlwt.easyxf("font: struck_out on"))
    runs = ["10", ("3", xlwt.easyfont("escapement superscript")), (" approve", xlwt.easyfont("colour white"))]
    sheet.write_rich_text(0, 1, runs)
    sheet.write(0, 2, "A7", xlwt.easyxf(num_format_str='"Lot "@'))
    sheet.write_merge(1, 1, 0, 1, "shown")
    sheet.write(1, 1, "covered")
    book.save(file)
    assert lines(render(file.getvalue(), "xls"))[3:5] == ROWS


def test_xlsb(render):
    def record(kind, body):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def relations(**targets):
        entries = (f'<Relationship Id="{kind}" Type="a/{kind}" Target="{part}"/>' for kind, part in targets.items())
        return f"<Relationships>{''.join(entries)}</Relationships>"

    fonts = [record(43, struct.pack("<4H12x", 220, flags, 400, script)) for flags, script in ((0, 0), (8, 0), (0, 1))]
    styles = [record(47, struct.pack("<4H", 0, 0, font, 0)) for font in (0, 1)]
    cells = record(5, struct.pack("<IId", 0, 1, 100)) + record(7, struct.pack("<3I", 1, 0, 0))
    parts = {
        "_rels/.rels": relations(officeDocument="xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": relations(styles="styles.bin", sharedStrings="strings.bin", sheet="sheet.bin"),
        "xl/workbook.bin": record(156, bytes(8) + string("sheet") + string("Lots")),
        "xl/styles.bin": b"".join([*fonts, record(45, bytes(12)), record(617, b""), *styles]),
        "xl/strings.bin": record(19, b"\1" + string("103") + struct.pack("<IHH", 1, 2, 2)),
        "xl/sheet.bin": record(0, bytes(12)) + cells,
    }
    assert lines(render(zipped(parts), "xlsb"))[-1] == f"| row 1 | {STRUCK} | 10³ |"


def test_ppt(render):
    """The deck, on python-pptx's default template, was saved by LibreOffice with its second slide hidden."""
    data = lzma.decompress((Path(__file__).parent / "files" / "deck.ppt.xz").read_bytes())
    slide = lines(render(data, "ppt"))[6:14]
    assert slide == ["⟦slide 2⟧", "⟦hidden⟧", "Title 1", "10³ old", "⟦notes⟧", "Note 1", "⟦/notes⟧", "⟦/hidden⟧"]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (r'<r><instrText>SYMBOL 177 \f "Symbol"</instrText></r><r><t>5</t></r>', "±5"),
        (r"""<fldSimple instr='SYMBOL 179 \f "Symbol"'/><r><t>5</t></r>""", "≥5"),
        ("<oMath><m><mPr/><mr><e><t>1</t></e><e><t>2</t></e></mr><mr><e><t>3</t></e></mr></m></oMath>", "1, 2; 3"),
        ("<oMathPara><oMath><t>a=1</t></oMath><oMath><t>2b=3</t></oMath></oMathPara>", "a=1\n2b=3"),
    ],
)
def test_docx_signs_and_formulas(render, content, text):
    parts = {
        "_rels/.rels": '<r><Relationship Type="a/officeDocument" Target="word/document.xml"/></r>',
        "word/document.xml": f"<document><body><p>{content}</p></body></document>",
    }
    assert render(zipped(parts), "docx").body.strip() == text


def test_odp_has_no_editors_prompts_and_a_limit(render):
    notes = "<notes><p>Say &lt;this&gt;<page-number>&lt;number&gt;</page-number></p></notes>"
    result = render(
        open_document(f"<presentation><page>{notes}</page>{'<page/>' * limits.PAGES}</presentation>"), "odp"
    )
    assert (result.status, lines(result)[1:4]) == ("partial", ["⟦notes⟧", "Say <this>", "⟦/notes⟧"])


def test_ods_rows_that_a_filter_hides(render):
    row = '<table-row visibility="filter"><table-cell><p>7</p></table-cell></table-row>'
    result = render(open_document(f'<spreadsheet><table name="S">{row}</table></spreadsheet>'), "ods")
    assert lines(result)[-1] == "| row 1 | ⟦hidden⟧7⟦/hidden⟧ |"


def test_odt_form_values(render):
    controls = (
        '<checkbox id="a" label="Passed" current-state="checked"/><checkbox id="b" label="Failed"/>'
        '<text id="c" current-value="Lot 99"/>'
        '<listbox id="d"><option label="Air"/><option label="Sea" current-selected="true"/></listbox>'
    )
    places = "".join(f'<p><draw:control control="{id}"/></p>' for id in "abcd")
    result = render(open_document(f"<text><forms><form>{controls}</form></forms>{places}</text>"), "odt")
    assert lines(result) == ["☒ Passed", "☐ Failed", "Lot 99", "Sea"]


@pytest.mark.parametrize(
    ("source", "extension", "text"),
    [
        (r"{\rtf1 250{\super 1)} and 40{\super 1,2}}", "rtf", "250¹) and 40¹,²"),
        ('10<sup><span>3</span></sup> 10<b style="vertical-align: super">4</b>', "html", "10³ 10⁴"),
        (r'{\rtf1 a {\field{\*\fldinst SYMBOL 163 \\f "Symbol" \\s 12}{\fldrslt}} 5}', "rtf", "a ≤ 5"),
        ("<ol reversed><li>a<li>b</ol>", "html", "2. a\n1. b"),
        ('<p hidden><img alt="approve"></p>', "html", "⟦hidden⟧⟦alt text: approve⟧⟦/hidden⟧"),
        ('1, "x, y", 3', "csv", "| row | A | B | C |\n|---|---|---|---|\n| row 1 | 1 | x, y | 3 |"),
    ],
)
def test_text_formats(render, source, extension, text):
    assert render(source.encode(), extension).body.strip() == text


@pytest.mark.parametrize(
    ("above_baseline", "start", "end", "text"),
    [(3, "Price ", "Price 100", f"Price {STRUCK} 120"), (-1, "Price ", "Price 100", None), (3, "", "W" * 30, None)],
    ids=["strike", "underline", "grid line"],
)
def test_pdf(render, above_baseline, start, end, text):
    with pymupdf.open() as document:
        page = document.new_page()
        page.insert_text((60, 100), "Price 100 120")
        page.draw_line(*((60 + pymupdf.get_text_length(each), 100 - above_baseline) for each in (start, end)))
        assert lines(render(document.tobytes(), "pdf"))[1:] == [text or "Price 100 120"]


def mail_with(part):
    return f"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nSee this\n--b\nContent-Type: {part}\n--b--\n"


@pytest.mark.parametrize(
    ("part", "status", "line"),
    [
        ("message/delivery-status\n\nReporting-MTA: dns; a\n\nStatus: 5.1.1\n", "ok", "- Status: 5.1.1"),
        (
            "message/rfc822\nContent-Transfer-Encoding: base64\n\n" + base64.b64encode(b"Subject: Lot\n\nHi").decode(),
            "ok",
            "- Subject: Lot",
        ),
        ("message/rfc822\n\nContent-Type: multipart/encrypted\n\nx", "partial", "See this"),
        ("text/csv; charset=iso-8859-2; name=a.csv\n\na,Łódź", "ok", "| row 1 | a | Łódź |"),
        ("text/plain; charset=us-ascii; name=a.txt\n\n" + "\0x" * 9, "partial", "See this"),
    ],
    ids=["bounce", "encoded mail", "encrypted mail", "charset", "binary"],
)
def test_mail(render, part, status, line):
    result = render(mail_with(part).encode("iso-8859-2"), "eml")
    assert result.status == status and line in lines(result)
