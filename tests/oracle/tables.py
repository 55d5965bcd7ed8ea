"""Writes the two questions of tests/tests/formats.rs as Arrow and a spreadsheet library save them."""

import datetime
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet

FOLDER = Path(__file__).parent.parent / "fixtures" / "tables"
QUESTIONS = ["When did it open?", 'Who built the "café", then?']
PASSAGES = [["It opened in 1931."], ["Zoë; she did.", "Two\nlines."]]


def write_parquet() -> None:
    table = pyarrow.table(
        {
            "question": QUESTIONS,
            "answers": [{"text": ["1931"]}, {"text": ["Zoë", "Zoë Martin"]}],
            "contexts": PASSAGES,
            "added": [datetime.date(2031, 5, 4), None],
        }
    )
    for compression in ["snappy", "zstd"]:
        pyarrow.parquet.write_table(table, FOLDER / f"{compression}.parquet", compression=compression)


def write_workbook() -> None:
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read the next sheet."])
    sheet = workbook.create_sheet("Set")
    for row in [
        ["Our questions"],
        [],
        [None, "Question", "Answer", "Answer", "Context 1", "Context 2", "Added"],
        [None, QUESTIONS[0], 1931.0, None, *PASSAGES[0], None, datetime.date(2031, 5, 4)],
        [],
        [None, QUESTIONS[1], "Zoë", "Zoë Martin", *PASSAGES[1]],
    ]:
        sheet.append(row)
    workbook.save(FOLDER / "one-table.xlsx")
    workbook.copy_worksheet(sheet).title = "Old set"
    workbook.save(FOLDER / "two-tables.xlsx")


def write_formats() -> None:
    workbook, day = openpyxl.Workbook(), datetime.date(2031, 5, 4)
    workbook.active.append(["Question", "Answer"])
    for value, code in [
        (day, "yyyy-mm-dd"),
        (day, "d mmmm yyyy"),
        (day, "mm-dd-yy"),
        (0.5, "0%"),
        (12500, '"$"#,##0.00'),
        (0.1 + 0.2, "General"),
        (datetime.time(9, 30), "h:mm"),
        (7, "000"),
    ]:
        workbook.active.append([f"As {code}?", value])
        workbook.active.cell(workbook.active.max_row, 2).number_format = code
    workbook.save(FOLDER / "displayed.xlsx")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    write_parquet()
    write_workbook()
    write_formats()
