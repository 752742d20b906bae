"""Second-hop retrieval: find pairs of passages that cover a question together. It runs no model."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, islice
from pathlib import Path

from askspan.answering.names import find_names, get_subject
from askspan.linear.model import Features, LinearModel
from askspan.retriever.overlap_features import QueryTerms, extract_query_terms, normalize_for_matching
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.store.protocol import Store
from askspan.text.terms import normalize_term
from askspan.types import Filters, Hit, Hop, Passage

PARAMETERS_PATH = Path(__file__).with_name("parameters.json")
FIRST_HOP_COUNT = 3
"""The number of top hits whose names are searched."""
MAX_NAMES_PER_PASSAGE = 8
HITS_PER_NAME = 2

_WORD = re.compile(r"\w+")


@cache
def load_model(name: str) -> LinearModel:
    """Load the "trigger", "pair", "span" or "confidence" model, which `fitting/multi_hop/` fits."""
    return LinearModel(json.loads(PARAMETERS_PATH.read_bytes())[name])


def join_words(text: str) -> str:
    """Return the lower-case words of `text` with a space around each, for whole-word substring search."""
    return f" {' '.join(_WORD.findall(text.lower()))} "


class MatchedPassage:
    """A passage with the question's stems that it contains. `score` is 1 for the top hit, 0 for a second hop."""

    def __init__(self, passage: Passage, question: str, terms: QueryTerms, score: float) -> None:
        self.passage, self.score, self._question, self._terms = PreparedPassage(passage), score, question, terms
        self.matchable = normalize_for_matching(f"{self.passage.title} {self.passage.text}")
        self.stems = frozenset(stem for stem in terms.stems if stem in self.matchable)

    @cached_property
    def words(self) -> str:
        return join_words(self.passage.text)

    @cached_property
    def subject(self) -> str:
        return join_words(get_subject(self.passage.original))

    @cached_property
    def is_named_in_question(self) -> bool:
        return bool(self.subject.strip()) and self.subject in join_words(self._question)

    @cached_property
    def sentences(self) -> list[tuple[str, frozenset[str]]]:
        """Each sentence with its matched stems, in descending order of their number."""
        texts = [self.passage.text[start:end] for start, end in self.passage.sentences]
        matchable = map(normalize_for_matching, texts)
        rows = [frozenset(stem for stem in self.stems if stem in sentence) for sentence in matchable]
        return sorted(zip(texts, rows, strict=True), key=lambda row: -len(row[1])) or [("", frozenset())]

    @cached_property
    def names(self) -> list[str]:
        """The names that the question and the passage's own subject lack, from the best-matching sentence on."""
        known = set(join_words(f"{self._question} {self.subject}").split())
        names = (name for sentence, _ in self.sentences for name in find_names(sentence))
        return [
            name
            for name in dict.fromkeys(names)
            if any(normalize_term(word) for word in join_words(name).split() if word not in known)
        ]

    def mentions_subject(self, other: MatchedPassage) -> bool:
        return bool(other.subject.strip()) and other.subject != self.subject and other.subject in self.words


@dataclass(frozen=True, slots=True)
class PassagePair:
    """Two passages. If one names the other's subject, it is `first`."""

    first: PreparedPassage
    second: PreparedPassage
    bridge: str | None
    """A name in `first` that `second` has too."""
    features: Features


def build_hop(passage: Passage, bridge: str | None) -> Hop:
    fields = {name: getattr(passage, name) for name in Passage.__dataclass_fields__}
    return Hop(**fields, bridge=bridge if bridge and bridge in passage.text else None)


