import pytest
from hypothesis import given
from hypothesis import strategies as st

from askspan.answering.comparison.values import find_header_unit, parse_column, parse_dates, parse_number


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        ("1,200.50", 1200.5, ""),
        ("1.200,50 €", 1200.5, "€"),
        ("12 500 kg", 12_500, "kg"),
        ("$3.5 million", 3.5e6, "$"),
        ("EUR 40", 40, "€"),
        ("40 euros a month", 40, "€ per month"),
        ("£9/week", 9, "£ per week"),
        ("-4 °C", -4, "°c"),
        ("(250)", -250, ""),
        ("twelve metres", 12, "m"),
        ("80 square metres", 80, "square m"),
        ("3 pallets", 3, "pallet"),
        ("–18 °C", -18, "°c"),
        ("minus 12 degrees", -12, "degree"),
        ("$(250)", -250, "$"),
        ("(250 €)", -250, "€"),
        ("$1.2M", 1.2e6, "$"),
        ("SEK 90", 90, "sek"),
        ("thirty-five", 35, ""),
        ("two hundred and forty thousand", 240_000, ""),
        ("£900 annually", 900, "£ per yr"),
    ],
)
def test_parse_number_value_and_unit(text, value, unit):
    quantity = parse_number(text)
    assert (quantity.low, quantity.high, quantity.unit) == (value, value, unit)


def test_parse_number_includes_unit_outside_span():
    assert parse_number("It costs $40 per day.", 10, 12).unit == "$ per day"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("9 March 2020", "March 10, 2020"),
        ("2019-12-31", "1 Jan 2020"),
        ("1998", "May 1999"),
        ("300 BC", "44 BC"),
        ("31.01.2020", "01.02.2020"),
        ("9:30 am", "1 pm"),
    ],
)
def test_parse_dates_order(earlier, later):
    assert parse_dates(earlier)[0].high < parse_dates(later)[0].low


def test_ambiguous_numeric_dates_overlap_unless_column_determines_order():
    first, second = parse_column(["03/04/2020", "04/03/2020"], is_date=True)
    assert first[:2] == second[:2]
    first, second, _ = parse_column(["03/04/2020", "04/03/2020", "25/01/2020"], is_date=True)
    assert second.high < first.low


def test_parse_column_infers_decimal_comma():
    assert [quantity.low for quantity in parse_column(["1.200", "7,50"], is_date=False)] == [1200, 7.5]


@pytest.mark.parametrize("cell", ["n/a", "on request", "Room 12", "1 h 30 min", "1.2.3"])
def test_cell_without_single_value_is_missing(cell):
    assert parse_column([cell], is_date=False) == [None]


def test_find_header_unit():
    assert list(map(find_header_unit, ["Weight (kg)", "Price in EUR", "Net price"])) == ["kg", "€", ""]


@pytest.mark.parametrize(("text", "expected"), [("It was minus 12.", -12), ("It was -12.", -12), ("Size - 12.", 12)])
def test_parse_number_includes_sign_outside_span(text, expected):
    assert parse_number(text, text.index("12")).low == expected


def test_word_that_starts_like_a_month_is_not_one():
    assert parse_dates("the market 2020")[0][:2] == parse_dates("2020")[0][:2]


def test_ambiguous_thousands_separator_spans_both_readings():
    assert [quantity[:2] for quantity in parse_column(["1.200", "950"], is_date=False)] == [(1.2, 1200), (950, 950)]


@given(st.text("0123456789.,-/: $mkgBC(", max_size=24))
def test_parsers_return_ordered_intervals(text):
    quantities = [*parse_column([text], is_date=True), *parse_column([text], is_date=False), parse_number(text)]
    assert all(quantity.low <= quantity.high for quantity in quantities if quantity)
