"""Paragraphs, lists, headings, columns, page breaks, running headers and footnotes."""

import random
import textwrap

import pytest

from askspan.text.chunking import split_document
from tests.index_build.sources.pdf.support import draw_lines, draw_rule, draw_table, draw_text

FULL_LINE = "The kiln was lit in the spring of that year, and it burned on for"
BODY = draw_lines([FULL_LINE, "many weeks."], y=300)


def get_headings(document):
    return [(document.text[heading.start : heading.end], heading.level) for heading in document.headings]


def test_gap_indent_and_short_line_start_paragraphs(read_pdf):
    content = draw_lines([FULL_LINE, f"{FULL_LINE[:-4]} ever."]) + draw_text(FULL_LINE, 90, 128)
    content += draw_lines(["Oda Brenn.", "It cooled."], y=142) + draw_text("It was sold.", y=190)
    assert read_pdf(content).text.split("\n\n") == [
        f"{FULL_LINE} {FULL_LINE[:-4]} ever.",
        f"{FULL_LINE} Oda Brenn.",
        "It cooled.",
        "It was sold.",
    ]


def test_list_items_keep_number_and_depth(read_pdf):
    content = draw_text("To fire it:") + draw_text("1.", y=114) + draw_lines([FULL_LINE, "Ida."], 95, 114)
    content += draw_lines(["• Dry wood", "• No coal"], 110, 142) + draw_text("2. Wait.", y=170)
    assert read_pdf(content).text == f"To fire it:\n\n1. {FULL_LINE} Ida.\n  - Dry wood\n  - No coal\n2. Wait."


def test_number_inside_wrapped_sentence_is_not_an_item(read_pdf):
    assert read_pdf(draw_lines([FULL_LINE, "12. It cooled."])).text == f"{FULL_LINE} 12. It cooled."


def test_headings_from_font_size_and_weight(read_pdf):
    content = draw_text("Pottery", size=20) + draw_text("Kilns", y=200, size=14) + draw_text("Fuel", y=280, font="B")
    content += BODY + draw_text("Warning", y=350, font="B") + draw_text("Glazes", y=400, size=14)
    assert get_headings(read_pdf(content)) == [("Pottery", 1), ("Kilns", 2), ("Fuel", 3), ("Glazes", 2)]


def test_wrapped_title_and_chapter_label_are_one_heading(read_pdf):
    content = draw_text("Chapter 2", size=16) + draw_lines(["Kilns of", "Orm"], y=150, size=20, leading=24) + BODY
    assert get_headings(read_pdf(content)) == [("Chapter 2 Kilns of Orm", 1)]


def test_author_on_title_page_is_not_a_heading(read_pdf):
    title_page = draw_text("Pottery", y=200, size=24) + draw_text("Oda Brenn", y=400, size=16)
    assert get_headings(read_pdf(title_page, BODY)) == [("Pottery", 1)]


def test_code_listing_crosses_page(read_pdf):
    document = read_pdf(BODY + draw_lines(["if hot {", "wait()"], y=600, font="M"), draw_text("}", font="M"))
    assert split_document(document)[0].text.endswith("if hot {\nwait() \f}")


def test_section_numbers_give_levels_within_one_style(read_pdf):
    content = draw_text("1 Kilns", y=200, font="B") + draw_text("1.1 Fuel", y=270, font="B") + BODY
    assert get_headings(read_pdf(content)) == [("1 Kilns", 1), ("1.1 Fuel", 2)]


def test_headings_from_bookmarks_with_cycle(read_pdf):
    objects = {
        5: "<< /First 6 0 R >>",
        6: "<< /Title (Kilns) /Dest [100 0 R /Fit] /First 7 0 R >>",
        7: "<< /Title (Fuel) /A << /S /GoTo /D [100 0 R /Fit] >> /Next 6 0 R >>",
    }
    content = draw_text("4 Kilns", y=200) + draw_text("Fuel", y=286) + BODY
    assert get_headings(read_pdf(content, catalog="/Outlines 5 0 R", objects=objects)) == [("4 Kilns", 1), ("Fuel", 2)]


def test_headings_from_structure_tags(read_pdf):
    objects = {
        5: "<< /Type /StructTreeRoot /K [6 0 R 7 0 R] /ParentTree << /Nums [0 [6 0 R 7 0 R]] >> >>",
        6: "<< /Type /StructElem /S /H1 /P 5 0 R /Pg 100 0 R /K 0 >>",
        7: "<< /Type /StructElem /S /H2 /P 5 0 R /Pg 100 0 R /K 1 >>",
    }
    content = (
        f"/H1 << /MCID 0 >> BDC {draw_text('Kilns', y=272)} EMC /H2 << /MCID 1 >> BDC {draw_text('Fuel', y=286)} EMC "
    )
    catalog = "/StructTreeRoot 5 0 R /MarkInfo << /Marked true >>"
    document = read_pdf(content + BODY, catalog=catalog, objects=objects, page_entries="/StructParents 0")
    assert get_headings(document) == [("Kilns", 1), ("Fuel", 2)]


