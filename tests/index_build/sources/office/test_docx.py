import io

import docx
import pytest
from docx.shared import Pt

from askspan.index_build.sources import limits

NAMESPACES = (
    'xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
)


def make_run(text, properties=""):
    return f"<r><rPr>{properties}</rPr><t>{text}</t></r>"


def make_paragraph(content, properties=""):
    return f"<p><pPr>{properties}</pPr>{content if content.startswith('<') else make_run(content)}</p>"


def make_item(text, depth=0, list_id=1, properties=""):
    return make_paragraph(text, f'<numPr><ilvl val="{depth}"/><numId val="{list_id}"/></numPr>{properties}')


def make_field(instruction, result):
    begin, separate, end = (f'<r><fldChar fldCharType="{name}"/></r>' for name in ("begin", "separate", "end"))
    return f"{begin}<r><instrText>{instruction}</instrText></r>{separate}{make_run(result)}{end}"


def make_cell(content, properties=""):
    return f"<tc><tcPr>{properties}</tcPr>{content if content.startswith('<') else make_paragraph(content)}</tc>"


def make_row(*cells, properties=""):
    content = "".join(cell if cell.startswith("<tc>") else make_cell(cell) for cell in cells)
    return f"<tr><trPr>{properties}</trPr>{content}</tr>"


@pytest.fixture
def build_docx(build_zip):
    """Return a function that builds a document. Each keyword names a related part and its relationship."""

    def build(body, **parts):
        relationships = "".join(f'<Relationship Id="{name}" Type="x/{name}" Target="{name}.xml"/>' for name in parts)
        entries = {
            f"word/{name}.xml": content if isinstance(content, bytes) else f"<root {NAMESPACES}>{content}</root>"
            for name, content in parts.items()
        }
        entries["word/_rels/document.xml.rels"] = f"<Relationships>{relationships}</Relationships>"
        return build_zip(entries | {"word/document.xml": f"<document {NAMESPACES}><body>{body}</body></document>"})

    return build


@pytest.fixture
def read_body(read, build_docx):
    return lambda body, **parts: read("a.docx", build_docx(body, **parts))


def serialize_document(document):
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_saved_document_has_title_headings_lists_and_footer(read, get_headings):
    document = docx.Document()
    document.core_properties.title = "Lake Orm"
    document.add_heading("Depths")
    table = document.add_table(3, 3, "Light Grid")
    for index, text in enumerate(["Bay", "Bed", "Owner", "North", "mud", "Ida", "South", "", "Oda"]):
        table.cell(*divmod(index, 3)).text = text
    table.cell(1, 1).merge(table.cell(2, 1))
    document.add_heading("Method", 2)
    for text in ("Anchor.", "Sound."):
        document.add_paragraph(text, "List Number")
    document.add_comment(document.add_paragraph("Rest.", "List Bullet").runs, "For an hour.")
    document.sections[0].footer.add_paragraph("Survey 12")
    result = read("a.docx", serialize_document(document))
    assert result.documents[0].title == "Lake Orm"
    assert get_headings(result) == [(1, "Depths"), (2, "Method")]
    assert result.text.split("\n\n") == [
        "Survey 12",
        "Depths",
        "Bay: North; Bed: mud; Owner: Ida.\nBay: South; Bed: mud; Owner: Oda.",
        "Method",
        "1. Anchor.\n2. Sound.\n- Rest.",
        "Comment: For an hour.",
    ]


def test_localized_inherited_and_direct_outline_levels_are_headings(read_body, get_headings):
    styles = (
        '<style styleId="berschrift2"><name val="heading 2"/></style>'
        '<style styleId="Annex"><name val="Anhang"/><basedOn val="berschrift2"/></style>'
        '<style styleId="Body"><basedOn val="Annex"/><pPr><outlineLvl val="9"/></pPr></style>'
        '<style styleId="Cycle"><basedOn val="Cycle"/></style>'
    )
    body = "".join(
        make_paragraph(name, f'<pStyle val="{name}"/>') for name in ("berschrift2", "Annex", "Body", "Cycle")
    )
    body += make_paragraph("Direct", '<outlineLvl val="0"/>')
    body += make_paragraph("A clause in a heading style. " * 4, '<pStyle val="Annex"/>')
    assert get_headings(read_body(body, styles=styles)) == [(2, "berschrift2"), (2, "Annex"), (1, "Direct")]


def test_bold_and_large_lines_are_headings_without_styles(read, get_headings):
    document = docx.Document()
    for text, size in [("Harbour", 16), ("North basin", 11), ("Boats up to 12 m.", 0), ("Fee: 40 euros", 11), ("x", 0)]:
        run = document.add_paragraph().add_run(text)
        run.bold, run.font.size = bool(size), Pt(size or 11)
    assert get_headings(read("a.docx", serialize_document(document))) == [(1, "Harbour"), (2, "North basin")]


