"""Reads pandas, polars and Arrow tables and columns, without importing those libraries."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

FRAME_NAME = "the table"  # stands for the path in messages


class Frame(Protocol):
    """A pandas, polars or Arrow table or column."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def is_frame(value: object) -> bool:
    return _has_arrow_interface(value) and len(getattr(value, "shape", ())) == 2


def is_column(value: object) -> bool:
    return _has_arrow_interface(value) and hasattr(value, "__len__") and not is_frame(value)


def _has_arrow_interface(value: object) -> bool:
    return hasattr(type(value), "__arrow_c_stream__") or hasattr(type(value), "__arrow_c_array__")


def get_frame_columns(frame: Any) -> list[tuple[Any, Any]]:
    """Return the name and the data of each column. A named pandas index counts as columns."""
    if is_column(frame):
        return [(getattr(frame, "name", None) or 0, frame)]
    if hasattr(frame, "iloc"):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        return list((frame.reset_index(levels) if levels else frame).items())
    names = frame.column_names if hasattr(frame, "num_columns") else frame.columns
    return [(name, frame[name]) for name in names]


def list_column(column: Any, name: str = "texts") -> list[Any]:
    """Return the values of a column, an array or a one-column table, with None for a missing value."""
    if is_frame(column):
        if column.shape[1] != 1:
            names = [key for key, _ in get_frame_columns(column)]
            raise TypeError(f"{name} must be one column, not a table with the columns {names}")
        column = get_frame_columns(column)[-1][1]
    if isinstance(column, np.ndarray):
        values = (column[:, 0] if column.shape[1:] == (1,) else column).tolist()
    elif hasattr(column, "notna"):  # pandas, whose missing values depend on the dtype
        return list(column.astype(object).where(column.notna(), None))
    elif hasattr(column, "to_pylist"):
        values = column.to_pylist(maps_as_pydicts="lossy")
    else:
        values = column.to_list()
    return [None if type(value) is float and value != value else value for value in values]


def list_frame_rows(frame: Any) -> tuple[list[str], list[Sequence[Any]]]:
    """Return the column names and the rows. pandas's default names, 0, 1 and so on, give no names."""
    columns = get_frame_columns(frame)
    names = [] if all(isinstance(name, int) for name, _ in columns) else [str(name) for name, _ in columns]
    return names, list(zip(*(list_column(column) for _, column in columns), strict=True))
