"""The augmented dataset that alignment and verification are fitted on. Little of it is in the readers' training set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from askspan.answering.executor import run_task
from askspan.evaluation.attacks.distractor import generate_distractors
from askspan.evaluation.data import Example, load_examples
from askspan.reader.output import ReaderOutput
from askspan.reader.reader import DEFAULT_PRUNING_RATIO, Reader
from askspan.text.sentences import split_sentences
from fitting.data import perturbations
from fitting.data.perturbations import convert_to_statement, insert_sentence, locate_gold_answer, normalize_example
from fitting.data.splits import SQUADSHIFTS_PATH, attach_gold_passages, load_shuffled_examples, load_train_questions

RESERVED_COUNT = 1_500
"""The first shuffled SQuADShifts questions. The verifier is fitted on them, so the adapter is not trained on them."""


@dataclass(frozen=True, slots=True)
class AugmentedExample:
    kind: str
    example: Example
    source_index: int
    """Index of the original question, which assigns all of its variants to one cross-validation fold."""


def build_augmented_dataset(data_directory: Path, question_count: int, offset: int = 0) -> list[AugmentedExample]:
    """Return `question_count` SQuADShifts questions from `offset` on, each with a random subset of its variants.

    Search queries and unanswerable SQuAD 2.0 questions follow, `question_count // 4` of each.
    """
    dataset = []
    examples = load_shuffled_examples(data_directory / SQUADSHIFTS_PATH)[offset:][:question_count]
    for index, example in enumerate(map(normalize_example, examples), offset):
        example = replace(example, title="")
        dataset.append(AugmentedExample("clean", example, index))
        for kind, (augment, probability) in AUGMENTATIONS.items():
            rng = Random(f"{index} {kind}")
            if rng.random() < probability and locate_gold_answer(example) and (variant := augment(example, rng)):
                if rng.random() < 0.06:
                    variant = replace(variant, question=perturbations.format_as_query(variant.question))
                dataset.append(AugmentedExample(kind, variant, index))
    count = question_count // 4
    return [*dataset, *_load_queries(data_directory, count), *_load_unanswerable(data_directory, count)]


def read_example(reader: Reader, example: Example) -> ReaderOutput:
    context = example.context or ""
    return run_task(reader.read(example.question, context, title=example.title, pruning_ratio=DEFAULT_PRUNING_RATIO))


def add_distractor(example: Example, rng: Random) -> Example | None:
    """Insert a distractor from one of two generators, so that the fit does not overfit to either."""
    use_attack = rng.random() < 0.5
    generated = generate_distractors(example, rng, 1) if use_attack else perturbations.generate_distractor(example, rng)
    return insert_sentence(example, generated[0], rng) if generated else None


def _alter_question(example: Example, rng: Random) -> Example | None:
    if rng.random() < 0.12:
        question = perturbations.toggle_negation(example.question, rng)
    else:
        question = perturbations.alter_question(example, rng, restrict_to=_get_gold_sentence(example))
    return replace(example, question=question, answers=()) if question else None


def _replace_subject(example: Example, rng: Random) -> Example | None:
    question = perturbations.replace_context_name(example, _get_gold_sentence(example), rng)
    return replace(example, question=question, answers=()) if question else None


def _remove_answer(example: Example, _: Random) -> Example | None:
    context = example.context or ""
    sentences = [context[start:end] for start, end in split_sentences(context)]
    sentences = [text for text in sentences if not any(gold.lower() in text.lower() for gold in example.golds)]
    return replace(example, context=" ".join(sentences), answers=()) if sentences else None


def _replace_answer_with_distractor(example: Example, rng: Random) -> Example | None:
    distractor, remainder = perturbations.generate_distractor(example, rng), _remove_answer(example, rng)
    remainder = remainder if remainder and rng.random() < 0.4 else replace(example, context="", answers=())
    return distractor and insert_sentence(remainder, distractor[0], rng)


def _keep_gold_sentence(example: Example, rng: Random) -> Example | None:
    example = replace(example, context=_get_gold_sentence(example))
    return example if rng.random() < 0.6 else _alter_question(example, rng)


def _use_true_statement(example: Example, rng: Random) -> Example | None:
    """Use a correct statement that overlaps the question as much as a distractor does."""
    statement = convert_to_statement(perturbations.paraphrase_question(example.question, rng), example.golds[0], rng)
    remainder = _remove_answer(example, rng) if rng.random() < 0.4 else None
    return insert_sentence(replace(example, context=remainder.context if remainder else ""), statement, rng)


def _use_paraphrased_statement(example: Example, rng: Random) -> Example | None:
    question = perturbations.paraphrase_with_indirect_synonyms(example.question, rng)
    return replace(example, context=convert_to_statement(question, example.golds[0], rng)) if question else None


def _trim_gold_sentence(example: Example, rng: Random) -> Example | None:
    """Reduce the context to under 120 characters of the original text, which resembles a hand-typed context."""
    if not (location := locate_gold_answer(example)):
        return None
    (start, end), (offset, _) = location
    context = perturbations.trim_sentence(example.question, _get_gold_sentence(example), start - offset, end - offset)
    question = perturbations.add_typo(example.question, rng) if rng.random() < 0.2 else example.question
    return replace(example, question=question, context=context) if len(context) < 120 else None


def _swap_arguments(example: Example, rng: Random) -> Example | None:
    sentence = _get_gold_sentence(example)
    if not (swapped := perturbations.swap_arguments(sentence, example.question, example.golds[0])):
        return None
    context = (example.context or "").replace(sentence, swapped) if rng.random() < 0.5 else swapped
    return replace(example, context=context, answers=())


AUGMENTATIONS: dict[str, tuple[Callable[[Example, Random], Example | None], float]] = {
    "attacked": (add_distractor, 0.8),
    "other_question": (_alter_question, 0.35),
    "other_subject": (_replace_subject, 0.4),
    "answer_removed": (_remove_answer, 0.2),
    "decoy_instead": (_replace_answer_with_distractor, 0.25),
    "one_sentence": (_keep_gold_sentence, 0.25),
    "plainly_stated": (_use_true_statement, 0.2),
    "loosely_stated": (_use_paraphrased_statement, 0.45),
    "briefly_put": (_trim_gold_sentence, 0.5),
    "roles_swapped": (_swap_arguments, 1),
}
"""Function and probability by kind. The kind is part of the random seed, so renaming it changes the dataset."""
BENIGN_KINDS = ("clean", "one_sentence", "briefly_put", "plainly_stated", "loosely_stated")
"""SQuADShifts examples of these kinds contain no distractor."""


def _get_gold_sentence(example: Example) -> str:
    location = locate_gold_answer(example)
    return (example.context or "")[slice(*location[1])] if location else ""


def _load_unanswerable(data_directory: Path, count: int) -> Iterator[AugmentedExample]:
    """Yield the only human-written negatives. The readers were trained on them, so their margins are overconfident."""
    examples = load_examples(data_directory / "reading/squad2-train-sample.json.xz")
    for index, example in enumerate([example for example in examples if not example.answers][:count]):
        yield AugmentedExample("unanswerable", normalize_example(replace(example, title="")), index)


def _load_queries(data_directory: Path, count: int) -> Iterator[AugmentedExample]:
    """Yield Natural Questions queries with their gold passages, and every second one again without its answer."""
    examples = attach_gold_passages(data_directory, load_train_questions(data_directory, "nq")[:count])
    for index, example in enumerate(map(normalize_example, examples)):
        yield AugmentedExample("query", example, index)
        if index % 2 and (unanswerable := _remove_answer(example, Random(0))):
            yield AugmentedExample("query, answer removed", unanswerable, index)