class PairRetriever:
    """Matches a normalized `question` against its first-hop `hits`, and pairs them with the passages that they name."""

    def __init__(self, question: str, hits: Sequence[Hit]) -> None:
        self._question, self._terms = question, extract_query_terms(question)
        top_score = max((hit.score for hit in hits), default=0.0) or 1.0
        self.hits = [MatchedPassage(hit, question, self._terms, hit.score / top_score) for hit in hits]
        self._weights = self._terms.compute_idf_weights([list(hit.stems) for hit in self.hits])

    def compute_coverage(self, stems: frozenset[str]) -> float:
        """Return the IDF-weighted share of the question that `stems` are."""
        return math.fsum(map(self._weights.__getitem__, stems))

    def retrieve_pairs(self, store: Store, filters: Filters | None) -> list[PassagePair]:
        """Return the pairs among the hits, and each top hit with the passages found by its names."""
        passages = {(hit.passage.original.document_id, hit.passage.original.start): hit for hit in self.hits}
        pairs = dict.fromkeys(combinations(self.hits, 2))
        for first in self.hits[:FIRST_HOP_COUNT]:
            for passage in self._search_names(store, first, filters):
                if (key := (passage.document_id, passage.start)) not in passages:
                    passages[key] = MatchedPassage(passage, self._question, self._terms, 0.0)
                if (passages[key], first) not in pairs:
                    pairs[first, passages[key]] = None
        return [self._build_pair(a, b) for a, b in pairs if a.passage.title != b.passage.title or not a.passage.title]

    def _search_names(self, store: Store, first: MatchedPassage, filters: Filters | None) -> Iterator[Passage]:
        """Search each name of `first` alone, and all of them with the question's words that `first` lacks."""
        names, missing = first.names[:MAX_NAMES_PER_PASSAGE], set(self._terms.stems) - first.stems
        words = [word for word in _WORD.findall(self._question) if not missing.isdisjoint(QueryTerms(word).stems)]
        queries = [*((name, HITS_PER_NAME + 1) for name in names), (" ".join([*names, *words, *words]), 6)]
        with store.view() as index:
            keys = {key: None for query, depth in queries if query for key in index.lexical(query, depth, filters)}
            passages = index.passages(list(keys))
        own = first.passage.original
        return (passage for passage in passages if (passage.document_id, passage.start) != (own.document_id, own.start))

    def _build_pair(self, a: MatchedPassage, b: MatchedPassage) -> PassagePair:
        if b.mentions_subject(a) and not a.mentions_subject(b):
            a, b = b, a
        is_linked, cover = a.mentions_subject(b), self.compute_coverage
        shared = [name for name in islice(a.names, 4 * MAX_NAMES_PER_PASSAGE) if name in b.passage.text]
        lead = f"{b.passage.title} {b.passage.text[:80]}"
        leading = [name for name in shared if name in lead and " " in name]
        subject = get_subject(b.passage.original)
        bridge = subject if is_linked else next(iter(leading or sorted(shared, key=len, reverse=True)), None)
        is_bridged = is_linked or bool(leading)
        link_stems = next((stems for text, stems in a.sentences if bridge and bridge in text), frozenset[str]())
        subject_words = b.subject.split()
        features = {
            "coverage": cover(a.stems | b.stems),
            "coverage, best sentences": cover(a.sentences[0][1] | b.sentences[0][1]),
            "coverage, best passage": max(cover(a.stems), cover(b.stems)),
            "coverage, shared": cover(a.stems & b.stems),
            "word pairs": self._terms.compute_bigram_recall(a.matchable + b.matchable),
            "higher score": max(a.score, b.score),
            "lower score": min(a.score, b.score),
            "has top hit": float(self.hits[0] in (a, b)),
            "second hop only": float(not min(a.score, b.score)),
            "one named": float(a.is_named_in_question or b.is_named_in_question),
            "both named": float(a.is_named_in_question and b.is_named_in_question and a.subject != b.subject),
            "named words": math.log1p(sum(len(row.subject.split()) for row in (a, b) if row.is_named_in_question)),
            "linked": float(is_linked),
            "linked, long subject": float(is_linked and len(subject_words) > 1),
            "linked, first named": float(is_bridged and a.is_named_in_question),
            "linked, second named": float(is_bridged and b.is_named_in_question),
            "linked, first score": a.score * is_bridged,
            "linked, sentence coverage": cover(link_stems) * is_bridged,
            "linked, added coverage": cover(b.stems - a.stems) * is_bridged,
            "linked, context": self._match_link_context(a, bridge) if is_bridged else 0.0,
            "name in lead": float(bool(leading) and not is_linked),
            "shared name": float(any(" " in name for name in shared)),
            "subject words": sum(f" {word} " in a.words for word in subject_words) / (len(subject_words) or 1),
        }
        return PassagePair(a.passage, b.passage, bridge, features)

    def _match_link_context(self, first: MatchedPassage, bridge: str | None) -> float:
        """Return 1 if a question word is just before `bridge`, as "directed" is in "directed by Oda Brenn"."""
        before = first.words.partition(join_words(bridge or ""))[0].split()[-3:]
        context = normalize_for_matching(" ".join(word for word in before if f" {word} " not in first.subject))
        return float(any(stem[:6] in context for stem in self._terms.stems))


def rank_pairs(pairs: Sequence[PassagePair], model: LinearModel) -> list[tuple[PassagePair, float]]:
    """Return `pairs` with their probabilities, best first."""
    probabilities = model.predict_softmax([pair.features for pair in pairs]) if pairs else []
    return sorted(zip(pairs, probabilities, strict=True), key=lambda row: -row[1])
