"""Office files that hold signs, numbering, equations and boxes whose meaning a careless reading changes.

`python -m tests.render.office_files` has LibreOffice save them in the older and the open formats, into `files/`.
"""

import io
import lzma
import subprocess
import tempfile
import zipfile
from pathlib import Path

import docx
import pptx
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from lxml import etree
from pptx.util import Cm

FILES = Path(__file__).parent / "files"
SAVED_AS = {"docx": ("doc", "odt", "rtf"), "pptx": ("ppt", "odp"), "xlsx": ("xls", "ods")}


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def lines(result):
    return [line.strip() for line in result.body.splitlines() if line.strip()]


def level(depth, kind, pattern, more="", font=""):
    look = f'<w:rPr><w:rFonts w:ascii="{font}" w:hAnsi="{font}"/></w:rPr>' if font else ""
    settings = f'<w:start w:val="1"/><w:numFmt w:val="{kind}"/>{more}<w:lvlText w:val="{pattern}"/>{look}'
    return f'<w:lvl w:ilvl="{depth}">{settings}</w:lvl>'


def add_list(document, id, *levels):
    numbering = document.part.numbering_part.element
    plan = f'<w:abstractNum {nsdecls("w")} w:abstractNumId="{id}">{"".join(levels)}</w:abstractNum>'
    numbering.insert(0, parse_xml(plan))
    numbering.append(parse_xml(f'<w:num {nsdecls("w")} w:numId="{id}"><w:abstractNumId w:val="{id}"/></w:num>'))


def number(paragraph, id, depth=0):
    settings = f'<w:numPr {nsdecls("w")}><w:ilvl w:val="{depth}"/><w:numId w:val="{id}"/></w:numPr>'
    paragraph._p.get_or_add_pPr().append(parse_xml(settings))


def math(tag, *parts):
    inner = "".join(part if part.startswith("<") else f"<m:r><m:t>{part}</m:t></m:r>" for part in parts)
    return f"<m:{tag} {nsdecls('m')}>{inner}</m:{tag}>"


HALF = math("f", math("num", "1"), math("den", "2"))


def word():
    document = docx.Document()
    paragraph = document.add_paragraph("Gap 40 ")
    paragraph.add_run("m").font.name = "Symbol"
    paragraph.add_run("m at ")
    paragraph.add_run("q").font.name = "Symbol"
    document.add_paragraph("Bat\xadch\xa077, part A\u2011\u200b12, \ufb01tted")
    add_list(document, 50, level(0, "bullet", "\uf0fe", font="Wingdings"))
    add_list(document, 51, level(0, "bullet", "\uf0a8", font="Wingdings"))
    add_list(document, 52, level(0, "decimal", "T-%1"))
    add_list(document, 53, level(0, "russianLower", "%1)"))
    for text, id in (("Valve closed", 50), ("Tank drained", 51), ("One", 53), ("Two", 53)):
        number(document.add_paragraph(text), id)
    table = document.add_table(2, 4)
    for row, text in zip(table.rows, ("Leak test", "Load test"), strict=True):
        number(row.cells[0].paragraphs[0], 52)
        row.cells[1].text = text
    for column, text in ((2, "Bench"), (3, "500")):
        table.cell(0, column).merge(table.cell(1, column)).text = text
    document.add_paragraph("Share ")._p.append(parse_xml(math("oMath", HALF)))
    return saved(document)


def deck(*boxes):
    """Each box is its text, and its left, top, width and height in centimetres."""
    presentation = pptx.Presentation()
    shapes = presentation.slides.add_slide(presentation.slide_layouts[6]).shapes
    for text, *place in boxes:
        frame = shapes.add_textbox(*map(Cm, place)).text_frame
        frame.text, frame.word_wrap = text, True
    return presentation, shapes


def slides():
    presentation, shapes = deck(
        ("3 days", 14, 5, 5, 1), ("Road", 2, 2, 5, 1), ("Sea", 14, 2, 5, 1), ("1 day", 2, 5, 5, 1),
        ("Insured", 2, 14, 20, 1), ("Gap 40 ", 2, 10, 20, 1),
    )  # fmt: skip
    paragraph = shapes[5].text_frame.paragraphs[0]
    run = paragraph.add_run()
    run.text, run.font.name = "m", "Symbol"
    paragraph.add_run().text = "m"
    look = shapes[4].text_frame.paragraphs[0]._p.get_or_add_pPr()
    etree.SubElement(look, f"{{{look.nsmap['a']}}}buFont", typeface="Wingdings")
    etree.SubElement(look, f"{{{look.nsmap['a']}}}buChar", char="þ")
    return saved(presentation)


def workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet, look = book.add_worksheet("Checks"), book.add_format
        sheet.merge_range("A1:A2", "Hall")
        sheet.write("B1", "P", look({"font_name": "Wingdings 2"}))
        sheet.write("B2", "û", look({"font_name": "Wingdings"}))
        sheet.write("C1", -12.5, look({"num_format": "0.0;[Red]0.0"}))
        sheet.write("C2", "k7")
        sheet.write_formula("D1", '=HYPERLINK("https://example.com/a?b=1","Manual")', None, "Manual")
        sheet.write_formula("D2", '=HYPERLINK("https://example.com/"&C2,"Drawing")', None, "Drawing")
    return file.getvalue()


BUILT = {"docx": word, "pptx": slides, "xlsx": workbook}


def sample(extension):
    if extension in BUILT:
        return BUILT[extension]()
    return lzma.decompress((FILES / f"meanings.{extension}.xz").read_bytes())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for source, extensions in SAVED_AS.items():
            (path := Path(folder, f"meanings.{source}")).write_bytes(sample(source))
            for extension in extensions:
                subprocess.run(["soffice", "--headless", "--convert-to", extension, path], cwd=folder, check=True)
                data = path.with_suffix(f".{extension}").read_bytes()
                (FILES / f"meanings.{extension}.xz").write_bytes(lzma.compress(data))


def open_document(body):
    return zipped({"content.xml": f'<d xmlns:draw="urn:drawing:1.0"><body>{body}</body></d>'})
