"""Comparisons over tables with identifiers, unit columns, references and conditions."""

import pytest

import askspan

FILES = {
    "crew.csv": "Crew ID,Name,Deck,Port,Supervisor,Age,Start date,Wage\n"
    "71,Runa Berg,Fore,Oban,Leif Moen,61,2022-02-01,300\n72,Tor Vang,Fore,Wick,Leif Moen,24,2010-05-03,280\n"
    "73,Leif Moen,Aft,Oban,Gro Eide,40,2015-08-09,450\n",
    "yards.csv": "Yard,Fee,Currency,Priority\nHolm,800,EUR,1\nKure,9000,JPY,3\nVigo,650,EUR,2\n",
    "orders.csv": "Order,Buyer,Amount\n901,Askel,700\n902,Birk,1100\n903,Askel,600\n",
    "gear.md": "# Gear\n\n## Oars\n\n| Gear | Wood | Price | Weight | In stock |\n|---|---|---|---|---|\n"
    "| Ash oar | Ash | £90 | 9 kg | yes |\n| Fir oar | Fir | £40 | 2 kg | no |\n\n## Masts\n\n"
    "| Gear | Wood | Price | Weight | In stock |\n|---|---|---|---|---|\n"
    "| Tall mast | Oak | £700 | 80 kg | yes |\n| Stub mast | Elm | £30 | 5 kg | no |\n",
    "fleet.md": "# Fleet\n\n| Base | Tug | Horsepower | State |\n|---|---|---|---|\n| East | Bull | 400 | Refitted |\n"
    "| | Ox | 950 | Not refitted |\n| West | Ram | 610 | Refitted |\n",
    "berths.md": "# Berths\n\n| Berth | Monthly rent |\n|---|---|\n| Quayside | $50 |\n| Inner | $70 |\n\n"
    "# Moorings\n\n| Mooring | Annual rent |\n|---|---|\n| Outer | $200 |\n| Creek | $300 |\n",
    "east.csv": "Kiosk,Takings\n" + "".join(f"Kiosk E{n},{500 + n}\n" for n in range(30)),
    "west.csv": "Kiosk,Takings\n" + "".join(f"Kiosk W{n},{900 if n == 17 else 100 + n}\n" for n in range(30)),
    "pilots.txt": "Una Dahl is from Bergen.\n\nSven Aker is from Malmo.\n\nEli Rud is from Bergen.\n\nJo Lie cooks.",
}

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def harbour(tmp_path_factory, engine):
    directory = tmp_path_factory.mktemp("harbour")
    for name, text in FILES.items():
        (directory / name).write_text(text, encoding="utf-8")
    with askspan.create(tmp_path_factory.mktemp("index") / "index", dense=False) as created:
        created.add_files(directory)
        yield engine.with_store(created.store)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who is the oldest in the crew?", "Runa Berg"),
        ("Who earns more, Leif Moen or Tor Vang?", "Leif Moen"),
        ("Which is cheaper, Holm or Vigo?", "Vigo"),
        ("Which order is the largest?", "902"),
        ("Which gear is the most expensive?", "Tall mast"),
        ("Which gear is the cheapest?", "Stub mast"),
        ("Which gear in stock is the cheapest?", "Ash oar"),
        ("Which tug has the most horsepower?", "Ox"),
        ("Which refitted tug has the most horsepower?", "Ram"),
        ("Which kiosk has the highest takings?", "Kiosk W17"),
        ("Which kiosk has the lowest takings?", "Kiosk W0"),
        ("Does Leif Moen have the highest wage?", "yes"),
        ("Is the Fir oar the cheapest gear?", "no"),
    ],
)
def test_comparison_uses_correct_rows_and_column(harbour, question, expected):
    assert harbour.ask(question).answer == expected


@pytest.mark.parametrize(
    "question",
    [
        "Who earns more, Gro Eide or Tor Vang?",
        "Which deck has the most crew?",
        "Which yard is the cheapest?",
        "Which yard has the highest priority?",
        "Which buyer has the most amount?",
        "Which is cheaper per kg, the Ash oar or the Fir oar?",
        "Which is cheaper, the Ash paddle or the Tall mast?",
        "What are the 2 cheapest gear items?",
        "Which is cheaper, Quayside or Outer?",
        "How much cheaper is the Fir oar than the Ash oar?",
        "Are Una Dahl and Jo Lie from the same town?",
        "Do Runa Berg and Tor Vang have the same dentist?",
    ],
)
def test_undecidable_comparison_abstains(harbour, question):
    assert harbour.ask(question).answer is None


@pytest.mark.parametrize(
    ("question", "expected", "values"),
    [
        ("Are Una Dahl and Sven Aker from the same town?", "no", ["Malmo", "Bergen"]),
        ("Is Una Dahl from the same town as Eli Rud?", "yes", ["Bergen", "Bergen"]),
        ("Are Runa Berg and Tor Vang from different ports?", "yes", ["Oban", "Wick"]),
        ("Do Runa Berg and Tor Vang have the same supervisor?", "yes", ["Leif Moen", "Leif Moen"]),
        ("Do the Ash oar and the Fir oar cost the same?", "no", ["£90", "£40"]),
    ],
)
def test_equality_compares_both_values(harbour, question, expected, values):
    answer = harbour.ask(question)
    assert (answer.answer, [value.text for value in answer.compared]) == (expected, values)
