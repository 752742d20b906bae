"""Measure the faithfulness of each saliency method: python -m benchmarks.explain DATA

The top 10% of words by attribution, excluding the answer span, are deleted. The drop in the answer's score is compared
with that for the same number of random words.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import fmean

import askspan
from askspan.evaluation.data import load_examples
from askspan.explain.explainer import Explainer, get_answering_reader
from askspan.explain.occlusion import score_occlusions
from askspan.explain.window import build_window
from benchmarks.intervals import compute_mean_and_margin

RANDOM_SUBSET_COUNT = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--questions", type=int, default=16)
    parser.add_argument("--characters", type=int, nargs=2, default=(0, 300), help="minimum and maximum context length")
    parser.add_argument("--methods", nargs="+")
    args = parser.parse_args()
    random, engine = Random(0), askspan.open()
    explainer = Explainer(engine)
    examples = load_examples(args.data / "reading/squad2-dev.json.xz")
    min_length, max_length = args.characters
    examples = [example for example in examples if min_length <= len(example.context or "") <= max_length]
    examples = [example for example in examples if example.answers]

    score_drops, completeness_errors = defaultdict(list), []
    for example in random.sample(examples, args.questions):
        reader = get_answering_reader(engine, example.question, example.context or "")
        for method in args.methods or explainer.list_methods():
            explanation = explainer.explain(example.question, example.context or "", method=method)
            weights = [word.weight for word in (*explanation.question_words, *explanation.context_words)]
            if explanation.baseline_score is not None:
                completeness_errors.append(abs(sum(weights) / (explanation.score - explanation.baseline_score) - 1))
            window = build_window(
                reader.model, explanation.question, explanation.context, (explanation.start, explanation.end)
            )
            answer_words = window.word_indices[window.first_token : window.last_token + 1].tolist()
            deletable = sorted(set(range(len(weights))) - set(answer_words))
            count = max(1, len(deletable) // 10)
            original_score, occluded_score = score_occlusions(
                reader, window, [[], sorted(deletable, key=weights.__getitem__)[-count:]]
            )
            score_drops[method].append(original_score - occluded_score)
        random_subsets = [random.sample(deletable, count) for _ in range(RANDOM_SUBSET_COUNT)]
        score_drops["random words"].append(original_score - fmean(score_occlusions(reader, window, random_subsets)))

    print("| method | score drop, with its 95% interval |\n| --- | --- |")
    for method, values in score_drops.items():
        mean, margin = compute_mean_and_margin(values)
        print(f"| {method} | {mean:.1f} ± {margin:.1f} |")
    if completeness_errors:
        mean_error, max_error = fmean(completeness_errors), max(completeness_errors)
        print(f"\nIntegrated gradients completeness error: mean {mean_error:.1%}, max {max_error:.1%}")


if __name__ == "__main__":
    main()
