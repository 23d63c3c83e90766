"""Excel workbooks: a table for each sheet, followed by what lies on and around its cells."""

import io

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet

from mirror.render import limits
from mirror.render.draft import Draft
from mirror.render.formats.xlsx import extras
from mirror.render.formats.xlsx.cells import Sheet, Styles
from mirror.render.markers import mark
from mirror.render.office import Package


def draft(data: bytes) -> Draft:
    package = Package(data)
    # Not `load_workbook`: its read-only sheets keep merges, hidden rows and headers back, and its others are slow.
    reader = ExcelReader(io.BytesIO(data), read_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_strings()
    reader.read_workbook()
    apply_stylesheet(reader.archive, reader.wb)
    styles = Styles(reader.wb)
    result, room = Draft(), limits.CELLS
    for entry, relation in reader.parser.find_sheets():
        result.add(mark(f"sheet {entry.name}"))
        is_hidden = entry.state != "visible"
        if is_hidden:
            result.add(mark("hidden"))
        with package.archive.open(relation.target) as source:
            sheet = Sheet(source, reader.shared_strings, styles, room)
        room = sheet.cells.room
        sheet.cells.add_to(result, extras.lists(package, relation.target, sheet))
        if sheet.uncalculated:
            result.lacks("Some formulas have no saved result and are shown as written; open and save the workbook.")
        extras.add_drawn(package, relation.target, result)
        if is_hidden:
            result.add(mark("/hidden"))
    return result
