"""Score unforced answers to 300 model-labelled questions on Debian manuals and the office files in this directory.

    apt-get download debian-faq debian-history git-doc sqlite3-doc
    for package in *.deb; do dpkg -x "$package" packages; done
    python -m benchmarks.typed_questions packages/usr/share/doc INDEX --split report

The questions were written before any was run, for Debian 12's packages. The two splits share no document. An answer is
correct if it contains every phrase of one accepted answer. Unless the question asks for steps, a reason or a list, it
must also have at most `MAX_EXTRA_WORDS` other words.

`--split office` asks further factoid questions about the documents in fitting/data/documents. Like `fit`, it is for
tuning.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import get_args

import askspan
from askspan.types import Mode
from fitting.data.splits import DOCUMENTS_DIRECTORY

DIRECTORY = Path(__file__).parent
MANUALS = {
    "fit": [
        *(f"debian/FAQ/{name}.en.html" for name in ("uptodate", "support", "kernel")),
        "git-doc/gitignore.html",
        "sqlite3/limits.html",
    ],
    "report": [
        "debian/FAQ/ftparchives.en.html",
        "debian-history/docs/project-history.en.pdf",
        "git-doc/gitfaq.html",
        "sqlite3/wal.html",
    ],
    "office": [],
}
MAX_EXTRA_WORDS = 12
LONG_ANSWER_TYPES = ("how-to", "why", "list")


def is_correct(answer: str, accepted: list[list[str]], question_type: str) -> bool:
    text = " ".join(answer.split())
    return any(
        all(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text, re.IGNORECASE) for phrase in phrases)
        and (question_type in LONG_ANSWER_TYPES or len(text.split()) <= len(phrases[0].split()) + MAX_EXTRA_WORDS)
        for phrases in accepted
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manuals", type=Path)
    parser.add_argument("index", type=Path, help="built if it does not exist")
    parser.add_argument("--split", choices=MANUALS, default="report")
    parser.add_argument("--mode", choices=get_args(Mode), default="balanced")
    parser.add_argument("--verbose", action="store_true", help="print every answer that is not correct")
    args = parser.parse_args()
    if not args.index.exists():
        office_files = DOCUMENTS_DIRECTORY if args.split == "office" else DIRECTORY / args.split
        sources = [office_files, *(args.manuals / name for name in MANUALS[args.split])]
        subprocess.run([sys.executable, "-m", "askspan", "index", *sources, "--index", args.index], check=True)
    rows = list(map(json.loads, (DIRECTORY / f"{args.split}.jsonl").read_bytes().splitlines()))
    with askspan.open(args.index) as engine:
        answers = engine.ask_many([row["question"] for row in rows], mode=args.mode)
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row, answer in zip(rows, answers, strict=True):
        outcome = "abstained"
        if answer.answer is not None:
            outcome = "correct" if is_correct(answer.answer, row["answers"], row["type"]) else "wrong"
        for group in (row["type"], "all answerable") if row["answers"] else (row["type"],):
            counts[group][outcome] += 1
        if args.verbose and outcome != ("correct" if row["answers"] else "abstained"):
            top_text = answer.candidates[0].text[:100] if answer.candidates else None
            print(f"{outcome}: {row['question']} -> {top_text!r} ({answer.confidence:.2f}, {answer.reason})")
    print("| type | questions | correct | wrong | abstained |\n| --- | --- | --- | --- | --- |")
    for group, count in sorted(counts.items()):
        print(f"| {group} | {count.total()} | {count['correct']} | {count['wrong']} | {count['abstained']} |")


if __name__ == "__main__":
    main()
