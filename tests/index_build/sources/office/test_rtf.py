import pytest

HEADER = (
    r"{\rtf1\ansi\ansicpg1252\deff0{\fonttbl{\f0 Times;}{\f1\fcharset2 Symbol;}{\f2\fcharset204 Arial;}"
    r"{\f3\fcharset128 Mincho;}}{\stylesheet{\s1 heading 1;}{\s2\outlinelevel1 Titre;}{\s3\sbasedon1 Annex;}}"
    r"{\info{\title Caf\'e9 rules}{\author Ida}}"
)


@pytest.fixture
def read_body(read):
    return lambda body: read("a.rtf", f"{HEADER}{body}}}")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (r"50 {\f1 m}g, 10{\super 6}", "50 µg, 10⁶"),
        (r"{\strike a}{\v b}{\deleted c}\strike d\strike0 e", "e"),
        (r"\'80 {\f2\'cf\'f0} {\f3\'93\'fa}", "€ Пр 日"),
        (r"\u8364?\uc2\u-10179??\u-8704\'3f\'3f \{a\\\}", "€😀 {a\\}"),
        ("li\r\nne\\\nnext", "line\n\nnext"),
        (r'{\field{\*\fldinst HYPERLINK "x"}{\fldrslt form}}', "form"),
        (r'{\field{\*\fldinst SYMBOL 177 \\f "Symbol"}{\fldrslt\f1}}2', "±2"),
        (r"a{\pict\bin2 }} 00ff}{\*\unknown b}c", "ac"),
        (r"{\mmath{\*\moMath{\mf{\mnum{\mr 3}}{\mden{\mr 4}}}}{\mmathPict{\pict 00}}} cup", "3/4 cup"),
        (r"One{\footnote\chftn Note.} {\shp{\*\shpinst{\sp x}{\shptxt Box.}}}two.", "One two.\n\nNote.\n\nBox."),
        (r"{\listtext 2.2\tab}\ls1 Rent\par{\listtext\f1\'b7\tab}Keys\par", "2.2 Rent\n- Keys"),
        (r"One.\page Two.", "One.\nTwo."),
        (r"{\footer Survey 12}Text.", "Survey 12\n\nText."),
    ],
)
def test_text_reads_as_printed(read_body, body, expected):
    assert read_body(body).text == expected


def test_title_and_heading_styles(read_body, get_headings):
    result = read_body(r"\pard\s1 A\par\pard\s2 B\par\pard Text.\par\pard\s3 C\par")
    assert result.documents[0].title == "Café rules"
    assert get_headings(result) == [(1, "A"), (2, "B"), (1, "C")]


def test_merged_cells_stay_under_their_headers(read_body):
    body = (
        r"\trowd\trhdr\cellx1000\cellx2000\cellx3000\pard\intbl Bay\cell Bed\cell Depth\cell\row"
        r"\trowd\cellx990\clvmgf\cellx2000\cellx3000 North\cell mud\cell 4 m\cell\row"
        r"\trowd\cellx1000\clvmrg\cellx2000\cellx3000 South\cell\cell 5 m\cell\row"
        r"\trowd\cellx1990\cellx3000 East\cell 6 m\cell\row\pard After."
    )
    assert read_body(body).text == (
        "Bay: North; Bed: mud; Depth: 4 m.\nBay: South; Bed: mud; Depth: 5 m.\nBay: East; Depth: 6 m.\n\nAfter."
    )


def test_bad_file_error_names_cause(read):
    assert "not in RTF format" in read("a.rtf", "text").failures[0]
    assert "truncated" in read("a.rtf", HEADER + "text").failures[0]
    assert "128 levels" in read("a.rtf", HEADER + "{" * 200).failures[0]


def test_ansi_font_overrides_document_code_page(read):
    content = r"{\rtf1\ansicpg1251{\fonttbl{\f0 Arial;}{\f1\fcharset0 Arial;}}\f0\'cf\'f0 \f1 caf\'e9}"
    assert read("a.rtf", content).text == "Пр café"


def test_heading_in_text_box_starts_no_section(read_body, get_headings):
    result = read_body(r"\pard\s1 A\par\pard One.{\shp{\*\shpinst{\shptxt\s1 Box\par}}}\par Two.\par")
    assert (result.text, get_headings(result)) == ("A\n\nOne.\n\nBox\n\nTwo.", [(1, "A")])