def test_bold_line_among_styled_headings_needs_a_number(read_body, get_headings):
    body = "".join(make_paragraph(text, '<outlineLvl val="0"/>') for text in ("Intro", "Classes"))
    body += "".join(make_paragraph(make_run(text, "<b/>")) + make_paragraph("Text.") for text in ("1. Pump", "Warning"))
    assert get_headings(read_body(body)) == [(1, "Intro"), (1, "Classes"), (2, "1. Pump")]


def test_list_numbers_continue_restart_and_skip_deleted_items(read_body):
    levels = [("upperRoman", "Article %1", ""), ("decimal", "%1.%2", "<isLgl/>"), ("lowerLetter", "(%3)", "")]
    definition = "".join(
        f'<lvl ilvl="{depth}"><numFmt val="{name}"/><lvlText val="{template}"/>{extra}</lvl>'
        for depth, (name, template, extra) in enumerate(levels)
    )
    numbering = (
        f'<abstractNum abstractNumId="7">{definition}</abstractNum><num numId="1"><abstractNumId val="7"/></num>'
        '<num numId="2"><abstractNumId val="7"/><lvlOverride ilvl="0"><startOverride val="9"/></lvlOverride></num>'
    )
    body = "".join(make_item("x", depth) for depth in (0, 1, 2, 2, 1, 2))
    body += make_item(f"<del>{make_run('x')}</del>", properties="<rPr><del/></rPr>") + make_item("x")
    body += make_item("x", 0, 2) * 2 + make_item("x", 0, 0)
    markers = [line.strip().removesuffix(" x") for line in read_body(body, numbering=numbering).text.splitlines()]
    assert markers == ["Article I", "1.1", "(a)", "(b)", "1.2", "(a)", "Article II", "Article IX", "Article X", "", "x"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('<r><sym font="Symbol" char="F0B1"/><t>2</t></r>', "±2"),
        (make_run("W", '<rFonts ascii="Symbol"/>'), "Ω"),
        ('<r><sym font="Wingdings" char="F0FE"/></r>', "☑"),
        (make_run("10") + "".join(make_run(text, '<vertAlign val="superscript"/>') for text in "-12"), "10⁻¹²"),
        (make_run("old ", "<dstrike/>") + make_run("new", '<strike val="false"/>'), "new"),
        (make_run("old ", '<rStyle val="Gone"/>') + make_run("new"), "new"),
        (make_run("new", "<rPrChange><rPr><strike/></rPr></rPrChange>"), "new"),
        (make_run("hidden ", "<vanish/>") + make_run("shown"), "shown"),
        (f"<del>{make_run('a')}</del><moveFrom>{make_run('b')}</moveFrom><ins>{make_run('c')}</ins>", "c"),
        (make_field('HYPERLINK "x"', "the form"), "the form"),
        (make_field(r'SYMBOL 109 \f "Symbol" \s 10', "") + make_run("g"), "µg"),
        (f"<sdt><sdtPr><alias val='a'/></sdtPr><sdtContent>{make_run('Ida')}</sdtContent></sdt>", "Ida"),
        (f"<sdt><sdtPr><showingPlcHdr/></sdtPr><sdtContent>{make_run('Click')}</sdtContent></sdt>{make_run('x')}", "x"),
        (
            '<r><fldChar fldCharType="begin"><ffData><ddList><result val="1"/><listEntry val="a"/><listEntry val="b"/>'
            '</ddList></ffData></fldChar><fldChar fldCharType="end"/></r>',
            "b",
        ),
        (f"<r><ruby><rt>{make_run('にほん')}</rt><rubyBase>{make_run('日本')}</rubyBase></ruby></r>", "日本"),
        (f"{make_run('1')}<oMath><f><num>{make_run('1')}</num><den>{make_run('2')}</den></f></oMath>", "1 1/2"),
        (
            f"<oMath><f><num>{make_run('a+b')}</num><den><rad><deg/><e><sSup><e>{make_run('x')}</e>"
            f"<sup>{make_run('3')}</sup></sSup></e></rad></den></f></oMath>",
            "(a+b)/√(x³)",
        ),
    ],
)
def test_inline_content_reads_as_printed(read_body, content, expected):
    assert (
        read_body(make_paragraph(content), styles='<style styleId="Gone"><rPr><strike/></rPr></style>').text == expected
    )


def test_notes_and_text_boxes_follow_their_paragraph_once(read_body):
    box = f"<txbxContent>{make_paragraph('Box.')}</txbxContent>"
    drawing = f"<AlternateContent><Choice><drawing>{box}</drawing></Choice><Fallback><pict>{box}</pict></Fallback>"
    anchors = (
        f'<r><endnoteReference id="2"/>{drawing}</AlternateContent></r><del><r><endnoteReference id="3"/></r></del>'
    )
    body = make_paragraph(make_run("One ") + anchors + make_run("sentence.")) + make_paragraph("Next.")
    endnotes = "".join(f'<endnote id="{number}">{make_paragraph(f"Note {number}.")}</endnote>' for number in (2, 3))
    assert read_body(body, endnotes=endnotes).text.split("\n\n") == ["One sentence.", "Note 2.", "Box.", "Next."]


