"""Labelled passages from public training sets, with generated distractors, near misses and headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from random import Random

from askspan.evaluation.data import Example, load_examples, read_records
from askspan.pipeline import Engine
from askspan.text.sentences import split_sentences
from fitting.data import augmentation, perturbations
from fitting.data.splits import SQUAD_TRAIN_PATH, SQUADSHIFTS_PATH, load_shuffled_examples
from fitting.reader_adapter.examples import LabelledPassage
from fitting.segment_scorer.fit import QUESTIONS_PATH

_TOKENIZATION_SPACE = re.compile(r" (?=[.,;:!?%)]|'s\b|n't\b|'')|(?<=[($]) |(?<=``) |(?<=\w) (?=- \w)|(?<=\w -) (?=\w)")
_NAME = re.compile(r"(?<= )[A-Z][a-z]+(?: [A-Z][a-z]+)*")


def load_passages(path: Path, rng: Random) -> list[LabelledPassage]:
    """Load a reading set whose answers are all parts of one answer, in random order."""
    passages = [
        LabelledPassage(
            row["question"],
            row["title"],
            row["context"],
            sorted((answer["start"], answer["start"] + len(answer["text"].rstrip(". "))) for answer in row["answers"]),
        )
        for _, row in read_records(path)
    ]
    return rng.sample(passages, len(passages))


def detokenize(row: LabelledPassage) -> LabelledPassage:
    """Remove the spaces that Natural Questions puts around punctuation, and restore its quotation marks."""
    removed = {match.start() for match in _TOKENIZATION_SPACE.finditer(row.text)}
    removed |= {match.start() + 1 for match in re.finditer("``|''", row.text)}
    offsets = [0, *accumulate(index not in removed for index in range(len(row.text)))]
    text = "".join(c for index, c in enumerate(re.sub("``|''", '""', row.text)) if index not in removed)
    return replace(row, text=text, answers=[(offsets[start], offsets[end]) for start, end in row.answers or ()])


def iter_retrieved_negatives(engine: Engine, rows: Sequence[LabelledPassage], rng: Random) -> Iterator[LabelledPassage]:
    """Yield for each question one of its top BM25 hits that lacks its answer."""
    for row in rows:
        answers = [row.text[start:end].lower() for start, end in row.answers or ()]
        words = {word for answer in answers for word in re.findall(r"\w{4,}", answer)}.difference(row.question.split())
        hits = engine.search(row.question, top_k=4, retriever="lexical")
        if hits := [hit for hit in hits if not any(text in hit.text.lower() for text in (*answers, *words))][:2]:
            hit = rng.choice(hits)
            yield LabelledPassage(row.question, hit.title, hit.text, [], filter_ratios=(0.15, 0.3))


def load_squad_examples(data_directory: Path, rng: Random) -> list[Example]:
    """Load SQuADShifts questions, then SQuAD's, whose answer occurs once. The verifier's own are left out."""
    shifted = load_shuffled_examples(data_directory / SQUADSHIFTS_PATH)[augmentation.RESERVED_COUNT :]
    original = load_examples(data_directory / SQUAD_TRAIN_PATH)
    examples = [*shifted, *rng.sample(original, len(original))]
    return [example for example in examples if (example.context or "").count(example.golds[0]) == 1]


def convert_example(example: Example, rng: Random, *, is_distilled: bool = False) -> LabelledPassage:
    text = example.context or ""
    answers = [(start, start + len(gold)) for gold in example.golds[:1] if (start := text.find(gold)) >= 0]
    title = example.title.replace("_", " ") if rng.random() < 0.6 else ""
    return LabelledPassage(example.question, title, text, None if is_distilled else answers, None, is_distilled)


def iter_variants(examples: Sequence[Example], kinds: Sequence[str], rng: Random) -> Iterator[Example]:
    """Apply one of the verifier's augmentations to each example."""
    for example in examples:
        augment, _ = augmentation.AUGMENTATIONS[rng.choice(kinds)]
        if perturbations.locate_gold_answer(example) and (variant := augment(example, rng)) and variant.context:
            yield variant


def iter_heading_passages(examples: Sequence[Example], rng: Random) -> Iterator[LabelledPassage]:
    """Move a name of the question from the answer's sentence to the heading. Under another name there is no answer."""
    all_names = [name for example in examples[:2000] for name in _NAME.findall(example.question)]
    for example in examples:
        if not (location := perturbations.locate_gold_answer(example)):
            continue
        sentence, gold = (example.context or "")[slice(*location[1])], example.golds[0]
        names = [name for name in _NAME.findall(example.question) if name in sentence and name not in gold]
        if not names or (other := rng.choice(all_names)) in example.question:
            continue
        sentence = re.sub(rf" (?:in|of|at|for) (?:the )?{names[0]}\b(?!')", "", sentence)
        sentence = re.sub(rf"(?:[Tt]he )?{names[0]}('s)?", lambda match: "its" if match[1] else "it", sentence)
        if gold in sentence:
            row = convert_example(replace(example, context=sentence[0].upper() + sentence[1:]), rng)
            if names[0] not in row.title and row.answers:
                yield replace(row, title=" > ".join(filter(None, (row.title, names[0]))))
                yield replace(row, title=" > ".join(filter(None, (row.title, other))), answers=[])


def iter_manual_passages(data_directory: Path, rng: Random) -> Iterator[LabelledPassage]:
    """Yield the TV e-manual's answers as evidence, between sentences that answer another of its questions."""
    rows = [
        row
        for _, row in read_records(data_directory / QUESTIONS_PATH)
        if row["manual"] == "tv" and row["kind"] == "Normal Q&A"
    ]
    for row in rng.sample(rows, len(rows)):
        other = rng.choice([other["answer"] for other in rows if other["section"] != row["section"]])
        before, after = (other[slice(*rng.choice(split_sentences(other)))] for _ in range(2))
        before = f"{before} " * (rng.random() < 0.5)
        evidence = [(len(before), len(before) + len(row["answer"]))]
        title = row["section"].rpartition(">")[2]
        yield LabelledPassage(row["question"], title, f"{before}{row['answer']} {after}", None, evidence)
