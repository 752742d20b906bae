import io
import random
from contextlib import contextmanager
from datetime import date

import pytest
import xlsxwriter
import xlwt

from askspan.index_build.sources.office.number_formats import format_cell_number


@pytest.fixture
def create_workbook(tmp_path):
    @contextmanager
    def create(**options):
        with xlsxwriter.Workbook(tmp_path / "fees.xlsx", options) as workbook:
            yield workbook

    return create


def write_rows(sheet, rows, first_row=0, first_column=0):
    for index, row in enumerate(rows, first_row):
        sheet.write_row(index, first_column, row)


def get_texts(result):
    assert not result.failures
    return [document.text for document in result.documents]


@pytest.mark.parametrize("options", [{}, {"date_1904": True, "constant_memory": True}])
def test_cells_read_as_displayed(read, create_workbook, options):
    with create_workbook(**options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("A1", ["Bay", "Share", "Opened", "Fee", "Total", "Open", "Cells", "Old"])
        sheet.write("A2", "North")
        sheet.write("B2", 0.125, workbook.add_format({"num_format": 10}))
        sheet.write("C2", date(2024, 3, 4), workbook.add_format({"num_format": 14}))
        sheet.write("D2", 1234.5, workbook.add_format({"num_format": '"€"#,##0.00'}))
        sheet.write_formula("E2", "=1+2", None, 3)
        sheet.write("F2", True)
        sheet.write_rich_string("G2", "10", workbook.add_format({"font_script": 1}), "6")
        sheet.write("H2", "gone", workbook.add_format({"font_strikeout": True}))
    result = read("fees.xlsx")
    assert (
        result.text
        == "Bay: North; Share: 12.50%; Opened: 2024-03-04; Fee: €1,234.50; Total: 3; Open: TRUE; Cells: 10⁶."
    )
    assert result.documents[0].title == "fees"


def test_titles_sheets_and_hidden_content(read, create_workbook):
    with create_workbook() as workbook:
        for name, fee in [("North", 40), ("South", 55), ("Draft", 99)]:
            sheet = workbook.add_worksheet(name)
            rows = [["Mooring 2024"], [], ["Boat", "Cost", "Fee"], ["Hidden", 1, 2], ["Yacht", 7, fee]]
            write_rows(sheet, rows, 1, 1)
            sheet.set_row(4, options={"hidden": True})
            sheet.set_column("C:C", options={"hidden": True})
        sheet.hide()
    assert [(document.title, document.text) for document in read("fees.xlsx").documents] == [
        ("fees, North, Mooring 2024", "Boat: Yacht; Fee: 40."),
        ("fees, South, Mooring 2024", "Boat: Yacht; Fee: 55."),
    ]


def test_filtered_rows_are_kept(read, create_workbook):
    with create_workbook() as workbook:
        write_rows(sheet := workbook.add_worksheet(), [["Boat", "Fee"], ["Yacht", 40], ["Dinghy", 9]])
        sheet.autofilter("A1:B3")
        sheet.filter_column("A", "x == Yacht")
        sheet.set_row(2, options={"hidden": True})
    assert get_texts(read("fees.xlsx")) == ["Boat: Yacht; Fee: 40.", "Boat: Dinghy; Fee: 9."]


def test_merged_cells_and_two_row_header(read, create_workbook):
    with create_workbook() as workbook:
        sheet = workbook.add_worksheet()
        for cells, text in [("A1:A2", "Bay"), ("B1:C1", "2023"), ("D1:E1", "2024"), ("A3:A4", "North")]:
            sheet.merge_range(cells, text, None)
        write_rows(sheet, [["Low", "High"] * 2, [1, 2, 3, 4], [5, 6, 7, 8]], 1, 1)
    assert get_texts(read("fees.xlsx"))[1] == "Bay: North; 2023 Low: 5; 2023 High: 6; 2024 Low: 7; 2024 High: 8."


def test_stacked_tables_keep_their_own_headers(read, create_workbook):
    rows = [["Boat", "Fee"], ["Yacht", 40], [], ["Dinghy", 9], [], ["Staff"], ["Name", "Hours"], ["Ida", 30]]
    with create_workbook() as workbook:
        write_rows(sheet := workbook.add_worksheet(), [*rows, [], ["Fees exclude tax."]])
        sheet.write_comment("B2", "Rises in May.")
    result = read("fees.xlsx")
    assert get_texts(result) == [
        "Boat: Yacht; Fee: 40.",
        "Boat: Dinghy; Fee: 9.",
        "Name: Ida; Hours: 30.",
        "Fees exclude tax.\n\nComment on Yacht, 40: Rises in May.",
    ]
    assert len({document.id for document in result.documents}) == 4


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["Client", "Selby"], ["Manager", "Ida Voss"]], "Client: Selby.\nManager: Ida Voss."),
        ([["Read this first."], ["Fees are yearly."]], "Read this first.\n\nFees are yearly."),
        ([["a", "b", "c"]], "a; b; c."),
    ],
)
def test_sheet_without_table_is_one_document(read, create_workbook, rows, expected):
    with create_workbook() as workbook:
        write_rows(workbook.add_worksheet(), rows)
    assert read("fees.xlsx").text == expected


