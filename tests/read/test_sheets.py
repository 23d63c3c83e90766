"""A CSV file as people save it gives the right table, or says why a column stays text."""

from datetime import datetime
from io import BytesIO
from zipfile import ZipFile

import openpyxl
import pytest

from mirror.errors import UsageError
from mirror.render.formats.sheets import csv
from mirror.store.document import Header, compose
from mirror.tabular.columns import typed
from mirror.tabular.job import Input
from mirror.tabular.sheets import read_sheet
from tests.render.office_files import open_document

CLEAN = "name,region,amount\nAda,North,10.50\nBo,North,20.25\nCy,South,5.00\n"
EXPECTED = {"name": ["Ada", "Bo", "Cy"], "region": ["North", "North", "South"], "amount": ["10.50", "20.25", "5.00"]}


def table_of(text, header_row=None, skip_rows=None):
    document = compose(Header(id="d", title="d", status="ok"), "".join(csv.draft(text.encode()).blocks))
    return read_sheet(document, Input("t", "d", "sheet", None, header_row, skip_rows), must_choose=True)


def values_of(table):
    return {column.name: list(column.values) for column in table.columns}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (CLEAN, None),
        (CLEAN.replace(",", ";").replace(".", ","), None),
        (CLEAN.replace("\n", "\n\n"), None),
        (CLEAN.replace("\n", ",,\n"), None),
        ("Sales 2030\n\n" + CLEAN, "above the header in row 3: row 1."),
        ("Sales\nExported,2030-03-16\n" + CLEAN, "above the header in row 3: rows 1, 2."),
        ("Report,Sales,Draft\n\n" + CLEAN, "above the header in row 3: row 1."),
        (CLEAN + "Total,,35.75\n", "as totals: row 5."),
        (CLEAN + ",,35.75\n", "as totals: row 5."),
        (CLEAN + "All regions,,35.75\n", "as totals: row 5."),
        (CLEAN + "GESAMT:,,99\n", "as totals: row 5."),
        (CLEAN + "Total,all,35.75\n", "as totals: row 5."),
        (CLEAN.replace("Ada", "Total,all,35.75\nAda"), "as totals: row 2."),
        (CLEAN.replace("Cy", ",North Total,30.75\nCy") + ",South Total,5\nGrand Total,,35.75\n", "rows 4, 6, 7."),
        (CLEAN.replace("Cy", ",,30.75\nCy") + "Average,,11.92\n", "as totals: rows 4, 6."),
        (CLEAN.replace("Cy", "name,region,amount\nCy"), "as repeats of the header: row 4."),
        (CLEAN + "\nSource: the ledger\n", "as notes below the table: row 6."),
    ],
)
def test_only_the_rows_of_data_are_loaded(text, note):
    table = table_of(text)
    assert values_of(table) == EXPECTED
    assert [column.type for column in table.columns] == ["VARCHAR", "VARCHAR", "DECIMAL(38,2)"]
    assert [each.endswith(note) for each in table.notes] == ([True] if note else [])


@pytest.mark.parametrize("row", ["Total,West,7.00", "Total Energies,West,7.00", "Di,West,35.75"])
def test_a_row_with_one_sign_of_a_total_is_kept_and_named(row):
    table = table_of(f"{CLEAN}{row}\n")
    assert table.rows == 4 and "perhaps totals: row 5" in table.notes[0]


def test_a_total_under_a_column_of_ids_leaves_it_numeric():
    table = table_of("id,amount\n1,5\n2,7\nTotal,12\n")
    assert values_of(table) == {"id": ["1", "2"], "amount": ["5", "7"]} and table.columns[0].type == "BIGINT"


