"""Results of `choose`, `yes_no` and `check`. Their JSON form is `dataclasses.asdict`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """A passage. `start` and `end` are offsets in the document, or in the given context if `document_id` is None."""

    text: str
    start: int
    end: int
    document_id: str | None = None
    title: str = ""
    url: str | None = None
    page: int | None = None
    section: tuple[str, ...] = ()
    key_sentence: tuple[int, int] = (0, 0)
    """The offsets of the sentence that best matches the question, counted like `start`."""
    is_hop: bool = False
    """Whether this passage led to the one before it, and was read with it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ClassificationResult:
    confidence: float
    """Probability that the evidence determines the answer and that the top of `scores` is correct, if `calibrated`."""
    calibrated: bool
    scores: Mapping[str, float]
    """Probability of each option, top answer first. Also set on abstention, unless no passage was read."""
    evidence: tuple[Evidence, ...]
    """The supporting passage, then a conflicting passage if there is one. Empty for a closed-book question."""
    reason: str | None
    """Abstention reason, or None if there is an answer."""
    timings_ms: Mapping[str, float]

    @property
    def forced(self) -> str | None:
        """The answer that `force=True` returns."""
        return next(iter(self.scores), None)


@dataclass(frozen=True, slots=True)
class Edge:
    """A triple of the knowledge graph."""

    head: str
    relation: str
    tail: str


@dataclass(frozen=True, slots=True)
class GraphPath:
    """One or two edges from a concept of the question to a concept of `option`."""

    option: str
    edges: tuple[Edge, ...]
    weight: float
    """The path's attention weight, from 0 to 1."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice(ClassificationResult):
    answer: str | None
    paths: tuple[GraphPath, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class YesNo(ClassificationResult):
    answer: Literal["yes", "no"] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict(ClassificationResult):
    verdict: Literal["supported", "refuted", "unknown"]
