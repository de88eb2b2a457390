"""The options that say how to read a table, where the file alone does not settle it."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field


class ReadOptions(BaseModel, defer_build=True):
    query: str | None = Field(
        None,
        description="With a SQLAlchemy URL as DATA, the SELECT statement that gives the table.",
    )
    sheet: str | None = Field(
        None,
        description="Workbook sheet, or file in a zip, to read. Default: the one that has "
        "the named columns.",
    )
    encoding: str | None = Field(
        None,
        description="Text encoding, such as cp1251. Default: UTF-8, UTF-16 with a byte-order mark "
        "or Windows-1252, as fits.",
    )
    separator: Literal["comma", "semicolon", "tab", "pipe"] | None = Field(
        None,
        description="What separates cells: comma, semicolon, tab or pipe. Default: the one that "
        "splits the rows evenly.",
    )
    header_row: int | None = Field(
        None,
        ge=1,
        description="Row of the column names, from 1. Default: found in the first 100 rows.",
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None,
        description="How to read 01/02/2024: day-first or month-first. Default: as the file's "
        "other dates show.",
    )
    decimal_mark: Literal["point", "comma"] | None = Field(
        None,
        description="The decimal mark in 1,234 and 1.234: point or comma. Default: as the file's "
        "other numbers show.",
    )
    missing_values: list[str] = Field(
        [],
        description="More words or numbers that mean no value, such as refused. COLUMN=VALUE "
        "holds in one column, and COLUMN=* for all of its cells that cannot be read.",
    )
    missing_codes: Literal["drop", "keep"] | None = Field(
        None,
        description="Whether to drop or keep codes such as -99 and 999 that lie far from a "
        "column's other numbers. Default: drop those on rating scales, and ask about others.",
    )
    ignore_units: list[str] = Field(
        [],
        description="Take the numbers in these columns without their percent or currency signs, "
        "so that 5% and 5 are both 5.",
    )
    partial_dates: list[str] = Field(
        [],
        description="In these columns of dates, read a year or a month that stands alone as its "
        "middle: 1957 as July 2, and 1957-03 as March 15.",
    )
    categorical: list[str] = Field(
        [],
        description="Read these columns as labels, even if they hold "
        "numbers, dates, a scale or ticked options.",
    )
    multi_select: list[str] = Field(
        [],
        description="Make a yes/no column of each option in these columns. Default: those whose "
        "cells list options, as in Pay;Hours.",
    )
    total_rows: Literal["drop", "keep"] | None = Field(
        None,
        description="Whether to drop or keep rows labelled Total. Default: drop those that are "
        "sums.",
    )
    per_file: list[str] = Field(
        [],
        description="FILE:OPTION=VALUE, for one file of a folder or one join, as in "
        "ratings.xlsx:sheet=2024 or old.csv:use=no. FILE may be a glob.",
    )
    today: date | None = Field(
        None,
        description="The day that counts as today, for two-digit years and dates in the future. "
        "Default: the day of submission.",
    )
