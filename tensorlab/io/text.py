"""Read numbers from text: a table with any common separator, or a printed list."""

import contextlib
import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Error
from ..layout.dtypes import Array
from .dump import Dump, check_size

MAX_TEXT_BYTES = 512 << 20
MAX_HEADER_LINE_COUNT = 20
NUMBER = re.compile(r"(?i)[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)")
MISSING_VALUE = re.compile(r"(?i)#?n/?a\b|null\b|none\b|#[a-z/0]+[!?]")  # As spreadsheets write.
COMMENT_PREFIXES = ("#", "//", "```")
# Literal text that is cheap to search for, and the pattern and replacement that it calls for.
SPELLINGS = (
    ("\N{MINUS SIGN}", "\N{MINUS SIGN}", "-"),
    ("\N{NO-BREAK SPACE}", "\N{NO-BREAK SPACE}", " "),
    ("nan(", r"nan\(\w*\)", "nan"),  # The Microsoft C library's -nan(ind).
    ("np.", r"np\.(?:float|u?int)\d+\(([^()\[]*)\)", r"\1"),  # A list of NumPy scalars.
    ("f,", r"(?<=[\d.])f\b", ""),  # A C initializer.
    ("True", r"\b(np\.True_|True)\b", "1"),
    ("False", r"\b(np\.False_|False)\b", "0"),
)


@dataclass(frozen=True)
class Line:
    number: int
    text: str


def is_numeric_text(head: bytes) -> bool:
    """Whether many of the words at the start of a file are numbers."""
    words = re.findall(r"[^\s,;|\"\[\](){}\ufeff]+", head.decode(errors="replace"))
    numbers = [word for word in words if len(word) < 40 and NUMBER.fullmatch(word.rstrip("f"))]
    return len(numbers) >= max(2, len(words) / 4)


def read_text(path: Path) -> Dump:
    check_size(path.stat().st_size, MAX_TEXT_BYTES, "text")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for marker, pattern, replacement in SPELLINGS:
        if marker in text:
            text = re.sub(pattern, replacement, text)
    texts = text.split("\n")
    if NUMBER.fullmatch(texts[0].strip()):  # One number a line: too many to examine one by one.
        with contextlib.suppress(ValueError):
            return Dump(_parse_numbers(texts, None).ravel(), "table")
    lines = [
        Line(number, line)
        for number, line in enumerate(texts, 1)
        if line.strip(' \t,;|"') and not _is_comment(line.lstrip())
    ]
    if not lines:
        raise Error("It holds no numbers.")
    if re.search(r"[\[\]{}]", lines[-1].text) or lines[0].text.lstrip().startswith("[["):
        return _read_list(lines)
    return _read_table(lines)


def _is_comment(text: str) -> bool:
    return text.startswith(COMMENT_PREFIXES) and not MISSING_VALUE.match(text)


def _read_list(lines: list[Line]) -> Dump:
    """Read what Python, NumPy, PyTorch or C print, with the shape that its brackets give."""
    text = "\n".join(line.text for line in lines)
    if "..." in text:
        raise Error(
            'The list was printed with "..." in place of most values. Save it with np.save, or '
            "print it after np.set_printoptions(threshold=sys.maxsize)."
        )
    if re.search(r"=\s*\{", text) or "[" not in text:
        text = text[text.find("{") :].translate(str.maketrans("{}", "[]"))
    if text.count("[") != text.count("]"):
        raise Error(
            f"The list is cut short: it has {text.count('[')} '[' and {text.count(']')} ']'."
        )
    # Drop a label or a call around the list, and a title that has brackets of its own.
    text = re.sub(r"(?i)\A.{0,200}(shape|size|dims)\W*\[[\d, ]*\].*\n", "", text)
    text = text[text.find("[") : text.rfind("]") + 1]
    rows: list[str] = []

    def extract_row(match: re.Match[str]) -> str:
        rows.append(" ".join(match[1].replace(",", " ").split()))
        return " 0 "

    skeleton = re.sub(r"\[([^\[\]]*)\]", extract_row, text)
    tokens = re.findall(r"[\[\]]|[^\s,\[\]]+", skeleton)
    try:
        nesting = json.loads(f"[{','.join(tokens)}]".replace("[,", "[").replace(",]", "]"))
        outer_shape = np.shape(nesting[0] if len(nesting) == 1 else nesting)
    except (ValueError, RecursionError) as error:
        raise Error("The brackets do not form one rectangular list of numbers.") from error
    if np.prod(outer_shape) != len(rows) or not all(rows):
        raise Error("The brackets do not form one rectangular list of numbers.")
    values = _parse_rows([Line(number, row) for number, row in enumerate(rows, 1)], None, "row")
    return Dump(values.reshape(*outer_shape, -1), "list")


def _read_table(lines: list[Line]) -> Dump:
    """Read rows of numbers. One row, one column or a wrapped sequence gives a flat array."""
    delimiter = _find_delimiter(lines)
    header_count = _count_header_lines(lines, delimiter)
    header, rows = lines[:header_count], lines[header_count:]
    notes = [f"Skipped the header {line.text[:60]!r} in line {line.number}." for line in header]
    rows = [Line(row.number, row.text.rstrip(f" \t{delimiter or ''}")) for row in rows]
    rows = _replace_decimal_commas(rows, delimiter)
    if len(rows) > 2 and len(_split(rows[-1], delimiter)) < len(_split(rows[0], delimiter)):
        parts = _parse_rows(rows[:-1], delimiter), _parse_rows(rows[-1:], delimiter)
        notes.append(f"Line {rows[-1].number} is shorter than the others, so the array is flat.")
        return Dump(np.concatenate(parts, axis=None), "table", tuple(notes))
    values = _parse_rows(rows, delimiter)
    has_unnamed_column = header and _split(header[-1], delimiter)[0] == ""
    if has_unnamed_column and np.array_equal(values[:, 0], np.arange(len(values))):
        values = values[:, 1:]
        notes.append("Skipped the first column, which numbers the rows.")
    return Dump(values.ravel() if 1 in values.shape else values, "table", tuple(notes))