def test_table_of_contents_is_omitted(read_body):
    body = make_paragraph(make_run("Fees") + make_field("PAGEREF _Toc1", "4")) + make_paragraph("Text.")
    assert read_body(body).text == "Text."


def test_cells_stay_under_their_headers(read_body):
    nested = f"<tbl>{make_row('Low:', '2 m')}</tbl>"
    rows = [
        make_row("Bay", "Owner", "Depth", properties="<tblHeader/>"),
        make_row("Ida", "4 m", properties='<gridBefore val="1"/>'),
        make_row(make_cell("East", '<gridSpan val="2"/>'), nested),
        make_row("Gone", "Oda", "1 m", properties="<del/>"),
        make_row("West", "Oda", make_paragraph(make_run("3 m") + '<r><footnoteReference id="1"/></r>')),
    ]
    footnotes = f'<footnote id="1">{make_paragraph("at low tide")}</footnote>'
    assert read_body(f"<tbl>{''.join(rows)}</tbl>", footnotes=footnotes).text.splitlines() == [
        "Owner: Ida; Depth: 4 m.",
        "Bay: East; Depth: Low: 2 m.",
        "Bay: West; Owner: Oda; Depth: 3 m (at low tide).",
    ]


def test_layout_table_keeps_its_sections(read_body, get_headings):
    cells = (make_paragraph(title, '<outlineLvl val="0"/>') + make_paragraph("Text.") for title in ("Left", "Right"))
    assert get_headings(read_body(f"<tbl>{make_row(*cells)}</tbl>")) == [(1, "Left"), (1, "Right")]


def test_smartart_is_a_nested_list_in_tree_order(read_body):
    points = "".join(f'<pt modelId="{name}"><t>{make_paragraph(name)}</t></pt>' for name in ("Cook", "Mate", "Captain"))
    links = '<cxn srcId="Captain" destId="Cook" srcOrd="1"/><cxn srcId="Captain" destId="Mate" srcOrd="0"/>'
    body = make_paragraph('<r><drawing><relIds r:dm="diagram"/></drawing></r>')
    assert read_body(body, diagram=points + links).text == "- Captain\n  - Mate\n  - Cook"


@pytest.mark.parametrize(
    "chunk",
    [
        b"<html><meta charset=latin1><p>Caf\xe9 shut.",
        b"MIME-Version: 1.0\nContent-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
        b"<p>Caf=C3=A9 shut.",
        rb"{\rtf1 Caf\'e9 shut.}",
        "Café shut.".encode("utf-16"),
        None,
    ],
)
def test_embedded_document_is_read_in_position(read_body, build_docx, chunk):
    body = f'{make_paragraph("A.")}<altChunk r:id="chunk"/>{make_paragraph("B.")}'
    assert read_body(body, chunk=chunk or build_docx(make_paragraph("Café shut."))).text == "A.\n\nCafé shut.\n\nB."


def test_repeated_part_counts_toward_size_limit(read_body, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNSTREAMED_CHARS", 10_000)
    assert "10,000 characters" in read_body('<altChunk r:id="chunk"/>' * 20, chunk=b"x" * 1_000).failures[0]


def test_table_with_every_row_marked_as_header_has_one_header_row(read_body):
    rows = [("Bay", "Owner"), ("North", "Ida"), ("South", "Oda")]
    body = f"<tbl>{''.join(make_row(*row, properties='<tblHeader/>') for row in rows)}</tbl>"
    assert read_body(body).text == "Bay: North; Owner: Ida.\nBay: South; Owner: Oda."


def test_cell_merged_in_both_directions_does_not_shift_later_rows(read_body):
    start = '<vMerge val="restart"/>'
    rows = [
        make_row("Bay", "Bed", "Depth", properties="<tblHeader/>"),
        make_row(make_cell("North", start), make_cell("", f"<hMerge/>{start}"), "4 m"),
        make_row(make_cell("", "<vMerge/>"), make_cell("", "<hMerge/><vMerge/>"), "5 m"),
        make_row("South", "mud", "6 m"),
    ]
    assert read_body(f"<tbl>{''.join(rows)}</tbl>").text.endswith("\nBay: South; Bed: mud; Depth: 6 m.")


@pytest.mark.parametrize(("is_enabled", "expected"), [(False, "Text."), (True, "Draft\n\nCopy\n\nText.")])
def test_first_and_even_page_margins_need_their_option(read, is_enabled, expected):
    document = docx.Document()
    document.add_paragraph("Text.")
    section = document.sections[0]
    section.first_page_header.add_paragraph("Draft")
    section.even_page_footer.add_paragraph("Copy")
    section.different_first_page_header_footer = document.settings.odd_and_even_pages_header_footer = is_enabled
    assert read("a.docx", serialize_document(document)).text == expected


def test_one_small_run_does_not_set_the_body_size(read_body, get_headings):
    body = make_paragraph(make_run("The harbour has berths for ") + make_run("12", '<sz val="12"/>'))
    assert get_headings(read_body(body + make_paragraph("Ida Voss") + make_paragraph("Text."))) == []
