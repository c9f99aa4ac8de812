"""Reads workbooks with calamine, and writes them with XlsxWriter."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

from gensim_lexicon.io.atomic import open_atomic_writer
from gensim_lexicon.io.files import FilePath, open_local, read_head
from gensim_lexicon.utils.validation import import_extra

type CellRange = tuple[tuple[int, int], tuple[int, int]]  # the (row, column) of its first and last cells

ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNCOMPRESSED_BYTES = 1 << 30
MAX_CELLS = 25_000_000  # of a worksheet's bounding rectangle, which calamine allocates
MAX_ROWS, MAX_CELL_LENGTH = 1_048_576, 32_767  # Excel's limits
# A formula that no spreadsheet has calculated. One whose result is an empty string has the type "str".
UNCALCULATED_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


@dataclass(frozen=True)
class ErrorCell:
    text: str

    def __str__(self) -> str:
        return self.text


def is_workbook(path: FilePath) -> bool:
    """Check the file signature. A pipe cannot be read twice, so it is assumed to be text."""
    return Path(path).expanduser().is_file() and read_head(path, 4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def format_cell_address(row_number: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row_number}"


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def read_worksheets(path: FilePath, name: str | None) -> list[tuple[str, list[list[Any]]]]:
    """Return the title and the rows, starting at cell A1, of the worksheet `name` or of each visible one."""
    calamine = import_extra("python_calamine", "excel")
    with open_local(path, "rb") as file:
        data = io.BytesIO(file.read(MAX_UNCOMPRESSED_BYTES))
    try:
        archive = zipfile.ZipFile(data) if zipfile.is_zipfile(data) else None
        formulas = dict(_scan_archive(archive, name)) if archive else {}
        merges = _find_ods_merges(archive) if archive else {}
        data.seek(0)
        workbook = calamine.load_workbook(data)
        if name is not None and name not in workbook.sheet_names:
            raise ValueError(f"it has no sheet {name!r}; expected one of {workbook.sheet_names}")
        visible = calamine.SheetVisibleEnum.Visible
        titles = (
            [name] if name else [each.name for each in workbook.sheets_metadata if each.visible == visible]
        )
        return [
            (title, _read_rows(calamine, workbook, title, formulas.get(title, []), merges.get(title, [])))
            for title in titles
        ]
    except Exception as error:  # a corrupt archive can raise anything
        raise ValueError(f"{path} cannot be read as a workbook: {error}") from error


def _scan_archive(archive: zipfile.ZipFile, name: str | None) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    """Check the size limits, and yield each sheet's uncalculated formulas, which calamine omits."""
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
        raise ValueError(f"it exceeds the limit of {MAX_UNCOMPRESSED_BYTES:,} uncompressed bytes")
    if "xl/workbook.xml" not in archive.namelist():
        return
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {each.get("Id"): PurePosixPath("/xl", each.get("Target", "")) for each in relationships}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        if name not in (None, title := sheet.attrib["name"]):
            continue
        key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
        xml = archive.read(str(targets[key])[1:])
        # A cell that has only a style is a self-closing element, and does not extend the rectangle.
        letters = set(re.findall(rb'<c r="([A-Z]{1,3})[^>]*+(?<!/)>', xml))
        last_cell = re.match(rb'<c r="[A-Z]+(\d+)', xml[xml.rfind(b'<c r="', 0, xml.rfind(b"</c>")) :][:32])
        if last_cell and int(last_cell[1]) * max(map(_parse_column_letters, letters), default=0) > MAX_CELLS:
            raise ValueError(f"the sheet {title!r} exceeds the limit of {MAX_CELLS:,} cells")
        matches = UNCALCULATED_FORMULA.findall(xml) if b"<f" in xml else []
        yield title, [(int(number) - 1, _parse_column_letters(column)) for column, number in matches]


def _find_ods_merges(archive: zipfile.ZipFile) -> dict[str, list[CellRange]]:
    """Return the cells that span several rows in each sheet of an .ods file, which calamine omits."""
    if "content.xml" not in archive.namelist() or b"rows-spanned" not in (xml := archive.read("content.xml")):
        return {}
    merges: dict[str, list[CellRange]] = {}
    for sheet in ElementTree.fromstring(xml).iter(f"{ODS_TABLE}table"):
        top, ranges = 0, merges.setdefault(sheet.attrib[f"{ODS_TABLE}name"], [])
        for row in sheet.iter(f"{ODS_TABLE}table-row"):
            left = 0
            for cell in row:
                if (row_count := int(cell.get(f"{ODS_TABLE}number-rows-spanned", 1))) > 1:
                    ranges.append(((top, left), (top + row_count - 1, left)))
                left += int(cell.get(f"{ODS_TABLE}number-columns-repeated", 1))
            top += int(row.get(f"{ODS_TABLE}number-rows-repeated", 1))
    return merges


def _read_rows(
    calamine: Any, workbook: Any, title: str, formulas: list[tuple[int, int]], ods_merges: list[CellRange]
) -> list[list[Any]]:
    try:
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # in .ods
        sheet, merged_ranges = workbook.get_sheet_by_name(title, load_merged_cells=False), ods_merges

    def convert_value(value: Any) -> Any:
        if type(value) is float:
            return int(value) if value.is_integer() and abs(value) < 2**53 else value
        if type(value) is calamine.CellError:
            return value.value if value.value == "#N/A" else ErrorCell(value.value)
        return value.replace("\r\n", "\n") if type(value) is str else value

    rows = [
        list(map(convert_value, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for row, column in formulas:
        rows += ([] for _ in range(min(row + 1, MAX_ROWS) - len(rows)))
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = ErrorCell(
            "a formula without a value; open the workbook in a spreadsheet and save it"
        )
    for (top, left), (bottom, _) in merged_ranges:  # a cell that spans several rows belongs to each
        for cells in rows[top + 1 : bottom + 1]:
            cells[left : left + 1] = rows[top][left : left + 1]
    return rows


def write_workbook(path: FilePath, rows: Iterable[Sequence[Any]]) -> None:
    """Write numbers, Booleans and dates as typed cells, and anything else as text, never as a formula."""
    data = io.BytesIO()  # zipfile seeks backward, which a compressed stream does not support
    options = {"in_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    workbook = import_extra("xlsxwriter", "excel").Workbook(data, options)
    sheet = workbook.add_worksheet()
    formats = {kind: workbook.add_format({"num_format": code}) for kind, code in DATE_FORMATS.items()}
    for row_index, row in enumerate(rows):
        for column, value in enumerate(row):
            if value is None or value == "":
                continue
            if date_type := next((kind for kind in formats if isinstance(value, kind)), None):
                status = sheet.write_datetime(row_index, column, value, formats[date_type])
                sheet.set_column(column, column, len(DATE_FORMATS[date_type]) + 1)  # or it displays as ####
            elif isinstance(value, Real):
                status = sheet.write(row_index, column, value)
            else:
                status = sheet.write_string(row_index, column, str(value))
            if status:
                raise ValueError(
                    f"a workbook cannot hold row {row_index + 1:,}: Excel allows {MAX_ROWS:,} rows and "
                    f"{MAX_CELL_LENGTH:,} characters per cell. Write CSV instead of {path}"
                )
    workbook.close()
    with open_atomic_writer(path, "wb") as file:
        file.write(data.getbuffer())