def test_distant_cell_does_not_expand_the_grid(read, create_workbook):
    with create_workbook() as workbook:
        write_rows(sheet := workbook.add_worksheet(), [["Boat", "Fee"], ["Yacht", 40]])
        sheet.write("XFD1048576", "End.")
    assert get_texts(read("fees.xlsx")) == ["Boat: Yacht; Fee: 40.", "End."]


@pytest.mark.parametrize("stored_result", [0, ""])
def test_formula_without_saved_result_is_counted_and_omitted(read, create_workbook, stored_result):
    with create_workbook() as workbook:
        write_rows(sheet := workbook.add_worksheet(), [["Boat", "Fee", "Tax", "Total"], ["Yacht", 40, 0]])
        sheet.write_formula("D2", "=B2+C2", None, stored_result)
    result = read("fees.xlsx")
    assert (result.text, result.skipped) == ("Boat: Yacht; Fee: 40; Tax: 0.", {"formula with no saved result": 1})


def test_xls_rich_text_keeps_superscripts_and_omits_struck_text(read):
    workbook = xlwt.Workbook()
    raised, struck = xlwt.easyfont("escapement superscript"), xlwt.easyfont("struck_out on")
    workbook.add_sheet("Cells").write_rich_text(0, 0, ["10", ("6", raised), (" old", struck), " cells"])
    workbook.save(buffer := io.BytesIO())
    assert read("a.xls", buffer.getvalue()).text == "10⁶ cells"


def test_xls_cells_read_as_displayed(read):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Fees")
    for column, (header, value, code) in enumerate(
        [("Bay", "North", ""), ("Share", 0.5, "0%"), ("Day", 45000, "D-MMM-YY")]
    ):
        sheet.write(0, column, header)
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=code or "General"))
    hidden = workbook.add_sheet("Draft")
    hidden.write(0, 0, "Hidden")
    hidden.visibility = 1
    workbook.save(buffer := io.BytesIO())
    assert read("a.xls", buffer.getvalue()).text == "Bay: North; Share: 50%; Day: 15-Mar-2023."
    assert "is corrupt" in read("a.xls", buffer.getvalue()[:700]).failures[0]


ACCOUNTING = r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("value", "format_code", "expected"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (-77.229800000001, "", "-77.2298"),
        (4006381333931, "General", "4006381333931"),
        (1200, "@", "1200"),
        (12, 'General" kg"', "12 kg"),
        (0.07, "0%", "7%"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.0", "0.0"),
        (501, "00000", "00501"),
        (1.5, "0.###", "1.5"),
        (1234.5, r"#,##0.00\ [$€-407]", "1,234.50 €"),
        (-1234.5, ACCOUNTING, "$(1,234.50)"),
        (0, ACCOUNTING, "$-"),
        (-5, "0;[Red]0", "-5"),
        (-5, ";;;", ""),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (5551234567, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(555) 123-4567"),
        (12345, "0.00E+00", "1.23E+04"),
        (0.75, "# ?/?", "0.75"),
        (45000, "DD.MM.YY", "2023-03-15"),
        (45000.4375, "m/d/yyyy h:mm AM/PM", "2023-03-15 10:30 AM"),
        (45000, r"[$-F800]dddd\,\ mmmm\ d\,\ yyyy", "Wednesday, March 15, 2023"),
        (45000, "mmm-yy", "Mar-2023"),
        (1, "yyyy-mm-dd", "1900-01-01"),
        (1.5, "[h]:mm", "36:00"),
        (83.45 / 86_400, "mm:ss.00", "01:23.45"),
        (1e12, "yyyy", "1000000000000"),
    ],
)
def test_number_format(value, format_code, expected):
    assert format_cell_number(str(value), format_code) == expected


def test_any_format_code_gives_bounded_text():
    generator = random.Random(1)
    tokens = [*'0#?.,%;/@"\\_*[]ymdhs ', "E+0", "General", "[<5]", "[h]", "AM/PM"]
    for _ in range(2_000):
        format_code = "".join(generator.choices(tokens, k=generator.randrange(10)))
        value = generator.choice(["0", "-1.5", "45000.25", "1e300", "1e-300", "nan", "x"])
        assert len(format_cell_number(value, format_code)) < 4_000
