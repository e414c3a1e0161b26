"""Numbers as spreadsheets show them: with decimal commas, grouped digits, currencies and percent signs.

Each function takes a cell, or the shape of many.
"""

import datetime
import re
from collections.abc import Collection

# What is known of a stored cell beyond its text.
DATE = "\x01"  # begins a date
FORMULA = "\x02"  # begins a formula that was never computed
POINT = "\x03"  # the decimal point of a stored number, which says nothing of the marks in typed ones

MISSING = ("", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "missing")  # as R, SQL, Python and Julia write
UNKNOWN = (
    *MISSING,
    "nan",
    "NaN",
    "NAN",
    "#N/A",
)  # for a column in which NaN is one more way to leave a cell empty
ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)")  # what a failed formula leaves
TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)
FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # digits and signs, and their usual forms
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}%?")  # as 1.250, which is a thousand and more to some

_GLYPHS = FULL_WIDTH | str.maketrans("−–’\xa0\u202f\u2009€£¥₹", "--'   $$$$")
_FRACTIONS = str.maketrans({"½": " 1/2", "¼": " 1/4", "¾": " 3/4", "⅓": " 1/3", "⅔": " 2/3"})
_REWRITES = [
    (re.compile(r"^ |(?<=\$) | (?=[%$])"), ""),
    (re.compile(r"^(\$-|-\$)$"), "0"),  # an accountant's zero
    (re.compile(r"(?<!\d)\$|\$(?!\d)"), ""),
    (re.compile(r"^'"), ""),  # which marks a cell as text
    (re.compile(r"^\( ?([^)]*?) ?\)$"), r"-\1"),  # an accountant's minus
    (re.compile(r"^([^-]++)-$"), r"-\1"),
]
_NUMBER = re.compile(rf"(?i)[-+]?([.,]?\d[\d.,{POINT}' ]*+([e/][-+\d.,e/ ]++)?%?|nan|inf|infinity)|true|false")
_PROSE = re.compile(r"(?i)(?=.{13}).*?[a-df-z]")
_DATE = re.compile(r"\d+([./])\d\d?\1\d+")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '])(\d{2,3}\1)*\d{3}((?!\1)[.,]\d*)?%?")  # 1,234 or 1,23,456
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def cell_text(value: object) -> str:
    """Of a value that a workbook or a DataFrame stores."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else str(value).replace(".", POINT)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return DATE + str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def unadorned(cell: str) -> str:
    """Without currencies and unusual characters, and with any minus in front."""
    cell = cell.translate(_GLYPHS).translate(_FRACTIONS)
    for pattern, replacement in _REWRITES:
        cell = pattern.sub(replacement, cell)
    return cell


def is_number(cell: str) -> bool:
    if _PROSE.match(cell):  # which is far quicker to rule out
        return False
    bare = unadorned(cell)
    return _NUMBER.fullmatch(bare) is not None and _DATE.fullmatch(bare) is None


def is_truth(cell: str) -> bool:
    return cell.lower() in TRUTHS


def shows_decimal(cell: str, mark: str) -> bool:
    """Whether `mark` must be the decimal one in this cell, whatever its neighbours have."""
    bare = unadorned(cell)
    other = "," if mark == "." else "."
    has_it = re.fullmatch(rf"[-+]?[\d{other}' ]*+[{mark}]\d*+([eE][-+]?\d+)?%?", bare)
    groups_by_the_other = re.search(rf"\{other}\d{{2,3}}\{other}\d{{3}}%?$", bare)
    return bool((has_it and not EITHER_WAY.fullmatch(bare)) or groups_by_the_other)


def plain(cell: str, marks: Collection[str]) -> str:
    """As `numerals.parse` reads it. The decimal `marks` decide a cell that goes `EITHER_WAY`."""
    bare = unadorned(cell)
    grouped = _GROUPED.fullmatch(bare)
    if grouped and not (grouped[1] in marks and EITHER_WAY.fullmatch(bare)):
        bare = bare.replace(grouped[1], "")
    text = bare.replace(",", ".").replace(POINT, ".").lower()
    if text.endswith("%") and "e" not in text and "/" not in text:
        return text.removesuffix("%") + "e-2"
    return _WORDS.get(text, text)
