"""Small files of numbers: tables, matrices, `key = value` settings and NumPy arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError
from planewise.core.files import MAX_JSON_BYTES, read_text, reading

_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf|infinity|nan)", re.I | re.A)
_WORD = r'[^\s;=:\[\]"]+'  # which may hold commas
_CELLS = {  # by whether a comma is a decimal mark; the last choice is an empty cell
    True: re.compile(rf'"([^"]*)"|({_WORD})|(?:^|(?<=;))(?= *;)'),
    False: re.compile(r'"([^"]*)"|([^\s,;=:\[\]"]+)|(?:^|(?<=[,;]))(?= *[,;])'),
}
Cell = float | str


@dataclass(frozen=True)
class Table:
    """Lines of numbers, after any titles and headers."""

    path: Path
    headers: list[list[str]]  # the lines of words before them, which may be comments
    lines: dict[int, list[Cell]]  # by their numbers in the file

    def rows(self) -> list[list[float]]:
        """Each line's numbers, whatever the headers say."""
        rows = [
            [self._number(cell, line) for cell in cells if cell != ""]
            for line, cells in self.lines.items()
        ]
        return _without_counters(len(self.headers[-1]) if self.headers else 0, rows)

    def numbers(self) -> list[float]:
        return [number for row in self.rows() for number in row]

    def columns(self, names: Sequence[str], optional: Sequence[str] = ()) -> list[list[float]]:
        """The rows in this order of columns, if a header has all the `names`, and else as they are.

        A row that ends early is short.
        """
        plain = ([_column(name) for name in header] for header in self.headers)
        header = next((header for header in plain if set(names) <= set(header)), None)
        if header is None:
            return self.rows()
        wanted = [*names, *optional] if set(optional) <= set(header) else names
        places = [header.index(name) for name in wanted]
        return [
            [self._number(cells[place], line) for place in places if place < len(cells)]
            for line, cells in self.lines.items()
        ]

    def _number(self, cell: Cell, line: int) -> float:
        if isinstance(cell, str):
            raise PlanewiseError(f"{self.path}: {cell[:20]!r} in line {line} is no number; mend it")
        return cell


def read_lines(path: Path, most_bytes: int = MAX_JSON_BYTES) -> list[str]:
    return read_text(path, "text file", most_bytes).splitlines()


def plain_name(name: object) -> str:
    """A key or a column's name, without its case and punctuation."""
    return re.sub(r"[^a-z0-9]", "", str(name).lower())


def split_cells(lines: Sequence[str]) -> list[list[Cell]]:
    """Each line's numbers and words. Spaces, commas, semicolons and brackets part them, and a #
    starts a comment. Commas are decimal marks if that is all they ever are."""
    texts = [line.partition("#")[0].rstrip(" \t,;") for line in lines]
    pattern = _CELLS[_has_decimal_commas(texts)]
    rows = ([_cell(quoted or bare) for quoted, bare in pattern.findall(text)] for text in texts)
    return [row if any(cell != "" for cell in row) else [] for row in rows]


def _cell(text: str) -> Cell:
    text = text.strip()
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def _has_decimal_commas(texts: Sequence[str]) -> bool:
    found = False
    for text in (text for text in texts if "," in text and re.search(r"\d,|,[-\d]", text)):
        words = re.findall(_WORD, re.sub(r'"[^"]*"', " 0 ", text))
        parts = [word for word in words if "," in word]
        if len(words) == 1 or not all(re.fullmatch(r"[-+]?\d+,\d+([eE].*)?", p) for p in parts):
            return False
        found = found or bool(parts)
    return found


def parse_table(lines: Sequence[str], path: Path) -> Table:
    headers = []
    rows: dict[int, list[Cell]] = {}
    for number, (line, cells) in enumerate(zip(lines, split_cells(lines), strict=True), start=1):
        numbers = sum(isinstance(cell, float) for cell in cells)
        if cells and (rows or 2 * numbers > len(cells) - cells.count("")):
            rows[number] = cells
        elif not rows and (names := _column_names(line)):
            headers.append(names)
    return Table(path, headers, rows)


def _column(name: str) -> str:
    """Trajectories spell their columns in many ways, such as `tx`, `pos_x` and `p_RS_R_x`."""
    name = plain_name(name)
    if axis := re.fullmatch(r"(?:(q)|t|p).*([xyzw])", name):
        return (axis[1] or "") + axis[2]
    return "timestamp" if re.fullmatch(r"ts?|time.*|stamp|sec.*", name) else name


def _column_names(line: str) -> list[str]:
    text = re.sub(r'[\[(][^\[(\])]*[\])]|#[\s,;]*|"', "", line).rstrip(
        " \t,;"
    )  # without their units
    return re.split(r"[,;]", text) if re.search(r"[,;]", text) else text.split()


def _without_counters(named: int, rows: list[list[float]]) -> list[list[float]]:
    """pandas numbers the columns, unless they are `named`, and the rows unless told not to."""
    width = named
    if len(rows) > 3 and len(rows[0]) > 2 and rows[0] == list(range(len(rows[0]))):
        width = len(rows[0])
        rows = rows[1:]
    is_counted = all(len(row) == width + 1 and row[0] == index for index, row in enumerate(rows))
    return [row[1:] for row in rows] if width > 2 and is_counted else rows


def parse_settings(lines: Sequence[str]) -> list[tuple[str, Any]]:
    """Each name with the number, the numbers or the word that follows it."""
    found: list[tuple[str, list[Cell]]] = []
    for line, cells in zip(lines, split_cells(lines), strict=True):
        pair = re.fullmatch(r"([^:=,;\t#]+)[:=,;\t]\s*([^\s#][^#]*)", line.replace('"', ""))
        if pair and all(isinstance(cell, str) for cell in cells):
            found.append((pair[1].strip(), [pair[2].strip(" ,;\t")]))
            continue
        filled = (cell for cell in cells if cell != "")
        for is_word, run in groupby(filled, lambda cell: isinstance(cell, str)):
            if is_word:
                found.append((" ".join(map(str, run)), []))
            elif found:
                found[-1][1].extend(run)
    return [(name, values[0] if len(values) == 1 else values) for name, values in found if values]


def read_settings(path: Path, keys: Sequence[str]) -> list[float]:
    settings = dict(parse_settings(read_lines(path)))
    for key in keys:
        if not isinstance(settings.get(key), float):
            raise PlanewiseError(f"{path}: expected a line '{key} = NUMBER'; add it")
    return [settings[key] for key in keys]


def read_numbers(path: Path) -> list[float]:
    return parse_table(read_lines(path), path).numbers()


def map_array(path: Path) -> np.ndarray:
    """A .npy file of numbers, of which only the header is read yet. Pickles are refused."""
    with reading(path, "NumPy array of numbers", SyntaxError, TokenError, TypeError):
        mapped = np.lib.format.open_memmap(path, mode="r")
    if mapped.dtype.kind not in "fiu" or mapped.size == 0:
        raise PlanewiseError(f"{path}: holds {mapped.dtype} of shape {mapped.shape}; save numbers")
    return mapped