@pytest.mark.parametrize(
    ("text", "header_row", "names", "rows"),
    [
        ("Ada,1\nBo,2\nCy,4\n", None, ["A", "B"], 3),
        ("Ada,North\nBo,South\n", 0, ["A", "B"], 2),
        ("Ada,North\nBo,South\n", None, ["Ada", "North"], 1),
        ("part,10,20\nbolt,1,2\n", 1, ["part", "10", "20"], 1),
        (",2029,2030\nNorth,1,2\nSouth,3,5\n", None, ["A", "2029", "2030"], 2),
        ("Report,Sales\n\nname,amount\nAda,1\n", None, ["name", "amount"], 1),
        ('Sum,sum,"Net\namount",a | b\n1,2,3,4\n', None, ["Sum", "sum (B)", "Net amount", "a | b"], 1),
        ("name,amount,note\nAda,1\nBo,2\nCy,4,late\n", None, ["name", "amount", "note"], 3),
        ("name,,amount\nAda,x,1\nBo,y,2\n", None, ["name", "B", "amount"], 2),
        ("a,b,c,d\nAda,x,y,\nBo,x,y,2\nCy,x,y,5\n", None, ["a", "b", "c", "d"], 3),
        ("Site,,Units,Units\nname,kind,in,out\nAda,x,1,2\n", None, ["name", "kind", "in", "out"], 1),
        ("name,amount\n", None, ["name", "amount"], 0),
        ("amount\n1\n2\n", None, ["amount"], 2),
    ],
)
def test_the_header(text, header_row, names, rows):
    table = table_of(text, header_row)
    assert (list(values_of(table)), table.rows) == (names, rows)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ("1,50|2,25", "DECIMAL", "1.50|2.25"),
        ("1,500|2.50", "DECIMAL", "1500|2.50"),
        ("1.500|2,50", "DECIMAL", "1500|2.50"),
        ("1,500|1,234,567", "BIGINT", "1500|1234567"),
        ("1,500|0,125", "DECIMAL", "1.500|0.125"),
        ("1.5|1.234", "DECIMAL", "1.5|1.234"),
        ("1 234,5|1\u202f000", "DECIMAL", "1234.5|1000"),
        ("1'234.50|12,34,567.00", "DECIMAL", "1234.50|1234567.00"),
        ("$1,200.00|($5.00)|$ (6.00)|7|8-|−9", "DECIMAL", "1200.00|-5.00|-6.00|7|-8|-9"),
        ("15%|2.5 %", "DECIMAL", "15|2.5"),
        ("1.2E+05|3", "DOUBLE", "1.2E+05|3"),
        ("12345678901234567890123|1", "HUGEINT", "12345678901234567890123|1"),
        ("3|n/a|-", "BIGINT", "3||"),
        ("2030-03-16|2030-01-02", "DATE", "2030-03-16|2030-01-02"),
        ("16.03.2030|2.1.2030", "DATE", "2030-03-16|2030-01-02"),
        ("3/16/2030|1/2/2030", "DATE", "2030-03-16|2030-01-02"),
        ("16/03/30|02/01/30", "DATE", "2030-03-16|2030-01-02"),
        ("Mar 16, 2030|Jan 2, 2030", "DATE", "2030-03-16|2030-01-02"),
        ("3/16/2030 1:05 PM|1/2/2030", "TIMESTAMP", "2030-03-16T13:05:00|2030-01-02T00:00:00"),
        ("2030-03-16T09:30:00Z", "TIMESTAMPTZ", "2030-03-16T09:30:00+00:00"),
    ],
)
def test_a_column_with_one_reading_is_typed(cells, kind, values):
    column = typed("c", cells.split("|"))
    assert (column.type.partition("(")[0], "|".join(value or "" for value in column.values)) == (kind, values)


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ("1,50|1,500", "'1,500' in row 3 can be read in two ways"),
        ("1.50|1.500", "'1.500' in row 3 can be read in two ways"),
        ("950|1.234", "'1.234' in row 3 can be read in two ways"),
        ("1,5|2.5", "has other separators"),
        ("5 €|$6", "another unit"),
        ("5%|0.2", "another unit"),
        ("007|12", "'007' in row 2 starts with a zero"),
        ("5|#DIV/0!", "'#DIV/0!' in row 3 is not a number"),
        ("01/02/2030|03/04/2030", "'01/02/2030' in row 2 can be read in two ways"),
        ("2030-02-01|2030-02-30", "'2030-02-30' in row 3 is not a date"),
    ],
)
def test_any_other_stays_text_and_says_why(cells, why):
    column = typed("c", cells.split("|"), [2, 3])
    assert (column.type, column.values) == ("VARCHAR", cells.split("|"))
    assert why in column.remarks[0]


