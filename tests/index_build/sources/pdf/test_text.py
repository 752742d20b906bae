"""Characters and words: scripts, accents, symbols, hyphens, writing direction and rotation."""

import pytest

from tests.index_build.sources.pdf.support import build_unicode_map, draw_lines, draw_rule, draw_text

LEAD_IN = "The harbour board has ruled that every owner of a boat must buy a"


def draw_operators(operators):
    return f"BT /R 10 Tf 72 600 Td {operators} ET"


def draw_script(text, rise):
    return f" /R 7 Tf {rise} Ts ({text}) Tj /R 10 Tf 0 Ts "


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (f"(It holds 10) Tj {draw_script('12', 4)} ( spores.) Tj", "It holds 10¹² spores."),
        (f"(Add 10) Tj {draw_script('-3', 4)} ( m) Tj {draw_script('2', 4)} (.) Tj", "Add 10⁻³ m²."),
        (f"(Pure H) Tj {draw_script('2', -2)} (O on the 3) Tj {draw_script('rd', 4)}", "Pure H2O on the 3rd"),
        (f"(Add 1) Tj {draw_script('3', 4)} /R 7 Tf -3.5 Ts [556 (4)] TJ /R 10 Tf 0 Ts ( cups) Tj", "Add 1 3/4 cups"),
        (f"(Then x) Tj {draw_script('n', 4)} ( and e) Tj {draw_script('a+b', 4)}", "Then x^n and e^(a+b)"),
        (r"(Add 50 \265g to \276 cup.) Tj", "Add 50 µg to ¾ cup."),
        (r"(Add 50 ) Tj /S 10 Tf (m) Tj /R 10 Tf (g if ) Tj /S 10 Tf (\263) Tj /R 10 Tf ( 5.) Tj", "Add 50 µg if ≥ 5."),
        (
            r"[(Ren) -110 (\264) 443 (ee M) -110 (\250) 443 (uller, Franc) 416 (\270) -83 (ois)] TJ",
            "Renée Müller, François",
        ),
        (r"(By ) Tj 2.5 Ts [-167 (\264)] TJ 0 Ts [500 (Emile.)] TJ", "By Émile."),
        ("(Run `make` in ~ada, then a^b.) Tj", "Run `make` in ~ada, then a^b."),
        ("(Kilns . . . . . . . . . . . . 12) Tj", "Kilns ... 12"),
    ],
)
def test_glyphs_become_text(read_pdf, operators, expected):
    assert read_pdf(draw_operators(operators)).text.replace("μ", "µ") == expected


def test_ligature_and_astral_character(read_pdf):
    document = read_pdf(draw_text("oAce B lit", font="U"), objects={3: build_unicode_map(["ﬃ", "🦉"])})
    assert document.text == "office 🦉 lit"


def test_rule_between_words_is_an_underscore(read_pdf):
    content = (
        draw_text("max", size=10, font="M") + draw_rule(90.5, 100, 94, 100) + draw_text("size", 94, size=10, font="M")
    )
    assert read_pdf(content).text == "max_size"


@pytest.mark.parametrize(("numerator", "expected"), [("a + b", "x = (a + b)/2 m"), ("12345", "x = 12345/2 m")])
def test_stacked_fraction_is_linear(read_pdf, numerator, expected):
    parts = [("x =", 72, 100), (numerator, 96, 93), ("2", 108, 107), ("m", 132, 100)]
    content = "".join(draw_text(*part, size=10, font="M") for part in parts) + draw_rule(96, 97.5, 126, 97.5)
    assert read_pdf(content).text == expected


def test_underlined_number_above_total_is_not_a_fraction(read_pdf):
    content = draw_text("Fee 40", size=10, font="M") + draw_text("55", 96, 112, 10, "M") + draw_rule(96, 102, 108, 102)
    assert read_pdf(content).text.split() == ["Fee", "40", "55"]


def test_struck_text_is_removed_and_underlined_text_stays(read_pdf):
    content = (
        draw_text("Fee: 40 now 55", size=10, font="M") + draw_rule(102, 97, 114, 97) + draw_rule(144, 102, 156, 102)
    )
    assert read_pdf(content).text == "Fee: now 55"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("weather-", "proof", "weather-proof"),
        ("fire-", "resistant", "fire-resistant"),
        ("self-", "righting", "self-righting"),
        ("state-of-the-", "art", "state-of-the-art"),
        ("12-", "metre", "12-metre"),
        ("Anglo-", "Saxon", "Anglo-Saxon"),
        ("two-", "or three-man", "two- or three-man"),
        ("tarpau-", "lin", "tarpaulin"),
        ("wash-", "able", "washable"),
        ("under-", "water", "underwater"),
        ("https://example.org/", "shop/list.html", "https://example.org/shop/list.html"),
    ],
)
def test_hyphen_at_line_end(read_pdf, first, second, expected):
    assert read_pdf(draw_lines([f"{LEAD_IN} {first}", f"{second} cover."])).text == f"{LEAD_IN} {expected} cover."


def test_spelling_elsewhere_decides_hyphen(read_pdf):
    lines = [f"{LEAD_IN} zor-", f"bix. {LEAD_IN} sail-", "bag. Any zor-bix fits a sailbag."]
    assert read_pdf(draw_lines(lines)).text == f"{LEAD_IN} zor-bix. {LEAD_IN} sailbag. Any zor-bix fits a sailbag."


@pytest.mark.parametrize("page_rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("matrix", ["1 0 0 1 0 0", "0 1 -1 0 792 0", "-1 0 0 -1 612 792", "0 -1 1 0 -300 792"])
def test_rotation_keeps_word_and_line_order(read_pdf, page_rotation, matrix):
    words = [("Keys", 72, 300), ("hang", 100, 300), ("by", 128, 300), ("the", 72, 314), ("door.", 91, 314)]
    content = f"{matrix} cm {''.join(draw_text(*word) for word in words)}"
    assert read_pdf(content, page_entries=f"/Rotate {page_rotation}").text == "Keys hang by the door."


def test_cjk_lines_join_without_space(read_pdf):
    content = draw_lines(["ABCDEFGABCDEFGAB", "CDEFGH"], font="U")
    document = read_pdf(content, objects={3: build_unicode_map("港口管理处开放。")})
    assert document.text == "港口管理处开放" * 3 + "。"


def test_vertical_cjk_lines_read_from_right_to_left(read_pdf):
    content = draw_lines("ABCDEFG" * 2, x=300, font="U", leading=11) + draw_lines(
        "ABCDEFGH", x=285, font="U", leading=11
    )
    assert read_pdf(content, objects={3: build_unicode_map("港口管理处开放。")}).text == "港口管理处开放" * 3 + "。"


@pytest.mark.parametrize("ligature", ["لا", "ﻼ"])
def test_arabic_line_is_in_logical_order(read_pdf, ligature):
    letters = ["س", ligature, "م", "ع", "ا"]
    document = read_pdf(draw_text("CBA 2019 CED CBA", font="U"), objects={3: build_unicode_map(letters)})
    assert document.text == "سلام عام 2019 سلام"


def test_groff_character_spacing_is_a_space(read_pdf):
    content = draw_operators("(each fil) Tj 2.8 Tc (ei) Tj 0 Tc [280 (s kept)] TJ")
    assert (
        read_pdf(content, objects={5: "<< /Creator (groff version 1.23) >>"}, trailer="/Info 5 0 R").text
        == "each file is kept"
    )
