"""Ruled and unruled tables, and form fields."""

import pytest

from tests.index_build.sources.pdf.support import draw_lines, draw_rule, draw_table, draw_text

XS = [72, 172, 272]
ROWS = [["Lake", "Depth", "Boats"], ["Orm", "41", "12"], ["Long Tarn", "", "7"], ["Voss", "9", "30"]]
EXPECTED = "Lake: Orm; Depth: 41; Boats: 12.\nLake: Long Tarn; Boats: 7.\nLake: Voss; Depth: 9; Boats: 30."


def draw_grid(xs, ys):
    return "".join([draw_rule(x, ys[0], x, ys[-1]) for x in xs] + [draw_rule(xs[0], y, xs[-1], y) for y in ys])


@pytest.mark.parametrize(
    "rules",
    [
        "",
        draw_grid([66, 166, 266, 366], [187, 205, 223, 241, 259]),
        draw_grid([66, 166, 266, 366], [187, 205, 259]),
        "".join(draw_rule(66, y, 366, y) for y in (187, 205, 259)),
        "".join(f"{x} {y} 100 18 re S " for x in (66, 166, 266) for y in (587, 569, 551, 533)),
    ],
    ids=["unruled", "grid", "header_rule", "horizontal_rules", "rectangles"],
)
def test_rows_have_headers(read_pdf, rules):
    content = draw_text("The lakes are:", y=175) + draw_table(ROWS, XS) + rules + draw_text("All freeze.", y=280)
    assert read_pdf(content).text == f"The lakes are:\n\n{EXPECTED}\n\nAll freeze."


@pytest.mark.parametrize("ys", [[187, 205, 277], [187, 205, 241, 277], [187, 205, 241, 259, 277]])
def test_boxed_rows_without_rules_are_separated(read_pdf, ys):
    rows = [["Lake", "2020", "5 yr"], ["Orm", "41", "12"], ["Tarn", "8", ""], ["Voss", "9", "30"], ["Eld", "3", "1"]]
    lines = read_pdf(draw_table(rows, XS) + draw_grid([66, 166, 266, 366], ys)).text.splitlines()
    assert lines[-4:] == [
        "Lake: Orm; 2020: 41; 5 yr: 12.",
        "Lake: Tarn; 2020: 8.",
        "Lake: Voss; 2020: 9; 5 yr: 30.",
        "Lake: Eld; 2020: 3; 5 yr: 1.",
    ]


def test_group_label_applies_to_each_unruled_row(read_pdf):
    rows = [["Valley", "Lake", "Depth"], ["North", "Orm", "41"], ["", "Tarn", "8"], ["South", "Voss", "9"]]
    assert read_pdf(draw_table(rows, XS) + draw_grid([66, 166, 266, 366], [187, 205, 241, 259])).text == (
        "Valley: North; Lake: Orm; Depth: 41.\nValley: North; Lake: Tarn; Depth: 8.\n"
        "Valley: South; Lake: Voss; Depth: 9."
    )


def test_aligned_equations_are_not_a_table(read_pdf):
    rows = [["area", "=", "w h"], ["depth", "=", "2 w"], ["volume", "=", "area depth"]]
    assert read_pdf(draw_table(rows, [72, 120, 140])).text.split() == " ".join(map(" ".join, rows)).split()


def test_table_drawn_by_column(read_pdf):
    content = "".join(draw_table([[row[index]] for row in ROWS], [x]) for index, x in enumerate(XS))
    assert read_pdf(content).text == EXPECTED


@pytest.mark.parametrize("rules", ["", draw_grid([66, 166, 266, 366], [187, 217, 247, 277])], ids=["unruled", "grid"])
def test_wrapped_cells(read_pdf, rules):
    rows = [["Lake", "Access", "Boats"], ["Orm", "By the north\nroad", "12"], ["Long\nTarn", "On foot from\nVoss", "7"]]
    assert read_pdf(draw_table(rows, XS, row_height=30) + rules).text == (
        "Lake: Orm; Access: By the north road; Boats: 12.\nLake: Long Tarn; Access: On foot from Voss; Boats: 7."
    )


def test_merged_cell_applies_to_each_of_its_rows(read_pdf):
    rows = [["Lake", "Depth", "Boats"], ["Orm", "41", "12"], ["", "38", "7"]]
    rules = draw_grid([66, 166, 266, 366], [187, 205, 241]) + draw_rule(166, 223, 366, 223)
    assert read_pdf(draw_table(rows, XS) + rules).text.endswith("\nLake: Orm; Depth: 38; Boats: 7.")


@pytest.mark.parametrize("repeated_rows", [[], ROWS[:1]], ids=["no_header", "repeated_header"])
def test_table_keeps_headers_on_next_page(read_pdf, repeated_rows):
    second_page = draw_table([*repeated_rows, ["Skarn", "5", "2"], ["Eld", "3", "1"]], XS, y=72)
    assert read_pdf(draw_table(ROWS, XS, y=72), second_page).text == (
        f"{EXPECTED}\n\fLake: Skarn; Depth: 5; Boats: 2.\nLake: Eld; Depth: 3; Boats: 1."
    )


def test_single_row_on_next_page_keeps_headers(read_pdf):
    document = read_pdf(draw_table(ROWS, XS, y=660), draw_table([["Skarn", "5", "2"]], XS, y=72))
    assert document.text == f"{EXPECTED}\n\fLake: Skarn; Depth: 5; Boats: 2."


def test_stretched_spaces_are_not_columns(read_pdf):
    lines = ["The old kiln was lit", "during spring by her", "and it burned on"]
    assert read_pdf(f"7 Tw {draw_lines(lines)}").text == " ".join(lines)


def test_form_values_follow_their_labels(read_pdf):
    fields = [
        "/FT /Tx /T (a) /V (Ida Voss) /Rect [150 688 300 704]",
        "/FT /Ch /Ff 131072 /T (b) /V (n) /Opt [[(n) (North)] [(s) (South)]] /Rect [150 658 300 674]",
        "/FT /Btn /T (c) /V /Yes /AS /Yes /AP << /N << /Yes 101 0 R >> >> /Rect [72 630 82 640]",
        "/FT /Btn /T (d) /V /Off /AS /Off /AP << /N << /Yes 101 0 R >> >> /Rect [72 600 82 610]",
        "/FT /Tx /T (e) /TU (Hull length) /V (9 m) /Rect [72 400 300 416]",
        "/FT /Tx /T (f) /Ff 8192 /V (secret) /Rect [72 300 300 316]",
    ]
    objects = {10 + index: f"<< /Type /Annot /Subtype /Widget {field} >>" for index, field in enumerate(fields)}
    references = " ".join(f"{number} 0 R" for number in objects)
    content = draw_lines(["Owner: ________", "Basin"], leading=30) + draw_lines(
        ["Insured", "Rented"], 88, 160, leading=30
    )
    document = read_pdf(
        content,
        objects=objects,
        catalog=f"/AcroForm << /Fields [{references}] >>",
        page_entries=f"/Annots [{references}]",
    )
    assert document.text == "Owner: Ida Voss\n\nBasin: North\n\nInsured: Yes\n\nRented: No\n\nHull length: 9 m"
