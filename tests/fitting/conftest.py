"""A miniature data directory in the layout that `python -m fitting --data` expects."""

import json
import lzma
from dataclasses import replace

import pytest

import askspan
from askspan.text.sentences import split_sentences
from askspan.text.tagger import tag_text
from fitting.config import FittingConfig
from fitting.data.splits import TEST_SPLIT_SIZES

PARAGRAPHS = {
    "Kessel Mill": (
        "Kessel Mill is a watermill on the Lenn. Oda Brenn sold the mill in 1742. Jon Hale sold its wheel in 1760.",
        {"Who sold the mill in 1742?": "Oda Brenn", "Who was a seller at the large mill?": "Oda Brenn"},
    ),
    "Lake Orm": (
        "Lake Orm is a glacial lake. Ida Voss mapped the northern shore in 1931. Per Dahl mapped the south in 1950.",
        {"When did Ida Voss map the northern shore?": "1931", "Who mapped a part of the lake?": "Ida Voss"},
    ),
    "Sill Bridge": (
        "Sill Bridge is a toll bridge. Tomas Lind built the first arch in 1803. A flood destroyed the parapet in 1829.",
        {"Who built the first arch in 1803?": "Tomas Lind", "When did the bridge change?": "1829"},
    ),
    "Marrow Choir": (
        "The Marrow Choir is an amateur ensemble. Nils Aker founded it in Bergen. The singers won a medal in 1988.",
        {"Where did Nils Aker found the choir?": "Bergen", "When did the singers win a medal?": "1988"},
    ),
}
"""Text and answers by title. Some questions are ambiguous, so that the verifier has several candidates to rank."""


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with (lzma.open if path.suffix == ".xz" else open)(path, "wt", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def build_squad_dataset(*, answerable):
    articles = []
    for title, (text, answers) in PARAGRAPHS.items():
        questions = [
            {"id": question, "question": question, "answers": [{"text": answer, "answer_start": text.index(answer)}]}
            for question, answer in answers.items()
        ]
        if not answerable:
            questions = [{"id": title, "question": f"Who painted {title}?", "answers": [], "is_impossible": True}]
        articles.append({"title": title, "paragraphs": [{"context": text, "qas": questions}]})
    return {"data": articles}


def write_skills_datasets(directory):
    datasets = {"boolq": [], "fever-symmetric": [], "cosmosqa": [], "commonsenseqa": []}
    for index, (title, (text, answers)) in enumerate(PARAGRAPHS.items()):
        is_true, (question, answer) = index % 2 == 0, next(iter(answers.items()))
        claim = text.partition(". ")[0] + "." if is_true else f"{title} is a volcano."
        yes_no_question = f"is {title} mentioned here" if is_true else f"is {title} a volcano"
        datasets["boolq"].append({"question": yes_no_question, "passage": text, "label": is_true})
        label = "SUPPORTS" if is_true else "REFUTES"
        datasets["fever-symmetric"].append({"claim": claim, "evidence": text, "label": label})
        choice = {"question": question, "choices": ["a dragon", answer], "label": 1}
        datasets["cosmosqa"].append({**choice, "context": text})
        datasets["commonsenseqa"].append({**choice, "context": ""})
    for name, records in datasets.items():
        write_jsonl(directory / f"{name}.jsonl.xz", records)


def write_reading_datasets(directory):
    """Write the sets whose answers are parts of one answer. Each passage's last question has all of them."""
    rows = []
    for title, (text, answers) in PARAGRAPHS.items():
        spans = {question: [{"text": answer, "start": text.index(answer)}] for question, answer in answers.items()}
        spans[f"what is known about {title}"] = [span for (span,) in spans.values()]
        rows.append({"title": title, "context": text, "qas": [{"question": q, "answers": spans[q]} for q in spans]})
    text, towns = "The Lenn flows through Aldwick, Brayford and Corham.", ("Aldwick", "Brayford", "Corham")
    answers = [{"text": town, "start": text.index(town)} for town in towns]
    rows.append(
        {"title": "Lenn", "context": text, "qas": [{"question": "which towns are on the lenn", "answers": answers}]}
    )
    for name in ("nq-train-qed", "nq-multispan-expand-train", "nq-train-clapnq-sentences", "hotpot-train-halueval"):
        write_jsonl(directory / f"reading/{name}.jsonl.xz", rows)
    write_jsonl(directory / "domains/sleepqa-train.jsonl.xz", rows)


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    for name in ("squad1-train", "new-wiki", "squad2-train-sample"):
        write_jsonl(directory / f"reading/{name}.json.xz", [build_squad_dataset(answerable="squad2" not in name)])
    documents = [{"id": title, "title": title, "text": text} for title, (text, _) in PARAGRAPHS.items()]
    write_jsonl(directory / "corpus/wiki-24k.jsonl.xz", documents)
    write_jsonl(directory / "domains/emanual-corpus.jsonl.xz", [{**document, "manual": "tv"} for document in documents])
    how_to_questions = [
        {
            "manual": "tv",
            "kind": "Normal Q&A",
            "question": f"How do I visit the {title}?",
            "section": title,
            "answer": text,
        }
        for title, (text, _) in PARAGRAPHS.items()
    ]
    write_jsonl(directory / "domains/emanual-questions.jsonl.xz", how_to_questions)
    questions = [
        {"question": question, "answers": [answer], "gold_id": title}
        for title, (_, answers) in PARAGRAPHS.items()
        for question, answer in answers.items()
    ]
    train_splits = {
        "squad": questions[::2],
        "nq": [{**record, "question": record["question"].lower().rstrip("?")} for record in questions[1::2]],
        "absent": [{"question": "who invented the zither", "answers": []}],
    }
    for name, train_split in train_splits.items():
        # The gold document of the test split does not exist, so a step that attaches its passage fails.
        test_split = [{"question": "Who is held out?", "answers": ["nobody"], "gold_id": "missing"}]
        records = test_split * TEST_SPLIT_SIZES[name] + train_split
        write_jsonl(directory / f"open/{name}.jsonl", ({"id": f"{name}{i}", **row} for i, row in enumerate(records)))
    write_skills_datasets(directory / "skills")
    write_reading_datasets(directory)
    return directory


@pytest.fixture(scope="session")
def index_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fitting") / "index"
    with askspan.create(directory) as engine:
        engine.add(askspan.Document(id=title, title=title, text=text) for title, (text, _) in PARAGRAPHS.items())
    return directory


@pytest.fixture
def config(data_directory, tmp_path):
    """A configuration that writes only under `tmp_path`, with a corpus tagged by the shipped tagger."""
    texts = [text[start:end] for text, _ in PARAGRAPHS.values() for start, end in split_sentences(text)]
    texts += [question for _, answers in PARAGRAPHS.values() for question in answers]
    sentences = [([token.text for token in tokens], [token.tag for token in tokens]) for tokens in map(tag_text, texts)]
    write_jsonl(tmp_path / "tagged.jsonl", sentences * 20)
    return FittingConfig(
        data_directory, tagged_corpus_path=tmp_path / "tagged.jsonl", output_directory=tmp_path / "out"
    )


@pytest.fixture
def indexed_config(config, index_directory):
    return replace(config, index=str(index_directory))


@pytest.fixture
def run_fitting_step():
    """Run a step's module, and return the JSON file at `shipped_path` as the step wrote it and as it is shipped."""

    def run(module, config, shipped_path):
        shipped = shipped_path.read_bytes()
        module.run_step(config)
        assert shipped_path.read_bytes() == shipped
        return json.loads(config.prepare_output_path(shipped_path).read_bytes()), json.loads(shipped)

    return run
