"""Score forced list answers, sentence answers, and open-domain answers on health articles and device manuals.

python -m benchmarks.domains DATA CHECK... [--every 1]
"""

import argparse
import json
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import askspan
from askspan.text.squad_metrics import compute_f1, normalize_answer
from benchmarks.intervals import compute_mean_and_margin

type Row = dict[str, Any]


def check_multispan(data: Path, every: int) -> str:
    """Compute MultiSpanQA's micro-averaged F1 over exact items."""
    match_count = total_count = 0
    with askspan.open() as engine:
        for row in _load_rows(data, "answers/multispanqa")[::every]:
            for qa in row["qas"]:
                best = engine.read(qa["question"], row["context"], force=True).candidates[0]
                predicted = {normalize_answer(item.text) for item in best.items} or {normalize_answer(best.text)}
                gold = {normalize_answer(answer["text"]) for answer in qa["answers"]}
                match_count, total_count = match_count + len(predicted & gold), total_count + len(predicted) + len(gold)
    return f"F1 over exact items {200 * match_count / total_count:.1f}"


def check_wikiqa(data: Path, every: int) -> str:
    """Score the questions that start with "how" or "why" against their answer sentences."""
    rows = [row for row in _load_rows(data, "answers/wikiqa") if row["question"].lower().startswith(("how", "why"))]
    with askspan.open() as engine:
        return "F1 " + _format_mean(
            [
                compute_f1(
                    engine.read(row["question"], " ".join(row["sentences"]), force=True).answer,
                    [sentence for sentence, label in zip(row["sentences"], row["labels"], strict=True) if label],
                )
                for row in rows[::every]
            ]
        )


def check_sleepqa(data: Path, every: int) -> str:
    questions = [qa for row in _load_rows(data, "domains/sleepqa-test") for qa in row["qas"]][::every]
    with _create_lexical_index(_load_rows(data, "domains/sleepqa-corpus")) as engine:
        answers = engine.ask_many([qa["question"] for qa in questions], force=True)
    golds = [[answer["text"] for answer in qa["answers"]] for qa in questions]
    return "F1 " + _format_mean(list(map(compute_f1, (answer.answer for answer in answers), golds, strict=True)))


def check_manuals(data: Path, every: int) -> str:
    """Score the report questions: those on the phone, and the paraphrased ones on the TV."""
    sections, questions = (_load_rows(data, f"domains/emanual-{name}") for name in ("corpus", "questions"))
    matches: list[float] = []
    for manual, kind in (("tv", "Paraphrased Q&A"), ("s10", "sample")):
        rows = [row for row in questions if (row["manual"], row["kind"]) == (manual, kind)][::every]
        with _create_lexical_index([row for row in sections if row["manual"] == manual]) as engine:
            for row, answer in zip(rows, engine.ask_many([row["question"] for row in rows], force=True), strict=True):
                titles = [normalize_answer(candidate.title) for candidate in answer.candidates[:1]]
                matches.append(normalize_answer(row["section"].rpartition(">")[2]) in titles)
    return "right section " + _format_mean(matches)


def _load_rows(data: Path, name: str) -> list[Row]:
    with lzma.open(data / f"{name}.jsonl.xz") as lines:
        return list(map(json.loads, lines))


@contextmanager
def _create_lexical_index(rows: list[Row]) -> Iterator[askspan.Engine]:
    with TemporaryDirectory() as directory, askspan.create(Path(directory, "index"), dense=False) as engine:
        engine.add(askspan.Document(id=row["id"], title=row["title"], text=row["text"]) for row in rows)
        yield engine


def _format_mean(scores: list[float]) -> str:
    mean, margin = compute_mean_and_margin(scores)
    return f"{100 * mean:.1f} ± {100 * margin:.1f} on {len(scores)} questions"


CHECKS: dict[str, Callable[[Path, int], str]] = {
    "multispanqa": check_multispan,
    "wikiqa": check_wikiqa,
    "sleepqa": check_sleepqa,
    "manuals": check_manuals,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    parser.add_argument("--every", type=int, default=1, help="take every nth question")
    options = parser.parse_args()
    for check in options.checks:
        print(f"{check}: {CHECKS[check](options.data, options.every)}", flush=True)