def _find_delimiter(lines: list[Line]) -> str | None:
    """Return the delimiter of the last lines, which no header affects. None means white space."""
    for line in reversed(lines[-2:]):
        text = re.sub(r'"[^"]*"', "0", line.text).strip()
        for delimiter in ";|":
            if delimiter in text:
                return delimiter
        if re.search(r"[^\s,]\s+[^\s,]", text):
            return "\t" if "\t" in text and " " not in text else None
        if "," in text:
            return ","
        if len(lines) > 1 and not NUMBER.fullmatch(lines[-2].text.strip().split(",")[0]):
            break
    return None


def _split(line: Line, delimiter: str | None) -> list[str]:
    if delimiter is None or '"' not in line.text:
        return [field.strip(' \t"') for field in line.text.split(delimiter)]
    return [field.strip() for field in next(csv.reader([line.text], delimiter=delimiter))]


def _count_header_lines(lines: list[Line], delimiter: str | None) -> int:
    column_count = len(_split(lines[-1], delimiter))
    for index, line in enumerate(lines[:MAX_HEADER_LINE_COUNT]):
        fields = [field for field in _split(line, delimiter) if field]
        is_word = [not (NUMBER.fullmatch(each) or MISSING_VALUE.match(each)) for each in fields]
        is_title = len(fields) != column_count and is_word[0]
        is_header = sum(is_word) > len(fields) / 2 or _is_pandas_header(lines[index:], delimiter)
        if not (is_title or is_header):
            return index
    word = next((each for each in _split(lines[-1], delimiter) if not NUMBER.fullmatch(each)), None)
    if word is None:
        raise Error(f"None of its first {MAX_HEADER_LINE_COUNT} lines is a row of numbers.")
    raise Error(f"In line {lines[-1].number}, {word[:40]!r} is not a number.")


def _is_pandas_header(lines: list[Line], delimiter: str | None) -> bool:
    """Whether the first line is the header that pandas writes: 0, 1, 2 and so on."""
    fields = _split(lines[0], delimiter)
    names = fields[1:] if fields[0] == "" else fields
    if len(lines) < 2 or names != [str(column) for column in range(len(names))]:
        return False
    values = (field for line in lines[1:50] for field in _split(line, delimiter))
    return fields[0] == "" or (len(names) > 2 and all("." in value for value in values))


def _replace_decimal_commas(rows: list[Line], delimiter: str | None) -> list[Line]:
    if delimiter == "," and not any('"' in row.text for row in rows):
        # In one column, 0,05 would pass for the two integers 0 and 5.
        if len(_split(rows[0], delimiter)) <= 2:
            for row in rows:
                if re.fullmatch(r"-?\d+,0\d+(e.*)?|-0,\d+", row.text.strip()):
                    raise Error(
                        f"In line {row.number}, {row.text!r} may be one number or two. "
                        "Write decimal points in place of decimal commas."
                    )
        return rows
    rows_with_commas = [row for row in rows if "," in row.text]
    fields = [field for row in rows_with_commas for field in _split(row, delimiter) if "," in field]
    if not fields:
        return rows
    may_be_thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", field) for field in fields)
    if may_be_thousands or any("." in row.text for row in rows):
        raise Error(
            f"The comma in {fields[0][:40]!r} is ambiguous. Write numbers with decimal points and "
            "no thousands separators, and use one separator between them."
        )
    return [
        Line(
            row.number, (delimiter or " ").join(f.replace(",", ".") for f in _split(row, delimiter))
        )
        for row in rows
    ]


def _parse_numbers(texts: list[str], delimiter: str | None) -> Array:
    """Return a 2D array: of integers if every number is written as one, and otherwise float64."""
    options: dict[str, Any] = {
        "comments": None,
        "delimiter": delimiter,
        "quotechar": '"',
        "ndmin": 2,
    }
    for dtype in np.int64, np.uint64:
        with contextlib.suppress(ValueError):
            return np.loadtxt(texts, dtype, **options)
    return np.loadtxt(texts, np.float64, **options)


def _parse_rows(rows: list[Line], delimiter: str | None, noun: str = "line") -> Array:
    """Return the numbers, or raise an error that gives the position of the first bad one."""
    try:
        return _parse_numbers([row.text for row in rows], delimiter)
    except ValueError as error:
        message = str(error)
    column_count = len(_split(rows[0], delimiter))
    for row in rows:
        fields = _split(row, delimiter)
        for column, field in enumerate(fields, 1):
            if not NUMBER.fullmatch(field):
                problem = f"{field[:40]!r} is not a number" if field else "a value is missing"
                raise Error(f"In {noun} {row.number}, column {column}, {problem}.")
        if len(fields) != column_count:
            raise Error(
                f"There are {len(fields)} values in {noun} {row.number}, "
                f"but {column_count} in {noun} {rows[0].number}."
            )
    raise Error(message)
