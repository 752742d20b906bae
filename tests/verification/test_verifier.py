"""Verification with the real readers, as a caller meets it."""

import random
from itertools import pairwise

import pytest

from askspan.answering.executor import run_task
from askspan.modes import MODE_CONFIGS

MODES = ["fast", "balanced", "accurate"]
MILL = [
    "The Harrow Mill stands on the east bank of the Lenn, two miles below the town.",
    "After a run of poor harvests, Oda Brenn sold the mill in 1742 and retired to the coast.",
    "Its wheel was replaced by a turbine in the following century.",
    "The building now houses a small museum of rural life.",
]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("question", "context", "phrase"),
    [
        ("Who sold the mill in 1742?", "Oda Brenn sold the mill in 1850.", "in 1742"),
        ("Who sold the mill in 1742?", "Oda Brenn bought the mill in 1742.", "sold"),
        ("Who bought the mill in 1742?", " ".join(MILL), "bought"),
        ("Who sold the mill in 1751?", " ".join(MILL), "in 1751"),
        ("Who designed the Tarn Bridge?", "The Kessel Bridge was designed by Ida Voss.", "the Tarn Bridge"),
        (
            "When did the Tarn Bridge open?",
            "The Kessel Bridge spans the Lenn at Aarau. It opened in 1931, after four years of work.",
            "the Tarn Bridge",
        ),
        ("who designed the tarn bridge", "The Kessel Bridge was designed by Ida Voss.", "the tarn bridge"),
        ("What is the largest lake in Norland?", "The smallest lake in Norland is Lake Orm.", "the largest lake"),
        ("What is the capital of Iceland?", "The capital of Ireland is Dublin.", "of Iceland"),
        ("What is the capital of Niger?", "The capital of Nigeria is Abuja.", "of Niger"),
        ("When was Ida Voss born?", "Ida Voss died in 1960.", "born"),
    ],
)
def test_abstains_on_unsupported_phrase(engine, mode, question, context, phrase):
    answer = engine.read(question, context, mode=mode)
    assert (answer.answer, answer.reason) == (None, f'nothing supports "{phrase}"')
    assert engine.read(question, context, mode=mode, force=True).answer


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("question", "context", "expected"),
    [
        ("Who sold the mill in 1742?", " ".join(MILL), "Oda Brenn"),
        ("Who sold the mill in 1742?", "Oda Brenn sold the mill in 1742.", "Oda Brenn"),
        ("Who bought the mill?", "The mill was purchased by Oda Brenn.", "Oda Brenn"),
        ("Who built the Tarn Bridge?", "The Tarn Bridge was erected by Ida Voss.", "Ida Voss"),
        ("When did the Tarn Bridge open?", "The Tarn Bridge spans the Lenn. It opened in 1931.", "1931"),
        ("Who desinged the Kesel Bridge?", "The Kessel Bridge was designed by Ida Voss.", "Ida Voss"),
        ("Who wrote the novel?", "The book was written by Ida Voss in 1931.", "Ida Voss"),
        ("How much does the car weigh?", "The vehicle has a mass of 900 kg.", "900 kg"),
        ("Who bought the mill?", "Oda Brenn sold the mill to Anton Reeve in 1742.", "Anton Reeve"),
        ("What is Ida's nationality?", "Ida is a Norwegian editor.", "Norwegian"),
        ("What does NaN stand for?", "A missing value is stored as NaN (Not a Number).", "Not a Number"),
        ("who won the 3rd race", "Ida Voss won the third race, and Oda Brenn won the fourth.", "Ida Voss"),
    ],
)
def test_paraphrased_question_is_answered(engine, mode, question, context, expected):
    assert engine.read(question, context, mode=mode).answer == expected


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("index", [0, 2, 4])
@pytest.mark.parametrize("distractor", ["Anton Reeve sold the mill in 1851.", "Anton Reeve bought the mill in 1742."])
def test_distractor_is_outranked_at_any_position(engine, mode, index, distractor):
    context = " ".join([*MILL[:index], distractor, *MILL[index:]])
    best = engine.read("Who sold the mill in 1742?", context, mode=mode, force=True).candidates[0]
    assert best.text == context[best.start : best.end] == "Oda Brenn"


def test_distractor_is_outranked_in_long_context(engine):
    filler = "Rain fell all day. " * 150
    context = f"{filler}Anton Reeve sold the mill in 1851. {' '.join(MILL)} {filler}"
    best = engine.read("Who sold the mill in 1742?", context).candidates[0]
    assert best.text == context[best.start : best.end] == "Oda Brenn"


def test_alignment_links_each_question_phrase(engine):
    context = " ".join(MILL)
    alignment = engine.read("Who sold the mill in 1742?", context).candidates[0].alignment
    assert [(link.part, link.role, context[link.start : link.end], link.supported) for link in alignment.links] == [
        ("Who", "answer", "Oda Brenn", True),
        ("sold", "predicate", "sold", True),
        ("the mill", "argument", "the mill", True),
        ("in 1742", "argument", "in 1742", True),
    ]
    assert alignment.gap < engine.read("Who sold the mill in 1751?", context).candidates[0].alignment.gap


def test_link_to_another_sentence_covers_whole_mention(engine):
    context = "The Harrow Lane pottery stands by the river. Oda Brenn lit the first kiln in 1931."
    links = engine.read("Who lit the first kiln at the Harrow Lane pottery?", context).candidates[0].alignment.links
    assert links[-1].support == context[links[-1].start : links[-1].end] == "Harrow Lane pottery"


def test_title_counts_as_support(engine):
    verifier, pair = engine.models.get_verifier(), ("when did the tarn bridge open", "It opened in 1931.")
    outputs = (run_task(verifier.reader.read(*pair, title=title)) for title in ("", "Tarn Bridge"))
    untitled, titled = (run_task(verifier.verify(output, 0.15))[0] for output in outputs)
    assert (untitled.unsupported, titled.unsupported) == ("the tarn bridge", None)
    assert titled.logit > max(0, untitled.logit)


@pytest.mark.parametrize("mode", MODES)
def test_any_text_gives_ordered_spans_that_do_not_overlap(engine, mode):
    rng = random.Random(0)
    vocabulary = "who what how many not the mill sold bought 1742 1851 Oda Tarn . . , ? - 's ( \" 🦉 東京 _"
    words = [*vocabulary.split(), "\n\n"]
    reader, verifier = engine.models.get_reader(), engine.models.get_verifier()
    for _ in range(25):
        question, text = (" ".join(rng.choices(words, k=rng.randint(1, max_words))) for max_words in (8, 30))
        output = run_task(reader.read(question.strip() or "?", text))
        verified = run_task(verifier.verify(output, MODE_CONFIGS[mode].context_read.escalation_threshold))
        assert [span.logit for span in verified] == sorted((span.logit for span in verified), reverse=True)
        offsets = sorted((span.span.start, span.span.end) for span in verified)
        assert all(end <= start for (_, end), (start, _) in pairwise(offsets))
