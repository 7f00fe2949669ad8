"""Writes the files beside it. It needs pandas, pyarrow, XlsxWriter, openpyxl and xlwt."""

import csv
import os
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
import xlwt

os.chdir(Path(__file__).parent)


def column(values: list[object], kind: pa.DataType = None) -> pa.Array:
    """Twelve rows that go round the values."""
    return pa.array([values[row % len(values)] for row in range(12)], kind)


days: list[object] = [date(2024, 2, 29), date(1969, 12, 31), None]
instants: list[object] = [datetime(2024, 2, 29), datetime(1969, 12, 31, 23, 59, 58), None]
types = pa.table(
    {
        "f64": column([0.1, None, float("nan"), -2.375, 1e300]),
        "f32": column([0.1, 2.7, None], pa.float32()),
        "f16": column([np.float16(0.1), None, np.float16(3)], pa.float16()),
        "i8": column([-128, 7, None], pa.int8()),
        "u32": column([2**32 - 1, 1], pa.uint32()),
        "u64": column([2**64 - 1, 2**64 - 2, 3], pa.uint64()),
        "cents": column([Decimal("-0.07"), Decimal("1234.56"), None], pa.decimal128(9, 2)),
        "exact": column([Decimal("-0.12345678901234567890123"), Decimal(5)], pa.decimal128(38, 23)),
        "flag": column([True, False, None]),
        "day": column(days),
        "instant": column(instants, pa.timestamp("ns")),
        "clock": column([time(7, 5), time(23, 59, 59)]),
        "colour": column(["red", " Red", "grün", "", None, "NA"]).dictionary_encode(),
        "zip": column(["01234", "98765"]),
        "share": column(["5%", "12.5%", None]),
        "nothing": column([None]),
        "y": column([2**60, 2**60 + 1]),
    }
)
with open("types.csv", "w", newline="", encoding="utf-8") as file:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerows([types.column_names, *(row.values() for row in types.to_pylist())])
slim = {"write_statistics": False, "store_schema": False}
pq.write_table(types, "snappy.parquet", row_group_size=7, **slim)
pq.write_table(
    types, "zstd.parquet", compression="zstd", data_page_version="2.0", use_dictionary=False, **slim
)
old = {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True}
pq.write_table(types, "gzip.parquet", compression="gzip", **old, **slim)
plain = {"x": [1.5, 2.0, 4.0], "y": [1, 2, 4]}
pq.write_table(pa.table(plain), "brotli.parquet", compression="brotli", **slim)
nested = {"tags": [[1], [], [2, 3]], "place": [{"a": 1, "b": 2}] * 3, **plain}
pq.write_table(pa.table(nested), "nested.parquet", compression="none", **slim)
indexed = pd.DataFrame({"id": [7, 8, 9], **plain}, index=[5, 3, 4]).set_index("id", append=True)
indexed.to_parquet("indexed.parquet", write_statistics=False)
pq.write_table(pa.table({"x": np.zeros(200_000), "y": np.ones(200_000)}), "long.parquet", **slim)

sales: list[list[object]] = [
    ["size", "sold on", "new", "note", "price"],
    [1.234, date(2024, 2, 29), True, 'a "b", c', 10],
    [2.5, date(2024, 3, 1), False, "two\nlines", 20],
    [None, date(2024, 2, 29), True, "two\nlines", 45],
    [4, date(2024, 3, 1), False, 'a "b", c', 25],
]
with xlsxwriter.Workbook("sales.xlsx", {"default_date_format": "d.m.yy"}) as workbook:
    workbook.add_worksheet("Empty")
    workbook.add_worksheet("Cover").write_column(0, 0, ["Sales", "See the next sheet", "Draft"])
    hidden = workbook.add_worksheet("Lists")
    hidden.write(0, 0, "not the data")
    hidden.hide()
    sheet = workbook.add_worksheet("Φύλλο 1")
    sheet.write("C2", "Sales of the year")
    for index, row in enumerate(sales):
        sheet.write_row(3 + index, 2, row)
    sheet.write_formula("G5", "=2*5", None, 10)
    sheet.write_formula("C7", "=NA()", None, "#N/A")
    sheet.write("F9", "Total")
    sheet.write_formula("G9", "=SUM(G5:G8)", None, 100)
    sheet.write_blank("Z40", None, workbook.add_format({"bold": True}))
    sheet = workbook.add_worksheet("Errors")
    sheet.write_column(0, 0, ["x", "two\nlines", "b", "b", "b"])
    sheet.write_column(0, 1, ["y", 1, 2, 3, 4])
    sheet.write_formula("B4", "=1/0", None, "#DIV/0!")
    workbook.add_worksheet("Long").write_column(0, 0, ["x" * 30_000 + str(row) for row in range(10)])

workbook = xlwt.Workbook()
sheet, as_date = workbook.add_sheet("Sales"), xlwt.easyxf(num_format_str="d.m.yy")
for index, row in enumerate(sales):
    for at, value in enumerate(row):
        sheet.write(index, at, value, *[as_date] * isinstance(value, date))
workbook.save("sales.xls")

workbook = openpyxl.Workbook()
for cells in [["x", "y"], [1, 2], [2, "=A3*2"]]:
    workbook.active.append(cells)
workbook.save("uncomputed.xlsx")