@pytest.mark.parametrize(
    ("rows", "amounts"),
    [
        ("Shell,120\nTotal,75\nAral,33", ["120", "75", "33"]),
        ("Average,2\nGood,5\nAverage,3", ["2", "5", "3"]),
        ("All regions,42\nNorth,10\nSouth,25\nWest,7", ["10", "25", "7"]),
        ("North,10\nSouth,25\nWest,7\nOverall,42", ["10", "25", "7"]),
    ],
)
def test_a_name_that_sounds_like_a_total_stays_and_a_total_by_another_name_goes(rows, amounts):
    assert values_of(table_of(f"name,amount\n{rows}\n"))["amount"] == amounts


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("name,amount/North,37/Apples,12/Pears,25/South,52/Apples,41/Pears,11/Grand Total,89", "12 25 41 11"),
        ("name,amount/Apples,12/Pears,25/North,37/Apples,41/South,41/Grand Total,78", "12 25 41"),
        ("area,kind,amount/N,Apples,12/N,Pears,25/N,,37/S,Apples,41/S,Pears,11/S,,52", "12 25 41 11"),
        ("area,kind,amount/N,Apples,12/N,Pears,25/,,37/S,Apples,41/,,41/W,A,5/W,B,6/,,11", "12 25 41 5 6"),
        ("no,name,amount/1,A,100/2,B,250/3,C,50/,Nettobetrag,400/,MwSt,76/,Rechnungsbetrag,476", "100 250 50 76"),
        ("name,amount/A,12/B,25/Übertrag,37/Übertrag,37/C,41", "12 25 41"),
        ("name,amount/North,5/North Total,5/South,7/South,2/South Total,9", "5 7 2"),
        ("name,amount,margin/N,12,10%/S,25,20%/W,41,30%/All regions,78,24%", "12 25 41"),
        ("name,price,amount/A,2,12/B,5,25/C,1,41/,2.67,78", "12 25 41"),
        ("name,amount,growth/World,78,2.1/A,12,1.5/B,25,3.0/C,41,1.9", "12 25 41"),
        ("name,amount/A,2/B,4/Average,3", "2 4"),
        ("name,count,amount/Brush,1,3/Colgate Total,1,4/Floss,2,2", "3 4 2"),
        ("name,amount/Shell,500/Total Energies,500/BP,300", "500 500 300"),
        ("name,note,amount/A,x,10/B,y,20/C,,30", "10 20 30"),
        ("name,note,amount/A,x,1/A,y,1/A,,2/B,z,1", "1 1 2 1"),
        ("id,name,note,amount/0,A,x,50/1,A,x,60/2,A,y,70/3,A,,90", "50 60 70 90"),
        ("id,size,amount/1,4,5/2,4,9/3,,7/4,4,1", "5 9 7 1"),
        ("name,note,amount/A,x,100/B,y,-100/C,y,50/D,,50/E,z,1", "100 -100 50 50 1"),
    ],
)
def test_each_amount_counts_once(text, amounts):
    assert values_of(table_of(text.replace("/", "\n")))["amount"] == amounts.split()


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("name,amount/EU,9/DE,4/a,1/b,3/FR,5/c,5/Grand Total,9", "subtotals"),
        ("name,amount/A,950/B,1,200/C,300", "runs past the header in row 3"),
    ],
)
def test_where_a_sum_would_be_a_guess_the_caller_names_the_rows_to_skip(text, why):
    text = text.replace("/", "\n")
    with pytest.raises(UsageError, match=f"{why}.*skip_rows"):
        table_of(text)
    assert table_of(text, skip_rows=[]).rows == text.count("\n")
    assert table_of(text, skip_rows=[2, 3, 99]).notes == ["Left out as asked: rows 2, 3."]


def test_years_in_a_second_header_are_no_amounts():
    text = "Revenue,2029,2030\nNorth,12,13\nSouth,25,26\n\nCosts,2029,2030\nRent,5,6\n"
    with pytest.raises(UsageError, match="several tables, whose headers are rows 1, 5"):
        table_of(text)
    assert [values_of(table_of(text, row))["2030"] for row in (1, 5)] == [["13", "26"], ["6"]]
    assert values_of(table_of("Region,Sales,Sales\n,2029,2030\nN,12,13\nS,25,26\n"))["2030"] == ["13", "26"]


