"""OpenDocument text, spreadsheets, presentations and drawings. Each cell stores its displayed text."""

from mirror.render import limits
from mirror.render.draft import Draft, Unrenderable
from mirror.render.formats.office import properties
from mirror.render.formats.office.container import Element, Package, attribute, local
from mirror.render.formats.office.legacy import ENCRYPTED
from mirror.render.formats.office.odf.text import Reader, repeats, rows_of
from mirror.render.formats.sheets.links import is_link
from mirror.render.formats.sheets.number_format import apparent_value_of_text, with_sign
from mirror.render.formats.sheets.sheet import Cells, address, remark_on
from mirror.render.markdown.markers import mark
from mirror.render.markdown.prose import WHITE, enclosed, listed, styled


def draft(data: bytes) -> Draft:
    package = Package(data)
    result = Draft(authorship=properties.of_package(package))
    if "META-INF/manifest.xml" in package and b"encryption-data" in package.read("META-INF/manifest.xml"):
        raise Unrenderable(ENCRYPTED)
    roots = [package.xml(part) for part in ("styles.xml", "content.xml") if part in package or part == "content.xml"]
    reader, body = Reader(package, roots, result), roots[-1].findall("{*}body/*")[0]
    if local(body) == "spreadsheet":
        room = limits.CELLS
        for sheet in body.iterfind("{*}table"):
            room = _add_sheet(reader, sheet, room)
    elif local(body) == "text":
        for block in reader.blocks(body, WHITE):
            result.add(block)
            reader.flush()
    else:
        for number, page in enumerate(body.iterfind("{*}page"), 1):
            if number > limits.PAGES:
                result.lacks(f"Pages past the limit of {limits.PAGES:,} are not read.")
                break
            result.add(mark(f"{'slide' if local(body) == 'presentation' else 'page'} {number}"))
            is_hidden = reader.look(page).get("visibility") == "hidden"
            result.add(mark("hidden") if is_hidden else "")
            result.add(reader.page(page))
            reader.flush()
            result.add(mark("/hidden") if is_hidden else "")
    for kind in ("header", "footer"):
        parts = roots[0].iterfind("{*}master-styles/{*}master-page/*")
        shown = (each for each in parts if local(each).startswith(kind) and attribute(each, "display") != "false")
        for text in dict.fromkeys(reader.text(each, None) for each in shown):
            result.add(enclosed(kind, text))
    for kind, notes in reader.notes.items():
        result.add(listed(f"{kind}s", (f"{number}: {text}" for number, text in enumerate(notes, 1))))
    reader.flush()
    return result


def _add_sheet(reader: Reader, sheet: Element, room: int) -> int:
    cells, comments, drawn, hidden_columns, column = Cells(room), [], [], set[int](), 1
    column_styles: dict[int, str] = {}
    for each in sheet.iter("{*}table-column"):
        start, column = column, column + repeats(each, "columns")
        hidden_columns.update(range(start, min(column, 16385)) if _is_folded(each) else ())
        column_styles |= dict.fromkeys(range(start, min(column, 16385)), attribute(each, "default-cell-style-name"))
    number = 1
    for row in rows_of(sheet):
        texts, column = {}, 1
        for cell in row:
            count = repeats(cell, "columns")
            if len(cell) or attribute(cell, "value-type"):
                for each in cell:
                    if local(each) == "annotation":
                        comments.append(f"{address(number, column)}: {reader.comment(each)}")
                    elif local(each) not in ("p", "h"):
                        drawn.append(reader.text([each], None))
                style = attribute(cell, "style-name") or attribute(row, "default-cell-style-name")
                text = _displayed(reader, cell, style or column_styles.get(column, ""))
                is_folded = _is_folded(row) or local(cell) == "covered-table-cell"
                remark = _remark(text, attribute(cell, "value"))
                for at in range(column, min(column + count, 16385)) if text else ():
                    texts[at] = styled(text, unseen=is_folded or at in hidden_columns) + remark
                if text and is_link(formula := attribute(cell, "formula")):
                    cells.link_formulas[number, column] = formula
                down, across = (int(attribute(cell, f"number-{each}-spanned") or 1) - 1 for each in ("rows", "columns"))
                cells.merges += [(number, number + down, column, column + across)] if down or across else []
            column += count
        start, number = number, number + repeats(row, "rows")
        for at in range(start, number) if texts else ():
            if cells.cut_at:
                break
            for column, text in texts.items():
                cells.put(at, column, text)
    is_hidden = reader.look(sheet).get("display") == "false"
    reader.draft.add(mark(f"sheet {attribute(sheet, 'name')}"))
    reader.draft.add(mark("hidden") if is_hidden else "")
    cells.add_to(reader.draft, {"comments": comments})
    for text in [*drawn, reader.text(sheet.iterfind("{*}shapes"), None)]:
        reader.draft.add(text)
    reader.flush()
    reader.draft.add(mark("/hidden") if is_hidden else "")
    return cells.room


def _is_folded(line: Element) -> bool:
    return attribute(line, "visibility") in ("collapse", "filter")


def _remark(text: str, stored: str) -> str:
    try:
        value = float(stored)
    except ValueError:
        return ""  # the cell holds no number
    return remark_on(text, value, apparent_value_of_text(text, value))


def _displayed(reader: Reader, cell: Element, style: str) -> str:
    look = reader.named_look(style)
    text = reader.text([each for each in cell if local(each) in ("p", "h")], WHITE, look)
    if day := attribute(cell, "date-value")[:10]:
        return text if day in text else f"{text} ({day})" if text else day
    stored = attribute(cell, "value") or attribute(cell, "string-value") or attribute(cell, "boolean-value")
    return with_sign(text, attribute(cell, "value")) or styled(stored, unseen=cell.find("{*}p") is not None)
