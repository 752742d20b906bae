"""Parse numbers, amounts and dates into intervals that can be ordered."""

import re
from collections.abc import Sequence
from typing import NamedTuple

DATE_UNIT = "date"
CURRENCY_SYMBOLS = frozenset("$€£¥₹")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\b\.?"
_DAY = r"\d\d?(?=(?:st|nd|rd|th)?\b)"
_DATE = re.compile(
    rf"""\b(?:(?P<iso>\d{{4}}[-/]\d\d?[-/]\d\d?)
    | (?P<numeric>\d\d?[./-]\d\d?[./-]\d{{4}})
    | (?:(?:(?P<day>{_DAY})\w*[ -](?:of\ )?)?(?P<month>{_MONTH})(?:\ (?P<us_day>{_DAY})\w*)?,?[ -])?
      (?P<year>\d{{3,4}}|\d\d?(?=\ BC))(?P<decade>s)?(?P<era>\ BCE?)?)(?![\d]|[.,]\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_TIME = re.compile(r"\b(\d\d?)(?::(\d\d))(?::(\d\d))?(?: ?([ap])\.?m\b)?|\b(\d\d?) ?([ap])\.?m\b", re.IGNORECASE)
_ONES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORD_VALUES = dict(zip((*_ONES, *_TENS), (*range(20), *range(20, 100, 10)), strict=True))
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[-\ ](?:{'|'.join(_ONES[1:10])}))?|{'|'.join(_ONES)})\b"
_WORDS = rf"(?i:{_BELOW_100}(?:\ (?:{'|'.join(_SCALES)})\b(?:(?:\ and)?\ {_BELOW_100})?){{0,6}})(?!-\w)"
_DIGITS = r"\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?(?!\d)|\d{1,18}(?:[.,]\d{1,18}){0,6}|\.\d+"
_NUMBER = re.compile(
    rf"""(?<![\w.])(?P<sign>[-−–(]|minus\ )?
    (?:(?P<currency>[A-Z]{{0,2}}[$€£¥₹]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|CNY)(?![a-z]))\ ?
      (?P<inner_sign>[-−–(])?)?
    (?P<low>{_DIGITS}|{_WORDS})(?:(?:\ ?[-–]\ ?|\ to\ )[$€£]?(?P<high>{_DIGITS}))?
    (?:\ ?(?P<scale>(?i:{"|".join(_SCALES)}|k|bn|(?(currency)[mb]|(?!))))\b)?""",
    re.VERBOSE,
)
_NUMBER_PREFIX = re.compile(r"(?<!\w)(?:[-−–]|minus )?[$€£¥₹]?[-−–]?$")
_ACCOUNTING_NEGATIVE = re.compile(r"[$€£¥₹]? ?\([^()]+\)")
_UNIT_ALIASES = """
    $ usd us$ dollar | € eur euro | £ gbp | ¥ jpy yen | ₹ inr rupee | chf franc | cent | pence | % percent | mm
    millimetre millimeter | cm centimetre centimeter | m metre meter | km kilometre kilometer | inch inche | ft foot
    feet | yd yard | mi mile | mg milligram | g gram | kg kilogram kilo | t tonne ton | lb pound | oz ounce | ml
    millilitre milliliter | l litre liter | gal gallon | ms | s sec second | min minute | h hr hour | day | week |
    month | yr year annum | night | acre | ha hectare | m2 m² | km2 km² | mph | kph | knot kn | °c | °f | w watt |
    kw | mw | kwh | kb | mb | gb | tb"""
_UNITS = {alias: group.split()[0] for group in _UNIT_ALIASES.split("|") for alias in group.split()}
_UNIT = re.compile(r"[ -]?(?P<square>(?:square|sq\.?|cubic) )?(?P<unit>[$€£¥%]|°?[^\W\d_]+[2²]?)")
_PERIODS = {"hourly": "h", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "yr", "annual": "yr"}
_RATE = re.compile(rf"(?: ?/ ?| (?:per|an?|each|every) )(?P<unit>[^\W\d_]+)| (?P<period>{'|'.join(_PERIODS)})(?:ly)?\b")


class Quantity(NamedTuple):
    """A closed interval: a year spans all of its days. `start` and `end` are offsets in the parsed text."""

    low: float
    high: float
    unit: str
    start: int
    end: int


def parse_dates(text: str, is_day_first: bool | None = None) -> list[Quantity]:
    """Return the dates in `text`, or else its time of day. Without `is_day_first`, 03/04/2020 spans both readings."""
    dates = []
    for match in _DATE.finditer(text):
        if match["iso"]:
            year, month, day = map(int, re.split("[-/]", match["iso"]))
            bounds = [(year, month, day)]
        elif match["numeric"]:
            first, second, year = map(int, re.split("[./-]", match["numeric"]))
            day_first = True if first > 12 or "." in match[0] else False if second > 12 else is_day_first
            readings = {True: (year, second, first), False: (year, first, second)}
            bounds = list(readings.values()) if day_first is None else [readings[day_first]]
        else:
            year, day = int(match["year"]) * (-1 if match["era"] else 1), int(match["day"] or match["us_day"] or 0)
            month = _MONTHS.index(match["month"][:3].lower()) + 1 if match["month"] else 0
            bounds = [(year, month or 1, day or 1), (year + 9 * bool(match["decade"]), month or 12, day or 31)]
        ordinals = [(year * 12 + month) * 31 + day for year, month, day in bounds]
        dates.append(Quantity(min(ordinals), max(ordinals), DATE_UNIT, *match.span()))
    return dates or _parse_time(text)


def parse_number(text: str, start: int = 0, end: int | None = None, decimal_mark: str = ".") -> Quantity | None:
    """Return the first number in `text[start:end]` with its unit, which may lie after `end` if it is a known one."""
    end = len(text) if end is None else end
    prefix = _NUMBER_PREFIX.search(text, max(0, start - len("minus $")), start)
    match = _NUMBER.search(text, prefix.start() if prefix else start)
    if not match or match.start("low") >= end:
        return None
    scale = (_SCALES | _SHORT_SCALES)[match["scale"].lower()] if match["scale"] else 1
    sign = match["inner_sign"] or match["sign"]
    is_negative = _ACCOUNTING_NEGATIVE.fullmatch(text) if sign == "(" else sign
    try:
        low, high = (_convert_digits(match[key] or match["low"], decimal_mark) * scale for key in ("low", "high"))
    except ValueError:  # Such as the version number 1.2.3.
        return None
    units, position = [normalize_unit(match["currency"] or "")], match.end()
    unit = None if _RATE.match(text, position) else _UNIT.match(text, position)
    if unit and (normalize_unit(unit["unit"]) in _UNITS or unit.end() <= end):
        units.append(f"{'square ' if unit['square'] else ''}{normalize_unit(unit['unit'])}")
        position = unit.end()
    if rate := _RATE.match(text, position):
        period = _get_period(rate)
        if period in _UNITS or rate.end() <= end:
            units.append(f"per {period}")
            position = rate.end()
    low = -low if is_negative else low
    high = high if match["high"] else low
    first = match.start() + len(match[0]) - len(match[0].lstrip(" ("))
    return Quantity(min(low, high), max(low, high), " ".join(dict.fromkeys(filter(None, units))), first, position)


def parse_column(cells: Sequence[str], *, is_date: bool) -> list[Quantity | None]:
    """Parse table `cells`. The order of day and month and the decimal mark are inferred from all of them."""
    if is_date:
        parts = [match for cell in cells if (match := re.match(r"(\d\d?)[/-](\d\d?)[/-]\d{4}", cell))]
        orders = {int(match[1]) > 12 for match in parts if max(int(match[1]), int(match[2])) > 12}
        is_day_first = orders.pop() if len(orders) == 1 else None
        return [next(iter(parse_dates(cell, is_day_first)), None) for cell in cells]
    if any(re.search(r"\d,\d\d?(?!\d|,\d)|\b0,\d|\d\.\d{3}\.\d{3}", cell) for cell in cells):
        return [_parse_cell(cell, ",") for cell in cells]
    quantities = [_parse_cell(cell, ".") for cell in cells]
    numbers = [match[0] for cell in cells if (match := re.search(r"\d(?:[\d.,]*\d)?", cell))]
    if any(map(str.isdigit, numbers)) and all(re.fullmatch(r"\d+|[1-9]\d{0,2}\.\d{3}", text) for text in numbers):
        # Beside "950", "1.200" may be 1.2 or 1200, so it spans both readings.
        pairs = zip(quantities, (_parse_cell(cell, ",") for cell in cells), strict=True)
        return [a and b and a._replace(low=min(a.low, b.low), high=max(a.high, b.high)) for a, b in pairs]
    return quantities


def replace_number_words(text: str) -> str:
    """Replace each number that `text` spells out, such as "twenty-five", by its digits."""
    return re.sub(rf"\b{_WORDS}", lambda match: str(_convert_words(match[0])), text)


def is_known_unit(unit: str) -> bool:
    return any(word in _UNITS for word in unit.split())


def find_header_unit(header: str) -> str:
    """Return the unit that a column header such as "Weight (kg)" or "Price in EUR" states, or ""."""
    if match := re.search(r"[(\[]([^)\]]+)[)\]]$", header):
        return normalize_unit(match[1])
    _, *words = re.split("[ _]", _RATE.sub("", header))
    return unit if words and is_known_unit(unit := normalize_unit(words[-1])) else ""


def find_rate(text: str) -> str:
    """Return "per month" for a `text` such as "Monthly fee" or "Fee per month", or "" if it states no rate."""
    match = _RATE.search(f" {text.lower().replace('_', ' ')}")
    return f"per {_get_period(match)}" if match else ""


def _parse_cell(cell: str, decimal_mark: str) -> Quantity | None:
    """Parse a cell that holds one value. In "1 h 30 min" or "Room 12", the first number is not the cell's value."""
    if cell.lower() == "free":
        return Quantity(0, 0, "", 0, len(cell))
    if times := _parse_time(cell):
        return times[0]
    quantity = parse_number(cell, decimal_mark=decimal_mark)
    if not quantity or not re.fullmatch(r"(?i)[(~≈ ]*|(?:about|approx\.?|ca?\.) ", cell[: quantity.start]):
        return None
    return None if re.search(r"\d", cell[quantity.end :].partition("(")[0]) else quantity


def _parse_time(text: str) -> list[Quantity]:
    if not (match := _TIME.search(text)):
        return []
    hours, half = int(match[1] or match[5]), (match[4] or match[6] or "").lower()
    hours = hours % 12 + 12 * (half == "p") if half else hours
    seconds = hours * 3600 + int(match[2] or 0) * 60 + int(match[3] or 0)
    return [Quantity(seconds, seconds, "h:m:s" if match[3] else "h:m", *match.span())]


def _convert_digits(digits: str, decimal_mark: str) -> float:
    if digits[0].isalpha():
        return _convert_words(digits)
    if re.search(r",\d\d?$|\.\d{3}\.\d{3}$", digits):
        decimal_mark = ","
    elif re.search(r"\.\d\d?$", digits):
        decimal_mark = "."
    return float(re.sub(rf"[^\d{decimal_mark}]", "", digits).replace(",", "."))


def _convert_words(words: str) -> int:
    total = group = 0
    for word in re.split("[- ]", words.lower()):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        else:
            group += _WORD_VALUES.get(word, 0)
    return total + group


def _get_period(rate: re.Match[str]) -> str:
    return _PERIODS[rate["period"]] if rate["period"] else normalize_unit(rate["unit"])


def normalize_unit(word: str) -> str:
    word = word.lower()
    return _UNITS.get(word) or _UNITS.get(singular := word.removesuffix("s"), singular)