def test_a_workbooks_dates_and_amounts_are_typed_in_any_format(mirror, store):
    sheet = (book := openpyxl.Workbook()).active
    days = ["dd/mm/yyyy", "dd.mm.yyyy", "m/d/yyyy", "d-mmm-yy", "m/d/yy h:mm AM/PM"]
    sheet.append([*"abcde", "accounts", "large"])
    for time, amount in {"2030-03-04T15:30": 123_456_789, "2029-12-25T00:10": 0}.items():
        sheet.append([*[datetime.fromisoformat(time)] * 5, amount, amount])
        for cell, code in zip(sheet[sheet.max_row], [*days, '"$"#,##0;-"$"#,##0;"$"* "-"', "0.00E+00"], strict=True):
            cell.number_format = code
    book.save(data := BytesIO())
    store.put("book", data.getvalue(), format="xlsx")
    mirror.sync()
    text = mirror.call(
        "ann", "table", path="docs/book", sql="SELECT max(#1), max(b), max(c), max(d), min(e), sum(#6) FROM t"
    ).text
    assert f"| {'2030-03-04 | ' * 4}2029-12-25 00:10:00 | 123456789 |" in text
    assert 'The column "large" is rounded' in text


@pytest.mark.parametrize("last", ["Screws,2,20", "Carl,,", "Colgate Total,,7"])
def test_a_last_row_that_may_be_data_stays(last):
    assert table_of(f"name,count,price\nNuts,1,10\nBolts,1,10\n{last}\n").rows == 3


def test_tables_below_one_another_are_not_added_up():
    text = f"Actual\n{CLEAN}\nBudget\nname,region,amount\nDi,West,1.00\n"
    with pytest.raises(UsageError, match="several tables, whose headers are rows 2, 8"):
        table_of(text)
    assert values_of(table_of(text, 2)) == EXPECTED and values_of(table_of(text, 8))["name"] == ["Di"]


def test_what_a_workbooks_display_hides_is_loaded_or_said(mirror, store):
    sheet = (book := openpyxl.Workbook()).active
    for row in [("scaled", "rounded", "typed"), (1_500_000, 0.4, "1.500"), (1500, 100.4, "250")]:
        sheet.append(row)
    for cell, code in {"A2": "#,##0,", "A3": "#,##0", "B2": "0", "B3": "0"}.items():
        sheet[cell].number_format = code
    book.save(data := BytesIO())
    with ZipFile(archive := BytesIO(), "w") as zipped:
        zipped.writestr("a.xlsx", data.getvalue())
        zipped.writestr("b.csv", "amount\n1.500\n250\n")
    store.put("files", archive.getvalue(), format="zip")
    mirror.sync()
    text = mirror.call(
        "ann", "table", path="docs/files", sheet="Sheet", sql="SELECT sum(scaled), sum(rounded) FROM t"
    ).text
    assert "| 1501500 | 100.4 |" in text and "is rounded as the workbook displays it" in text
    for name in ("Sheet", "b.csv"):
        assert (
            "'1.500' in row 2 can be read in two ways"
            in mirror.call("ann", "table", path="docs/files", sheet=name).text
        )


@pytest.mark.parametrize(
    ("cells", "total", "is_rounded"),
    [
        ({"1.500": 1500, "250": 250}, "1750", False),
        ({"1,500": 1.5, "2": 2}, "3.5", False),
        ({"1,500": 1500, "2,250.50": 2250.5}, "3750.50", False),
        ({"1.234,50 €": 1234.5, "-0,50 €": -0.5}, "1234.00", False),
        ({"1.5": 1_500_000, "2.0": 2_000_000}, "3500000", False),
        ({"0": 0.4, "100": 100.4}, "100.4", True),
        ({"8%": 0.075, "19%": 0.19}, "26.5", False),
    ],
)
def test_an_ods_column_sums_to_what_it_stores_in_any_locale(mirror, store, cells, total, is_rounded):
    rows = [("amount", ""), *cells.items()]
    rows = "".join(f'<table-row><table-cell value="{it}"><p>{text}</p></table-cell></table-row>' for text, it in rows)
    store.put("sums", open_document(f'<spreadsheet><table name="S">{rows}</table></spreadsheet>'), format="ods")
    mirror.sync()
    text = mirror.call("ann", "table", path="docs/sums", sql="SELECT sum(amount) FROM t").text
    assert f"| {total} |" in text and ("is rounded" in text) == is_rounded
