"""Train the link scorer as a structured SVM with Hamming loss (Chen and Durrett 2021).

The gold alignment links the wh-phrase to the correct answer. It must outscore every other alignment, both of that
answer and of the reader's incorrect answers.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random

from askspan.linear.model import LinearModel
from askspan.reader.output import ReaderOutput
from askspan.text.squad_metrics import CORRECT_F1_THRESHOLD, compute_f1
from askspan.verification.alignment import DISTANCE_FEATURE, BeamHypothesis, score_links, search_alignment
from askspan.verification.link_features import LinkCandidate, LinkCandidates
from askspan.verification.span_features import SpanFeatureExtractor

EPOCH_COUNT, LEARNING_RATE, WEIGHT_DECAY = 4, 0.3, 1e-3
NEGATIVE_COUNT = 2
MIN_PARAPHRASE_COSINE = 0.4
"""A gold alignment links phrases with no common term from this cosine upward."""


@dataclass(frozen=True, slots=True)
class AlignmentExample:
    positive: LinkCandidates
    gold: BeamHypothesis
    negatives: list[LinkCandidates]


def build_alignment_example(output: ReaderOutput, gold_answers: list[str]) -> AlignmentExample | None:
    """Build a training example from the reader's spans, or return None if none of them is correct."""
    extractor = SpanFeatureExtractor(output)
    scores = {span: compute_f1(output.text[span.start : span.end], gold_answers) for span in output.spans}
    if not (correct_span := next((span for span, score in scores.items() if score >= CORRECT_F1_THRESHOLD), None)):
        return None
    positive = extractor.compare_with_question(correct_span)[0]
    gold = search_alignment(positive, [list(map(_score_gold_link, links)) for links in positive.candidates], -0.05)
    incorrect_spans = [span for span, score in scores.items() if score == 0][:NEGATIVE_COUNT]
    return AlignmentExample(positive, gold, [extractor.compare_with_question(span)[0] for span in incorrect_spans])


def _score_gold_link(link: LinkCandidate) -> float:
    """Score a link by lexical overlap. The data labels only answers, so this heuristic defines the other gold links."""
    features = defaultdict(float, link.features)
    if link.node is None:
        return 0.05 + 0.5 * features["mention overlap"]
    return 2 * features["overlap"] + features["synonym"] + 0.5 * (features["similarity"] - MIN_PARAPHRASE_COSINE + 0.1)


def train_link_scorer(examples: Iterable[AlignmentExample]) -> LinearModel:
    """Run AdaGrad on the subgradients, and return the average of the weights over all steps."""
    steps = list(examples) * EPOCH_COUNT
    Random(0).shuffle(steps)
    weights: dict[str, float] = defaultdict(float)  # A feature starts at weight 0 when it is first scored.
    squared_gradients: dict[str, float] = defaultdict(float)
    weight_sums: dict[str, float] = defaultdict(float)
    for example in steps:
        update = _sum_features(example.positive, example.gold)
        update.subtract(_sum_features(*_decode_loss_augmented(example, LinearModel(weights))))
        for name, delta in update.items():
            squared_gradients[name] += delta**2
            scale = math.sqrt(squared_gradients[name] + 1)
            weights[name] += LEARNING_RATE * (delta - WEIGHT_DECAY * weights[name]) / scale
        for name, weight in weights.items():
            weight_sums[name] += weight
    return LinearModel({name: round(total / len(steps), 4) for name, total in sorted(weight_sums.items())})


def _decode_loss_augmented(example: AlignmentExample, scorer: LinearModel) -> tuple[LinkCandidates, BeamHypothesis]:
    """Return the alignment with the highest sum of score and Hamming distance from the gold alignment."""
    gold_spans = {i: example.positive.candidates[i][j].span for i, j in example.gold.selected.items()}
    alignments = []
    for links in (example.positive, *example.negatives):
        scores = [
            [score + (link.span != gold_spans[index]) for link, score in zip(links.candidates[index], row, strict=True)]
            for index, row in enumerate(score_links(links, scorer))
        ]
        alignments.append((links, search_alignment(links, scores, scorer.weights[DISTANCE_FEATURE])))
    return max(alignments, key=lambda pair: pair[1].score)


def _sum_features(links: LinkCandidates, alignment: BeamHypothesis) -> Counter[str]:
    total = Counter({DISTANCE_FEATURE: alignment.distance})
    for phrase_index, link_index in alignment.selected.items():
        total.update(links.candidates[phrase_index][link_index].features)
    return total