@pytest.mark.parametrize("is_drawn_by_row", [False, True])
@pytest.mark.parametrize("column_count", [2, 3])
def test_columns_are_read_in_order(read_pdf, column_count, is_drawn_by_row):
    text = " ".join(f"In year {number} the ferry crossed the sound twice a day." for number in range(12))
    lines = textwrap.wrap(text, 84 // column_count)
    row_count = -(-len(lines) // column_count)
    cells = [(index % row_count, index // row_count, line) for index, line in enumerate(lines)]
    content = draw_text("A history of the ferries that crossed the sound", y=160, size=18) + "".join(
        draw_text(line, 60 + 500 // column_count * column, 200 + 14 * row)
        for row, column, line in (sorted(cells) if is_drawn_by_row else cells)
    )
    assert read_pdf(content).text == f"A history of the ferries that crossed the sound\n\n{text}"


@pytest.mark.parametrize("page_count", [2, 7])
def test_sentences_cross_pages_without_running_header_or_footer(read_pdf, page_count):
    generator = random.Random(page_count)
    words = ["".join(generator.choices("abcdeghnopu", k=6)) for _ in range(page_count * 40)]
    pages = [
        draw_text("Harbour report 2031", y=40, size=9)
        + draw_lines(textwrap.wrap(" ".join(words[40 * index : 40 * index + 40]), 70), y=80)
        + draw_text(f"Orm council, page {index + 1} of {page_count}", y=760, size=9)
        for index in range(page_count)
    ]
    text = read_pdf(*pages).text
    assert text == " \f".join(" ".join(words[40 * index : 40 * index + 40]) for index in range(page_count))


def test_similar_body_lines_are_not_running_headers(read_pdf):
    lines = [f"Berth {number} costs {number}0 euros." for number in range(1, 6)]
    assert read_pdf(*(draw_text(line, y=72) for line in lines)).text.split("\n\n\f") == lines


def test_page_numbers_after_split_word_and_empty_page(read_pdf):
    document = read_pdf(draw_text(f"{FULL_LINE} Novem-", y=700), draw_text("ber alone."), "", draw_text("It cooled."))
    assert document.text == f"{FULL_LINE} November \falone.\n\n\f\fIt cooled."
    assert [passage.page for passage in split_document(document)] == [1, 4]


def test_footnote_stays_on_its_page_and_outside_the_sentence(read_pdf):
    first_page = draw_text("Oda built it.", y=640) + draw_text("1", 128, 636, 7) + draw_text(FULL_LINE, y=680)
    first_page += draw_rule(72, 700, 200, 700) + draw_text("1", y=712, size=6) + draw_text("With help.", 77, 715, 8)
    document = read_pdf(first_page, draw_text("Ida Voss."))
    assert document.text == f"Oda built it.¹\n\n¹ With help.\n\n{FULL_LINE} \fIda Voss."


def test_repeated_watermark_is_removed(read_pdf):
    watermark = "BT /B 60 Tf 0.7 0.7 -0.7 0.7 150 400 Tm (DRAFT) Tj ET "
    assert "DRAFT" not in read_pdf(watermark + BODY, watermark + BODY).text


def test_large_figure_text_is_not_parent_of_numbered_sections(read_pdf):
    content = draw_text("1. Kilns", size=14) + draw_text("FLUE", y=200, size=30) + BODY
    content += draw_text("2. Glazes", y=400, size=14) + draw_text("Annual report", y=500, size=20)
    content += draw_text("1. Sales", y=560, size=14) + draw_text(FULL_LINE, y=580)
    assert [title for title, _ in get_headings(read_pdf(content))] == [
        "1. Kilns",
        "2. Glazes",
        "Annual report",
        "1. Sales",
    ]


def test_numbered_running_header_close_to_numbered_heading_is_removed(read_pdf):
    pages = [
        draw_text("KILN MANUAL", y=60)
        + draw_text(str(number), 500, 60)
        + draw_text(f"1.{number}", y=88, size=14)
        + draw_text("Fuel", 120, 88, size=14)
        + BODY
        for number in (1, 2, 3)
    ]
    assert "KILN MANUAL" not in read_pdf(*pages).text


def test_definition_after_wide_gap_continues_on_next_line(read_pdf):
    content = draw_text("-a") + draw_lines([FULL_LINE, "many weeks."], 150)
    assert read_pdf(content).text == f"-a {FULL_LINE} many weeks."


def test_category_label_does_not_split_signature(read_pdf):
    content = draw_text("int light_kiln (int fuel_count,") + draw_text("[Function]", 480)
    content += draw_text("int hour_count)", 100, 114)
    assert " ".join(read_pdf(content).text.split()) == "[Function] int light_kiln (int fuel_count, int hour_count)"


def test_line_just_above_ruled_table_precedes_it(read_pdf):
    content = draw_text("The fuels are:", 80, 198) + "".join(draw_rule(72, y, 300, y) for y in (201, 221, 241))
    content += "".join(draw_rule(x, 201, x, 241) for x in (72, 180, 300))
    content += draw_lines(["Fuel", "Oak"], 80, 215, leading=20) + draw_lines(["Hours", "12"], 190, 215, leading=20)
    assert read_pdf(content).text.startswith("The fuels are:")


def test_consecutive_definitions_are_not_a_table(read_pdf):
    content = draw_lines(["MAX_HOURS", "MAX_FUEL"], leading=28) + draw_lines(["[Constant]"] * 2, 480, leading=28)
    assert read_pdf(content).text == "[Constant] MAX_HOURS\n\n[Constant] MAX_FUEL"


def test_running_header_that_names_the_current_section_is_removed(read_pdf):
    titles = ["Kilns", "Fuel", "Glazes", "Clay"]
    pages = [draw_text(title.upper(), y=40, size=9) + draw_text(title, y=200, size=16) + BODY for title in titles]
    text = read_pdf(*pages).text
    assert [(title in text, title.upper() in text) for title in titles] == [(True, False)] * 4


def test_numbered_header_of_empty_page_and_close_page_number_are_removed(read_pdf):
    headers = [draw_text("KILNS", y=60) + draw_text(str(number), 500, 60) for number in range(11, 17)]
    assert "KILNS" not in read_pdf(headers[0], *(header + BODY for header in headers[1:])).text
    pages = [BODY + draw_text(str(number), 300, 328) for number in range(11, 17)]
    assert not any(map(str.isdigit, read_pdf(*pages).text))


@pytest.mark.parametrize(("caption", "x"), [("TABLE IV", 72), ("Abbildung 2 Ofen", 72), ("Firing hours", 190)])
def test_bold_caption_is_not_a_heading(read_pdf, caption, x):
    table = draw_table([["Fuel", "Hours"], ["Oak", "12"], ["Ash", "9"]], [72, 250])
    assert get_headings(read_pdf(draw_text(caption, x, 180, font="B") + table + BODY)) == []


def test_notice_between_sibling_sections_is_not_their_parent(read_pdf):
    lines = [("Pottery", 20), ("4.6 Kilns", 14), ("Not yet revised", 20), ("4.7 Fuel", 14)]
    content = "".join(
        draw_text(text, y=100 + 100 * index, size=size) + draw_text(FULL_LINE, y=140 + 100 * index)
        for index, (text, size) in enumerate(lines)
    )
    assert get_headings(read_pdf(content)) == [("Pottery", 1), ("4.6 Kilns", 2), ("4.7 Fuel", 2)]


def test_trailing_comments_stay_on_their_lines_of_code(read_pdf):
    lines = [(f"kiln[{index}].hours = read_hours();", f"/* firing number {index} */") for index in range(4)]
    content = "".join(
        draw_text(line, 72, 100 + 14 * index, font="M") + draw_text(comment, 320, 100 + 14 * index, font="M")
        for index, (line, comment) in enumerate(lines)
    )
    assert read_pdf(content + BODY).text.startswith("\n".join(map(" ".join, lines)))


def test_listing_with_line_numbers_is_not_a_table(read_pdf):
    content = draw_lines("123", size=6) + draw_lines(["load()", "fire()", "wait()"], 100, font="M")
    assert read_pdf(content + BODY).text.startswith("1 load()\n2 fire()\n3 wait()\n")


def test_repeated_line_below_each_page_title_is_kept(read_pdf):
    pages = [draw_text(title, y=70, size=16) + draw_text("Synopsis") + BODY for title in ("load", "fire", "wait")]
    assert read_pdf(*pages).text.count("Synopsis") == 3


@pytest.mark.parametrize("number", ["TWO", "TWENTYTWO"])
def test_chapter_number_in_words_joins_its_title(read_pdf, number):
    content = draw_text(number, size=14) + draw_text("Kilns", y=160, size=20) + BODY
    assert get_headings(read_pdf(content)) == [(f"{number} Kilns", 1)]
