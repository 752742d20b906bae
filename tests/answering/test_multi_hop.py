"""Comparisons and two-hop questions on a small set of office files."""

import pytest

import askspan

FILES = {
    "shop.csv": "Product,Price,Weight,Colour\nOak mast,310,12 kg,brown\nPine boom,95,9 lb,white\n"
    "Elm tiller,60,2 kg,brown\nRope ladder,95,,white\nTotal,560,,\n",
    "prices.csv": "Rank,Part,Cost\n" + "".join(f"{n},Bolt B{n},{(n * 37) % 401 + 5}\n" for n in range(1, 301)),
    "trams.md": "# Trams\n\n| Tram | Built | Seats | Length (m) |\n|---|---|---|---|\n"
    "| Lark | 1998 | 90 | 18.5 |\n| Swift | 2011 | 1,040 | 32 |\n| Wren | 2004 | 64 | 9 |\n",
    "lines.md": "# Bus lines\n\n| Line | Stops |\n|---|---|\n"
    + "".join(f"| Route R{n} | {(n * 7) % 151 + 2} |\n" for n in range(1, 150)),
    "plans.md": "# Plans\n\n| Feature | Basic | Premium |\n|---|---|---|\n| Price | $10 | $25 |\n| Users | 8 | 3 |\n",
    "towers.txt": "The Gull Tower was built in 1911. It is 48 metres tall.\n\n"
    "The Mill Tower was built in 1874. It is 31 metres tall.\n\nThe Salt Tower is painted white.",
    "staff.csv": "Name,Manager,Extension,Room\nIda Holm,Per Lund,301,A4\nPer Lund,Eva Strand,214,B2\n"
    "Eva Strand,,118,C7\nJon Aas,Per Lund,455,A9\n",
    "policy.md": "# Purchasing\n\nSmall orders are approved by Ida Holm. Large orders are approved by Eva Strand.\n\n"
    "# Keys\n\nKari Moe issues the keys.\n\n# Safety\n\nThe head of safety is Nils Berg.\n",
    "people.txt": "Nils Berg works in the Tromso office. Lena Vik works in the Bergen office.",
    "Alby.md": "# Alby\n\nAlby is a market town in Norshire. It has a weekly fair.\n",
    "Norshire.md": "# Norshire\n\nNorshire is a county in the east of Valland. Its chief crop is barley.\n",
    "Westmark.md": "# Westmark\n\nWestmark is a county in the south of Ostria. Its chief crop is flax.\n",
}

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    directory = tmp_path_factory.mktemp("office")
    for name, text in FILES.items():
        (directory / name).write_text(text, encoding="utf-8")
    with askspan.create(tmp_path_factory.mktemp("index") / "index", dense=False) as engine:
        engine.add_files(directory)
        yield engine


def assert_offsets_match(engine, answer):
    spans = [*answer.compared, *(answer.candidates if answer.kind == "span" else ())]
    assert all(engine.get(span.document_id).text[span.start : span.end] == span.text for span in spans)


