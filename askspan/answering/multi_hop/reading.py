"""Decide whether a question needs a pair of passages, read the best pairs, and rank their spans."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from askspan.answering.comparison.entities import Entity
from askspan.answering.comparison.question import get_keys
from askspan.answering.multi_hop.pairs import PairRetriever, PassagePair, build_hop
from askspan.answering.names import find_names
from askspan.linear.model import Features, LinearModel, log_odds
from askspan.reader.output import Span
from askspan.reader.reader import Reader
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.inference import InferenceTask
from askspan.text.squad_metrics import compute_f1
from askspan.types import Answer, Candidate

MAX_PAIRS_READ = 2
MIN_PAIR_PROBABILITY = 0.12
"""Applies from the second pair on."""
MAX_SPANS_PER_PAIR = 5

_RELATIVE_CLAUSE = re.compile(r"\w,? (?:who|whose|whom|that|which|where) \w")
_FOCUS = re.compile(
    r"(?i)(?:^|\b(?=what|how)|(?<!,)\b(?=which))(?:what|which|how many) (?:(?:is|was) the (?:name of the )?)?"
    r"(?:(?:type|kind) of )?(?P<words>(?:(?!(?:is|was|are|were|did|does|do|has|of|in|that|who|the)\b)[\w-]+ ?){1,3})"
)
"""The words that name the type of the answer, as "football club" in "what football club"."""
_PERSON_QUESTION = re.compile(
    r"(?i)^who\b|\bwhom?\W*$|\b(?:what|which|name of the) (?:[\w-]+ ){0,4}?"
    r"(?:\w{3,}(?:er|or|ist|ian|ess)|\w*man|person)\b"
)
_BIRTH_DATE = re.compile(r"[^(.]{0,30}\([^)]*(?:born|\d{4} ?[-–])")
_BIRTH_PREFIX = re.compile(r"^[^(]{0,80}\([^)–]*$|\bborn \D{0,15}$")
_EXPECTED_FORMS = [
    (re.compile(question, re.IGNORECASE), re.compile(answer))
    for question, answer in (
        (r"^when\b|\b(?:what|which) (?:year|date|month|century|decade)|\bwhen\W*$", r"\d{3}|\dth|century"),
        (
            r"\bhow (?:many|much|long|old|far|tall)|\bpopulation\b",
            r"(?i)\d|\b(?:one|two|three|four|five|six|seven|ten)",
        ),
        (r"^(?:who|where)\b|\b(?:who|whom|where)\W*$|\bthe name of|^which\b", r"^\W*(?:the )?[A-Z]\D*$"),
    )
]


@dataclass(frozen=True, slots=True)
class ScoredCandidate:
    candidate: Candidate
    features: Features


def extract_trigger_features(question: str, retriever: PairRetriever) -> Features:
    """Describe how much of `question` one passage covers, and what a second one adds. It runs no model."""
    hits, cover = retriever.hits[:5], retriever.compute_coverage
    best = max(hits, key=lambda hit: cover(hit.stems))
    others = [hit for hit in hits if hit.passage.title != best.passage.title]
    links = [(a, b) for a in hits[:3] for b in retriever.hits if a.mentions_subject(b)]
    return {
        "length": math.log(len(question.split())),
        "relative clause": float(bool(_RELATIVE_CLAUSE.search(question))),
        "names": math.log1p(len(find_names(question))),
        "articles": math.log1p(len(re.findall(r"(?i)\b(?:the|an?|this) [a-z]|['’]s ", question))),
        "coordination": float(bool(re.search(r"\b(?:both|common|share|also)\b|[a-z] and [A-Z]", question))),
        "coverage": cover(best.stems),
        "coverage, best sentence": cover(best.sentences[0][1]),
        "added coverage": max((cover(hit.stems - best.stems) for hit in others), default=0.0),
        "linked": float(bool(links)),
        "linked, coverage": max((cover(a.stems | b.stems) for a, b in links), default=0.0),
        "named subjects": min(2, len({hit.subject for hit in hits if hit.is_named_in_question})),
    }


def read_pairs(
    reader: Reader,
    question: str,
    ranked_pairs: Sequence[tuple[PassagePair, float]],
    first_pass: Answer,
    trigger_logit: float,
) -> InferenceTask[list[ScoredCandidate]]:
    """Return the best candidate of `first_pass`, and the spans of the top pairs, each with its features."""
    rows = []
    for candidate in first_pass.candidates[:1]:
        features = {
            "first pass": 1.0,
            "first pass, confidence": log_odds(candidate.confidence) / 4,
            "first pass, trigger": min(trigger_logit, 3) / 2,
        }
        rows.append(ScoredCandidate(candidate, features | describe_candidate(question, candidate)))
    for rank, (pair, probability) in enumerate(ranked_pairs[:MAX_PAIRS_READ]):
        if rank and probability < MIN_PAIR_PROBABILITY:
            break
        joined = _JoinedPair(pair)
        output = yield from reader.read(question, joined.text, sentences=joined.sentences)
        spans = output.spans[:MAX_SPANS_PER_PAIR]
        top_margin = max((span.margin for span in spans), default=0.0)
        missing = get_keys(question) - get_keys(joined.text)
        shared = {
            "pair probability": math.log(probability),
            "pair coverage": pair.features["coverage"],
            "missing terms": math.log1p(len(missing)),
        }
        for span in spans:
            for candidate, is_second in joined.locate_span(span):
                features = _describe_span(pair, span, candidate.text, is_second) | describe_candidate(
                    question, candidate
                )
                relative = {"margin below top": (span.margin - top_margin) / 4}
                rows.append(ScoredCandidate(candidate, {**shared, **features, **relative}))
    return rows


def rank_candidates(rows: Sequence[ScoredCandidate], model: LinearModel) -> list[ScoredCandidate]:
    """Order `rows` by expected F1 under `model`, and replace their features with those of the confidence model."""
    probabilities = model.predict_softmax([row.features for row in rows])
    ranked = []
    for row, own in zip(rows, probabilities, strict=True):
        overlaps = (compute_f1(row.candidate.text, [other.candidate.text]) for other in rows)
        expected_f1 = math.sumprod(overlaps, probabilities)
        names = ("first pass", "first pass, confidence", "margin", "pair coverage", "missing terms")
        features = {name: row.features[name] for name in names if name in row.features}
        features["expected F1"] = log_odds(min(expected_f1, 0.99))
        ranked.append((expected_f1 + own / 10, replace(row, features=features)))
    return [row for _, row in sorted(ranked, key=lambda item: -item[0])]


class _JoinedPair:
    """The reader's input for a pair: "Title: text Title: text"."""

    def __init__(self, pair: PassagePair) -> None:
        self._pair, self.text, self.sentences, self._offsets = pair, "", list[tuple[int, int]](), list[int]()
        for passage in (pair.first, pair.second):
            self.text += " " if self.text else ""
            title_start = len(self.text)
            self.text += f"{passage.title}: " if passage.title else ""
            self._offsets.append(offset := len(self.text))
            self.text += passage.text
            self.sentences += [
                (offset + start if index else title_start, offset + end)
                for index, (start, end) in enumerate(passage.sentences)
            ]

    def locate_span(self, span: Span) -> Iterator[tuple[Candidate, bool]]:
        """Yield the candidate for `span`, and whether it is in the second passage. A title maps to its mention."""
        pair = self._pair
        is_second = span.start >= self._offsets[0] + len(pair.first.text)
        passage, other = (pair.second, pair.first) if is_second else (pair.first, pair.second)
        start, end = span.start - self._offsets[is_second], span.end - self._offsets[is_second]
        if end <= 0:
            text = self.text[span.start : span.end].partition(" (")[0].strip(": ")
            if not text or not (mention := Entity(text, ()).find_mention(passage)):
                return
            start, end = mention.start, mention.end
        start, end = max(start, 0), min(end, len(passage.text))
        hops = (build_hop(other.original, pair.bridge),)
        yield passage.build_candidate((start, end), _find_sentence(passage, start, end), 0.0, hops=hops), is_second


