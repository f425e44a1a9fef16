"""A script that converts the workbook on standard input to JSON: the rows of each sheet.

calamine allocates up to 100 million cells, copies a shared string into every cell that uses it, and aborts
if an allocation fails. A small file can cause that, so this runs in a child process with resource limits.
"""

import io
import json
import sys

from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

if sys.platform == "linux":
    import resource

MAX_MEMORY_BYTES = 2_000_000_000
MAX_CELL_COUNT = 20_000_000
MAX_CPU_SECONDS = 60
INVALID_FILE = 3


def _limit_resources() -> None:
    if sys.platform == "linux":
        limits = {resource.RLIMIT_AS: MAX_MEMORY_BYTES, resource.RLIMIT_CPU: MAX_CPU_SECONDS}
        for kind, limit in (limits | {resource.RLIMIT_CORE: 0}).items():
            inherited = [value for value in resource.getrlimit(kind) if value != resource.RLIM_INFINITY]
            resource.setrlimit(kind, (min([limit, *inherited]),) * 2)


def _read_rows(workbook: CalamineWorkbook, name: str) -> list[list[object]]:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged_ranges = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.total_height * sheet.total_width > MAX_CELL_COUNT:
        raise MemoryError
    rows: list[list[object]] = sheet.to_python(skip_empty_area=False)  # type: ignore[assignment]
    for (top, left), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:  # a cell that spans rows belongs to each of them
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _read_sheets(content: bytes, sheet_name: str) -> dict[str, list[list[object]] | None]:
    """The sheet named `sheet_name` or, if that is empty, every visible one. Other sheets map to None."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets: dict[str, list[list[object]] | None] = {}
    for metadata in workbook.sheets_metadata:
        is_visible = metadata.visible == SheetVisibleEnum.Visible
        is_selected = metadata.name.casefold() == sheet_name.casefold() if sheet_name else is_visible
        sheets[metadata.name] = None
        if is_selected and metadata.typ == SheetTypeEnum.WorkSheet:
            sheets[metadata.name] = _read_rows(workbook, metadata.name)
    return sheets


def main() -> None:
    _limit_resources()
    try:
        sheets = _read_sheets(sys.stdin.buffer.read(), sys.argv[1])
    except MemoryError:
        raise
    except BaseException as error:  # a Rust panic is not an Exception
        sys.stdout.write(json.dumps(str(error)))
        sys.exit(INVALID_FILE)
    sys.stdout.buffer.write(json.dumps(sheets, default=str, ensure_ascii=False).encode())


if __name__ == "__main__":
    main()
