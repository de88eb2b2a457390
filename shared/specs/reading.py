"""The options that say how to read a table, where the file alone does not settle it."""

from pydantic import BaseModel, Field


class ReadOptions(BaseModel, defer_build=True):
    sheet: str | None = Field(
        None, description="Workbook sheet to read. Default: the one that has the named columns."
    )
    encoding: str | None = Field(
        None, description="Text encoding. Default: UTF-8, UTF-16 or Windows-1252, as fits."
    )