@pytest.mark.parametrize(
    ("template", "names", "expected", "values"),
    [
        ("Which is cheaper, the {} or the {}?", ("Oak mast", "Pine boom"), "Pine boom", ["95", "310"]),
        ("Which costs more, the {} or the {}?", ("oak mast", "elm tiller"), "Oak mast", ["310", "60"]),
        ("Which is lighter, the {} or the {}?", ("Oak mast", "Elm tiller"), "Elm tiller", ["2 kg", "12 kg"]),
        ("Which tram is older, the {} or the {}?", ("Lark", "Swift"), "Lark", ["1998", "2011"]),
        ("Does the {} or the {} have more seats?", ("Lark", "Swift"), "Swift", ["1,040", "90"]),
        ("Which plan allows more users, {} or {}?", ("Basic", "Premium"), "Basic", ["8", "3"]),
        ("Which is taller, the {} or the {}?", ("Gull Tower", "Mill Tower"), "Gull Tower", ["48 metres", "31 metres"]),
        ("Which was built first, the {} or the {}?", ("Gull Tower", "Mill Tower"), "Mill Tower", ["1874", "1911"]),
        ("Which is white, the {} or the {}?", ("Oak mast", "Pine boom"), "Pine boom", []),
    ],
)
def test_comparison_in_either_name_order(office, template, names, expected, values):
    for answer in office.ask_many([template.format(*names), template.format(*reversed(names))]):
        assert (answer.answer, [value.text for value in answer.compared]) == (expected, values)
        assert_offsets_match(office, answer)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Which tram has the most seats?", "Swift"),
        ("Which tram is the shortest?", "Wren"),
        ("Which tram was built first?", "Lark"),
        ("What is the second oldest tram?", "Wren"),
        ("Which product is the most expensive?", "Oak mast"),
        ("What is the lowest product price?", "60"),
        ("What colour is the cheapest product?", "brown"),
        ("How many seats does the newest tram have?", "1,040"),
        ("When was the longest tram built?", "2011"),
        ("Which tram offers the fewest seats?", "Wren"),
        ("Which brown product costs the most?", "Oak mast"),
        ("Which part is the cheapest?", f"Bolt B{min(range(1, 301), key=lambda n: n * 37 % 401)}"),
        ("Which line has the most stops?", f"Route R{max(range(1, 150), key=lambda n: n * 7 % 151)}"),
    ],
)
def test_superlative_over_whole_column(office, question, expected):
    answer = office.ask(question)
    assert answer.answer == expected
    assert len(answer.compared) > 1
    assert_offsets_match(office, answer)


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("Which is heavier, the Oak mast or the Pine boom?", "units differ"),
        ("Which is heavier, the Oak mast or the Rope ladder?", "no value"),
        ("Which is cheaper, the Oak mast or the Oak boom?", "no value"),
        ("Which is cheaper, the Pine boom or the Rope ladder?", "equal"),
        ("Which is taller, the Mill Tower or the Salt Tower?", "no value"),
        ("Which tram has more doors, the Lark or the Swift?", "no value"),
        ("Which product is the heaviest?", "no value"),
        ("Who painted the tram with the most seats?", ""),
        ("Which airship has the most seats?", ""),
        ("What is the extension of the person who issues the keys?", "Kari Moe"),
        ("What is the extension of the person who repairs the lifts?", ""),
        ("What is the salary of the person who approves large orders?", "Eva Strand"),
    ],
)
def test_abstains(office, question, reason):
    answer = office.ask(question)
    assert answer.answer is None
    assert reason in answer.reason


def test_yes_no_comparison(office):
    assert office.ask("Is the Pine boom cheaper than the Oak mast?").answer == "yes"
    assert office.ask("Is the Oak mast cheaper than the Pine boom?").answer == "no"


def test_both_requires_each_name(office):
    assert office.ask("Are Norshire and Westmark both counties?").answer == "yes"
    assert office.ask("Are Norshire and Westmark both in Valland?", force=True).answer == "no"


def test_condition_is_not_a_superlative(office):
    assert office.ask("Which tram was built after 1998?").compared == ()


def test_comparison_in_given_context(office):
    context = "A kayak costs £18 an hour. A canoe costs £24 an hour."
    answer = office.read("Which is cheaper, a canoe or a kayak?", context)
    assert answer.answer == "kayak"
    assert [context[value.start : value.end] for value in answer.compared] == ["£18 an hour", "£24 an hour"]


def test_claim_that_compares_values(office):
    assert office.check("The Wren is newer than the Lark.").verdict == "supported"
    assert office.check("The Lark is newer than the Wren.").verdict == "refuted"


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [("Alby is in Valland.", "supported"), ("Alby is in a county whose chief crop is flax.", "refuted")],
)
def test_claim_joins_two_passages(office, claim, verdict):
    result = office.check(claim)
    assert result.verdict == verdict
    assert {evidence.title for evidence in result.evidence} == {"Alby", "Norshire"}


def test_filters_restrict_compared_rows(office):
    assert office.ask("Which product is the cheapest?", filters={"Price": ["310", "60"]}).compared[-1].text == "310"
    assert office.ask("Which is cheaper, the Oak mast or the Pine boom?", filters={"Colour": "brown"}).answer is None


@pytest.mark.parametrize(
    ("question", "expected", "bridge"),
    [
        ("What is the extension of the person who approves large orders?", "118", "Eva Strand"),
        ("Which room is the person who approves small orders in?", "A4", "Ida Holm"),
        ("What is the extension of Ida Holm's manager?", "214", "Per Lund"),
        ("Who is the manager of Ida Holm's manager?", "Eva Strand", "Per Lund"),
        ("Which office does the head of safety work in?", "Tromso", "Nils Berg"),
        ("What is the chief crop of the county where Alby is?", "barley", "Norshire"),
    ],
)
def test_second_hop(office, question, expected, bridge):
    answer = office.ask(question)
    assert expected in answer.answer
    (hop,) = answer.candidates[0].hops
    assert hop.bridge == bridge
    assert office.get(hop.document_id).text[hop.start :].startswith(hop.text)
    assert_offsets_match(office, answer)


def test_plain_question_has_no_second_hop(office):
    answer = office.ask("Who approves large orders?")
    assert (answer.answer, answer.candidates[0].hops) == ("Eva Strand", ())
    assert "second hop" not in answer.timings_ms
