"""Writes workbooks, Avro and Arrow files with the libraries that people use, into the folder given."""

import bz2
import datetime
import decimal
import lzma
import sys
import uuid
import zipfile
from pathlib import Path

import fastavro
import openpyxl
import pyarrow
import pyarrow.feather
import pyarrow.orc
import xlsxwriter
from openpyxl.chart import BarChart, Reference
from openpyxl.utils.datetime import CALENDAR_MAC_1904

FOLDER = Path(sys.argv[1])
FOLDER.mkdir(parents=True)
PEOPLE = [["id", "name"], [1, "Ada"], [2, "Bo"]]
ID = uuid.UUID("6f1c2a9e-03b4-4d5a-9c11-7e2f5b8a0d34")
MOMENT = datetime.datetime(2024, 3, 25, 14, 11, 12, 250000)


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def write_workbooks():
    typed = [
        ["id", "code", "fee", "day", "at", "clock", "took", "paid"],
        [1, "007", 10.25, datetime.date(1900, 2, 28), MOMENT, MOMENT.time(), datetime.timedelta(hours=26), True],
        [2, " 1.10 ", 1e-7, datetime.date(9999, 12, 31), MOMENT.replace(microsecond=250100), None, None, False],
    ]
    book_of(Sheet1=typed).save(FOLDER / "typed.xlsx")
    book = book_of(Sheet1=[["id", "at"], [1, MOMENT]])
    book.epoch = CALENDAR_MAC_1904
    book.save(FOLDER / "mac.xlsx")

    book = book_of(people=PEOPLE, Empty=[], fees=[["id", "fee"], [1, 5], [2, 6]])
    book["fees"].sheet_state = "veryHidden"
    book["fees"].row_dimensions[3].hidden = True
    book["fees"].column_dimensions["B"].hidden = True
    book["Empty"]["C9"].number_format = "0.00"
    chart = BarChart()
    chart.add_data(Reference(book["fees"], 2, 1, 2, 3))
    book.create_chartsheet().add_chart(chart)
    book.save(FOLDER / "several.xlsx")

    book_of(Jan=PEOPLE, Feb=PEOPLE).save(FOLDER / "months.xlsx")
    book_of(Jan=PEOPLE).save(FOLDER / "january.xlsx")
    book_of(Sheet1=[["name"], ["Ada"], ["Bo", "left"], ["Cy"]]).save(FOLDER / "remark.xlsx")
    with zipfile.ZipFile(FOLDER / "january.xlsx") as packed, zipfile.ZipFile(FOLDER / "stored.xlsx", "w") as stored:
        for name in packed.namelist():
            stored.writestr(name, packed.read(name))

    # Gnumeric and several libraries do not mark a text that has spaces around it.
    book_of(Sheet1=[*PEOPLE[:2], [2, " Bo\t"]]).save(FOLDER / "marked.xlsx")
    with zipfile.ZipFile(FOLDER / "marked.xlsx") as marked, zipfile.ZipFile(FOLDER / "padded.xlsx", "w") as padded:
        for name in marked.namelist():
            padded.writestr(name, marked.read(name).replace(b' xml:space="preserve"', b""))

    indented = [[None, *row] for row in PEOPLE]
    book_of(Report=[["Staff"], [], *indented[:2], [], indented[2], [], [None, "Total", 2]]).save(FOLDER / "report.xlsx")
    book_of(Sheet1=[["name"], ["Ada"], [], ["Bo"]]).save(FOLDER / "one_column.xlsx")
    book_of(Sheet1=[*PEOPLE[:2], [2, "Bo", "check"]]).save(FOLDER / "stray.xlsx")
    book_of(Sheet1=[*PEOPLE[:2], [2, "#N/A"]]).save(FOLDER / "error.xlsx")
    book_of(Sheet1=[*PEOPLE[:2], [2, "=B2"]]).save(FOLDER / "formula.xlsx")
    for name, result in (("calculated", "Bo"), ("placeholder", 0)):
        with xlsxwriter.Workbook(FOLDER / f"{name}.xlsx") as other:
            sheet = other.add_worksheet()
            for number, row in enumerate(PEOPLE):
                sheet.write_row(number, 0, row)
            sheet.write_formula("B3", '="Bo"', None, result)


def write_avro():
    kinds = {
        "id": "long",
        "name": ["null", "string"],
        "fee": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2},
        "at": {"type": "long", "logicalType": "timestamp-micros"},
        "token": {"type": "string", "logicalType": "uuid"},
        "size": {"type": "enum", "name": "size", "symbols": ["S", "L"]},
        "tags": {"type": "array", "items": "string"},
        "either": ["null", "long", "string"],
    }
    schema = {"type": "record", "name": "t", "fields": [{"name": name, "type": kind} for name, kind in kinds.items()]}
    at = MOMENT.replace(tzinfo=datetime.UTC)
    rows = [
        [1, "", decimal.Decimal("-123456789012345678.91"), at, ID, "S", ["a"], 5],
        [2, None, decimal.Decimal("0.10"), at, ID, "L", [], "five"],
        [3, "Bo", decimal.Decimal("0.00"), at, ID, "L", [], None],
    ]
    for codec in ("null", "deflate", "snappy", "zstandard", "bzip2", "xz"):
        with open(FOLDER / f"{codec}.avro", "wb") as out:
            records = [dict(zip(kinds, row, strict=True)) for row in rows]
            fastavro.writer(out, schema, records, codec=codec, sync_interval=1)
    day = {"name": "day", "type": {"type": "int", "logicalType": "date"}}
    with open(FOLDER / "julian.avro", "wb") as out:
        by_spark = {"org.apache.spark.version": "2.4.8"}
        fastavro.writer(out, {**schema, "fields": [day]}, [{"day": datetime.date(1500, 1, 10)}], metadata=by_spark)


def write_arrow():
    columns = {
        "id": [1, 2, 3],
        "name": ["", None, "Bo"],
        "fee": [decimal.Decimal(fee) for fee in ("-123456789012345678.91", "0.10", "0.00")],
        "at": pyarrow.array([MOMENT] * 3, pyarrow.timestamp("ns", "UTC")),
        "token": pyarrow.array([ID.bytes] * 3, pyarrow.uuid()),
        "size": pyarrow.array(["S", "L", "L"]).dictionary_encode(),
        "tags": [["a"], [], []],
        "either": ["5", "five", None],
    }
    table = pyarrow.table(columns)
    for compression in ("uncompressed", "lz4", "zstd"):
        pyarrow.feather.write_feather(table, FOLDER / f"{compression}.arrow", compression=compression, chunksize=2)
    pyarrow.ipc.new_file(FOLDER / "empty.arrow", table.drop_columns("size").schema).close()
    with pyarrow.ipc.new_stream(FOLDER / "stream.arrows", table.schema) as stream:
        stream.write_table(table, max_chunksize=1)
    pyarrow.orc.write_table(table.select(["id"]), FOLDER / "t.orc")


write_workbooks()
write_avro()
write_arrow()
# Parallel compressors write several streams, one after another.
for ending, compress in (("bz2", bz2.compress), ("xz", lzma.compress)):
    (FOLDER / f"t.csv.{ending}").write_bytes(compress(b"id,name\n1,Ada\n") + compress(b"2,Bo\n"))
