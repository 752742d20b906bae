import pytest


def test_markdown_yields_rendered_text_and_front_matter(read):
    content = (
        "---\ntitle: Lake Orm\ntags: [cold, deep]\nyear: 2020\n---\n# Orm\n\nMapped by **Ida**\n[Voss](http://example.org).\n\n"
        "| Bay | Depth |\n| --- | --- |\n| North | 4 m |\n\n```\nif a < b:\n    go()\n```\n"
    )
    (document,) = read("a.md", content).documents
    assert (document.title, document.metadata) == ("Lake Orm", {"tags": ["cold", "deep"], "year": "2020"})
    assert document.text == "Orm\n\nMapped by Ida Voss.\n\nBay: North; Depth: 4 m.\n\nif a < b:\n    go()"
    assert read("b.md", "# Kiln\nLit.").documents[0].title == "Kiln"
    assert read("b.md", "---\nNot front matter.\n\n---\nLit.").text == "Not front matter.\n\nLit."


@pytest.mark.parametrize(
    "text",
    [
        "Put it in a <template> element.",
        "Wrap it in <script> and </script> tags.",
        "<script> tags are blocked.",
        "<title> sets the name.",
        "<style>",
        "It returns Map<S> or List<Invoice>.",
        "Run copy <source> <path>.",
    ],
)
def test_tag_in_prose_is_text(read, text):
    assert read("a.md", f"{text}\n\nLit.").text == f"{text}\n\nLit."


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("On ~~Monday~~ <b>Friday</b>,<br>10<sup>6</sup>.<!-- no -->", "On Friday,\n10⁶."),
        ("<script>\nalert(1)\n\nalert(2)\n</script>\n\nLit.", "Lit."),
        ("<div>Use <textarea> here.</div>\n\nLit.", "Use <textarea> here.\n\nLit."),
        ("4. Fill.\n4. Light.\n   - Gently", "4. Fill.\n5. Light.\n  - Gently"),
        ("Lit.[^a]\n\nCold.\n\n[^a]: By Oda.", "Lit.\n\nBy Oda.\n\nCold."),
        ("Lit.\n\n[^a]: Never cited.", "Lit.\n\nNever cited."),
        ("AC\n: Air cooling", "AC: Air cooling."),
    ],
)
def test_markup_is_rendered_as_text(read, markup, expected):
    assert read("a.md", markup).text == expected


def test_nesting_over_limit_is_rejected(read):
    assert "Nesting depth exceeds" in read("a.md", "> " * 200 + "Deep.").failures[0]


@pytest.mark.parametrize("opener", ["[", "![", "^[", "[a "])
def test_open_brackets_over_limit_are_rejected(read, opener):
    assert "Nesting depth exceeds the limit of 2,000" in read("a.md", "]" * 5_000 + opener * 200_000 + "]").failures[0]


def test_closed_brackets_and_code_blocks_are_not_limited(read):
    assert read("a.md", "[a] " * 2_001 + "\n\n```\n" + "[" * 2_001 + "\n```").text.count("[") == 4_002


def test_front_matter_title_that_is_list_is_joined(read):
    assert read("a.md", "---\ntitle: [Kilns, Weirs]\n---\nLit.").documents[0].title == "Kilns, Weirs"
