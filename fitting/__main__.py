"""Fit askspan's parameter files. With no STEP, run every step. Steps always run in dependency order."""

from argparse import ArgumentParser
from pathlib import Path

from fitting.config import FittingConfig
from fitting.runner import STEPS, STEPS_REQUIRING_INDEX, run_steps


def main() -> None:
    parser = ArgumentParser("python -m fitting", description=__doc__)
    parser.add_argument("steps", nargs="*", choices=STEPS, metavar="STEP", help=", ".join(STEPS))
    parser.add_argument("--data", dest="data_directory", type=Path, required=True, help="directory of the datasets")
    parser.add_argument("--index", help="index of wiki-24k with embeddings")
    parser.add_argument("--wordnet", dest="wordnet_directory", type=Path, help="default: /usr/share/wordnet")
    parser.add_argument("--tagged-corpus", dest="tagged_corpus_path", type=Path, help="default: build/tagged.jsonl")
    parser.add_argument(
        "--output",
        dest="output_directory",
        type=Path,
        help="write here instead of into the askspan package; later steps then read the shipped parameters",
    )
    parser.add_argument("--typed-index", help="index of the fit half of benchmarks/typed_questions, for passage_scorer")
    parser.add_argument("--reader", help="fit sentence_pruning for this reader instead of the default one")
    options = {name: value for name, value in vars(parser.parse_args()).items() if value}
    steps = options.pop("steps", STEPS)
    config = FittingConfig(**options)
    if not config.data_directory.is_dir():
        parser.error(f"--data must be a directory, got {config.data_directory}")
    if not config.index and (blocked_steps := [step for step in steps if step in STEPS_REQUIRING_INDEX]):
        parser.error(f"--index is required for {', '.join(blocked_steps)}")
    run_steps(steps, config)


if __name__ == "__main__":
    main()
