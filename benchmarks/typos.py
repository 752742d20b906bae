"""Measure the forced exact match that is lost to one typo in the key word of each SQuAD and Natural Questions question.

    python -m benchmarks.typos DATA INDEX --split report

INDEX is wiki-24k with embeddings. The key word is the question's rarest indexed word of at least four letters. The typo
swaps, drops, doubles or mistypes one letter. A question that correction restores has the same answer, and is not read.
"""

import argparse
import re
from pathlib import Path
from random import Random
from statistics import fmean

import askspan
from askspan.evaluation.attacks.perturbations import make_typo
from askspan.rewriting.rewriter import QueryRewriter
from askspan.store.protocol import Store
from askspan.text.squad_metrics import compute_exact_match
from askspan.text.terms import normalize_term
from benchmarks.intervals import format_accuracy_difference
from fitting.data.splits import load_test_questions, load_train_questions


def add_typo(store: Store, question: str) -> str:
    """Return `question` with a seeded typo in the word that has the highest BM25 score."""
    words = [match for match in re.finditer(r"\b[A-Za-z]{4,}\b", question) if normalize_term(match[0])]
    with store.view() as index:
        word = max(words, key=lambda match: sum(index.lexical(match[0], 1, None).values()), default=None)
    return (
        question[: word.start()] + make_typo(word[0], Random(question)) + question[word.end() :] if word else question
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("index", type=Path)
    parser.add_argument("--split", choices=("fit", "report"), default="report")
    parser.add_argument("--limit", type=int, default=500, help="questions from each set")
    parser.add_argument("--no-reading", action="store_true", help="list the failed corrections, and run no model")
    args, rewriter = parser.parse_args(), QueryRewriter()
    load_questions = load_test_questions if args.split == "report" else load_train_questions
    with askspan.open(args.index) as engine:
        store = engine.get_store()
        for name in ("squad", "nq"):
            examples = load_questions(args.data_directory, name)
            is_restored, is_clean_rewritten, exact_matches = [], [], []
            for example in examples[: args.limit]:
                questions = example.question, add_typo(store, example.question)
                clean, corrected = (rewriter.rewrite(store, text, None) or text.strip() for text in questions)
                is_restored.append(corrected == clean)
                is_clean_rewritten.append(clean != example.question.strip())
                if args.no_reading and is_clean_rewritten[-1]:
                    print(f"rewritten: {example.question} -> {clean}")
                if args.no_reading and not is_restored[-1]:
                    print(f"not restored: {questions[1]} -> {corrected}")
                answers = [] if args.no_reading or is_restored[-1] else engine.ask_many(questions, force=True)
                exact_matches.append(
                    [bool(compute_exact_match(row.answer, example.golds)) for row in answers] or [False] * 2
                )
            print(f"{name} ({len(is_restored)}): restored {fmean(is_restored):.1%}")
            print(f"{name}: rewritten without a typo {fmean(is_clean_rewritten):.1%}")
            if not args.no_reading:
                print(f"{name}: EM lost {format_accuracy_difference(*zip(*exact_matches, strict=True))}", flush=True)


if __name__ == "__main__":
    main()
