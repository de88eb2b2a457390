"""A DataFrame as a job's input."""

from pathlib import Path

import pandas as pd

from ..shared.errors import UserError


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """Save as Parquet. A named index becomes columns, and mixed columns go as text to be read."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"data must be a pandas DataFrame or a path, not {type(frame).__name__}")
    named_levels = [name for name in frame.index.names if name not in (None, *frame.columns)]
    frame = (frame.reset_index(named_levels) if named_levels else frame).rename(columns=str)
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise UserError(f"the DataFrame has two columns called {repeated[0]!r}")
    as_text = {name: "string" for name, column in frame.items() if _needs_text(column)}
    try:
        frame.astype(as_text).to_parquet(path, index=False, compression=None)
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        raise UserError(f"Parquet cannot hold the DataFrame: {error.args[-1]}") from None


def _needs_text(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _needs_text(pd.Series(column.cat.categories))
    return pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer", "period", "interval")
