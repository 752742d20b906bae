"""The values that flow through askspan. Offsets count code points, and `text[start:end]` is the span."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

Mode = Literal["fast", "balanced", "accurate"]
Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["int8", "fp16", "fp32"]
AnswerKind = Literal["span", "yes-no", "list", "passage", "visual"]
ImageKind = Literal["photo", "page"]
RequestedKind = Literal["span"]
TextFormat = Literal["text", "markdown", "html"]
RetrieverName = Literal["lexical", "dense", "hybrid"]

type Scalar = str | int | float | bool
type Filters = Mapping[str, Scalar | Sequence[Scalar] | Mapping[str, Scalar | Sequence[Scalar]]]
"""A value, a list of alternatives, or a mapping with `gt`, `gte`, `lt`, `lte` or `not`."""
type Progress = Callable[[str, int, int], None]
"""Called with a step's name, its completed count and its total."""


@dataclass(frozen=True, slots=True)
class Settings:
    """Which models run, and where. A model is a hub name or a directory; None means the default."""

    reader: str | None = None
    reranker: str | None = None
    encoder: str | None = None
    skills_model: str | None = None
    device: Device = "auto"
    precision: Precision | None = None
    """By default int8 on a CPU and fp16 on CUDA."""
    calibration: str | None = None
    """A file written by `askspan eval --calibrate`."""
    selector: str | None = None
    """A file written by `askspan select`."""
    synonyms: str | None = None
    """A file of synonyms in Solr's format."""
    graph: str | None = None
    """A directory written by `askspan graph build`, which `choose` uses."""

    def __post_init__(self) -> None:
        for name in self.__dataclass_fields__:
            if isinstance(value := getattr(self, name), os.PathLike):
                object.__setattr__(self, name, os.fspath(value))


@dataclass(frozen=True, slots=True)
class Heading:
    """The offsets of a heading in a document's text. Level 1 is the outermost."""

    start: int
    end: int
    level: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    """Form feeds in `text` separate pages, and `metadata["url"]` is the link that answers carry."""

    id: str
    text: str
    title: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    headings: tuple[Heading, ...] = ()
    format: TextFormat = "text"
    """Markdown and HTML are converted to text and headings when the document is added."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    """The slice of a document's text that begins at `start`."""

    document_id: str
    title: str
    text: str
    start: int
    url: str | None = None
    page: int | None = None
    """The page on which the passage starts."""
    section: tuple[str, ...] = ()
    """The headings above the passage, outermost first."""

    @property
    def full_title(self) -> str:
        """The title and the section, as the retrievers, the reranker and the verifier see them."""
        return " > ".join(filter(None, dict.fromkeys((self.title, *self.section)))) if self.section else self.title


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit(Passage):
    """A retrieved passage. Scores compare within one search only."""

    score: float

    @classmethod
    def from_passage(cls, passage: Passage, score: float) -> Self:
        return cls(**{name: getattr(passage, name) for name in Passage.__dataclass_fields__}, score=score)


@dataclass(frozen=True, slots=True, kw_only=True)
class Hop(Passage):
    """An earlier passage that led to a candidate."""

    bridge: str | None = None
    """The name in `text` that led to the next passage, if there is one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Link:
    """A part of the question, and the part of the evidence that it aligns with. Offsets are the document's."""

    part: str
    role: Literal["answer", "predicate", "argument"]
    support: str | None
    start: int | None
    end: int | None
    score: float
    supported: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Alignment:
    """How the evidence supports each part of the question. A large `gap` means that some part has no support."""

    links: tuple[Link, ...]
    gap: float


@dataclass(frozen=True, slots=True)
class ListItem:
    """An item or step of an answer, without its bullet or number. Offsets are the document's."""

    text: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle in the pixels of an image as it is displayed, after its EXIF rotation."""

    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """A span that may answer. `evidence` is the text around it, and begins at `evidence_start` in the document.

    In an answer of kind "visual", `text` is generated from a photograph, and there is no evidence.
    """

    text: str
    confidence: float
    document_id: str | None
    title: str
    start: int
    end: int
    evidence: str
    evidence_start: int
    url: str | None = None
    page: int | None = None
    section: tuple[str, ...] = ()
    alignment: Alignment | None = None
    items: tuple[ListItem, ...] = ()
    hops: tuple[Hop, ...] = ()
    box: Box | None = None
    """The position of `text` in a picture of a page."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparedValue:
    """The value `text` that a comparison used for the thing `name`. Offsets are the document's."""

    name: str
    text: str
    start: int
    end: int
    document_id: str | None
    title: str
    url: str | None = None
    page: int | None = None
    section: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ConflictingAnswer:
    """One side of a disagreement between documents."""

    candidate: Candidate
    file: str | None
    """The document's `file.path`, if it came from a file."""
    date: str | None
    """The document's `date`, or else its `file.modified`. Usually ISO 8601."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """`confidence` is the probability that the best candidate is correct, unless `calibrated` is false."""

    question: str
    corrected_question: str | None = None
    """The question as it was searched, if a typo, an acronym or a synonym was rewritten."""
    kind: AnswerKind = "span"
    answer: str | None
    confidence: float
    calibrated: bool = True
    reason: str | None = None
    candidates: tuple[Candidate, ...] = ()
    compared: tuple[ComparedValue, ...] = ()
    """The values of a comparison, best first. Also set if they tie or their units differ."""
    conflicts: tuple[ConflictingAnswer, ...] = ()
    """If documents disagree, the best candidate and then each one that differs from it."""
    timings_ms: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Counts:
    """The number of documents that a write added, replaced, left unchanged and deleted."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    deleted: int = 0