def _find_sentence(passage: PreparedPassage, start: int, end: int) -> tuple[int, int]:
    overlapping = [sentence for sentence in passage.sentences if sentence[0] < end and start < sentence[1]]
    return (overlapping[0][0], overlapping[-1][1]) if overlapping else (start, end)


def _describe_span(pair: PassagePair, span: Span, text: str, is_second: bool) -> dict[str, float]:
    return {
        "margin": max(span.margin, -20) / 4,
        "second passage": float(is_second and bool(pair.features["linked"])),
        "bridge": float(bool(pair.bridge) and compute_f1(text, [pair.bridge or ""]) >= 0.5),
        "in both passages": float(all(text.lower() in passage.text.lower() for passage in (pair.first, pair.second))),
    }


def describe_candidate(question: str, candidate: Candidate) -> dict[str, float]:
    """Describe how well `candidate` fits the type of answer that `question` expects."""
    text, offset = candidate.text, candidate.start - candidate.evidence_start
    keys, question_keys = get_keys(text), get_keys(question)
    before, after = candidate.evidence[:offset], candidate.evidence[offset + len(text) :]
    form = next((answer for pattern, answer in _EXPECTED_FORMS if pattern.search(question)), None)
    focus = _FOCUS.search(question)
    focus_keys = get_keys(focus["words"]) if focus else frozenset[str]()
    is_subject = len(before) < 30 and not keys.isdisjoint(get_keys(candidate.title)) and not candidate.evidence_start
    context = after[:200] if is_subject else " ".join([*before.split()[-4:], *after.split()[:3]])
    is_person = is_subject and bool(_BIRTH_DATE.match(after))
    asks_for_person = bool(_PERSON_QUESTION.search(question))
    return {
        "in question": len(keys & question_keys - focus_keys) / (len(keys) or 1),
        "all in question": float(keys <= question_keys and " or " not in question),
        "wrong form": float(bool(form and not form.search(text))),
        "long": math.log(max(len(text.split()), 4) / 4),
        "focus in span": float(not focus_keys.isdisjoint(keys)),
        "focus in context": float(not focus_keys.isdisjoint(get_keys(context))),
        "subject": float(is_subject),
        "unexpected person": float(is_person and not asks_for_person),
        "birth date": float("born" in question_keys and bool(re.search(r"\d", text) and _BIRTH_PREFIX.search(before))),
    }
