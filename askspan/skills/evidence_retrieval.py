"""Select the few passages that the skills model reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from askspan import limits
from askspan.answering.executor import run_task
from askspan.answering.multi_hop.pairs import PairRetriever, build_hop, load_model, rank_pairs
from askspan.answering.segments import split_segments
from askspan.answering.tasks import search_index
from askspan.modes import MODE_CONFIGS, EvidenceConfig
from askspan.registry import ModelRegistry
from askspan.retriever.encoder import format_passage
from askspan.retriever.overlap_features import compute_overlap_features
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.inference import InferenceTask
from askspan.skills.task import Task
from askspan.store.protocol import Store
from askspan.text.chunking import advance_page, split_document
from askspan.text.normalization import normalize_unicode
from askspan.text.sentences import INITIAL_PRONOUN, split_sentences
from askspan.text.terms import find_term_offsets
from askspan.types import Document, Filters, Hit, Hop, Mode, Passage

MAX_UNSPLIT_CHARACTERS = 2_400
MAX_RELEVANCE_GAP = 4.0
"""A passage is not read if its reranker logit is more than this below the highest."""
MAX_PAIRS_TRIED = 3
MIN_ADDED_COVERAGE = 0.1
"""Two passages are joined if together they have this much more of the question than any one hit."""

_CONTAINMENT = r"(?: \([^)]*\))? (?:is|lies)(?: [a-z-]+){0,5}? in (?:[a-z-]+ ){0,4}([A-Z]\w+(?:,? [A-Z]\w+)*)"
_COORDINATION = re.compile(r"\b(?:and|or|both|same|than)\b")


@dataclass(frozen=True, slots=True, kw_only=True)
class JoinedPassage(Passage):
    """A passage that is read together with the `hop` that led to it."""

    hop: Hop


def join_passages(first: Passage, second: Passage, bridge: str | None = None) -> JoinedPassage:
    fields = {name: getattr(second, name) for name in Passage.__dataclass_fields__}
    return JoinedPassage(**fields, hop=build_hop(first, bridge))


def retrieve_evidence(
    models: ModelRegistry, task: Task, source: Store | str, config: EvidenceConfig, filters: Filters | None
) -> InferenceTask[Sequence[Passage | None]]:
    """Return the passages to read from an index or a context, best first. Closed book gives `[None]`."""
    query = " ".join([task.question, *sorted(set(task.choices))])
    query = normalize_unicode(query).text[: limits.MAX_QUESTION_CHARACTERS]
    passages: Sequence[Passage]
    if not isinstance(source, str):
        passages = hits = yield from search_index(models, source, query, config.max_passages_reranked, filters)
        if task.format != "choice" and (joined := _retrieve_pair(source, query, hits, filters)):
            return [joined]
    elif not source.strip():
        return [None]
    elif len(source) <= MAX_UNSPLIT_CHARACTERS:
        return [Passage(document_id="", title="", text=source.strip(), start=len(source) - len(source.lstrip()))]
    else:
        chunks = split_document(Document(id="", text=source))
        rows = compute_overlap_features(query, list(map(PreparedPassage, chunks)))
        overlaps = [features["rare words"] + features["rare words in one sentence"] for features in rows]
        order = sorted(range(len(chunks)), key=overlaps.__getitem__, reverse=True)
        passages = [chunks[index] for index in order[: 2 * config.max_passages_reranked]]
    variants = [[passage, *_select_excerpt(query, passage)] for passage in passages]
    if sum(map(len, variants)) < 2:
        return passages
    scores = iter((yield from models.get_reranker().score(query, [passage for group in variants for passage in group])))
    best = [max(((next(scores), passage) for passage in group), key=lambda row: row[0]) for group in variants]
    ranked = sorted(best, key=lambda row: -row[0])[: config.max_passages_read]
    return [passage for relevance, passage in ranked if relevance >= ranked[0][0] - MAX_RELEVANCE_GAP]


def _retrieve_pair(store: Store, query: str, hits: Sequence[Hit], filters: Filters | None) -> JoinedPassage | None:
    """Return two passages if `query` needs both: it names the subject of each, or one names the other's subject."""
    retriever = PairRetriever(query, hits)
    named = [hit for hit in retriever.hits if hit.is_named_in_question]
    coverage = max((retriever.compute_coverage(hit.stems) for hit in named or retriever.hits), default=1.0)
    is_coordinated = bool(_COORDINATION.search(query)) and len(named) > 1
    if coverage > 1 - MIN_ADDED_COVERAGE and not is_coordinated:
        return None
    for pair, _ in rank_pairs(retriever.retrieve_pairs(store, filters), load_model("pair"))[:MAX_PAIRS_TRIED]:
        features = pair.features
        is_linked = features["linked, first named"] or (not named and features["linked, first score"] == 1)
        adds_coverage = features["coverage"] >= coverage + MIN_ADDED_COVERAGE
        if (is_coordinated and features["both named"]) or (is_linked and adds_coverage):
            return join_passages(pair.first.original, pair.second.original, pair.bridge)
    return None


def _format_joined(passage: JoinedPassage) -> str:
    """Join the two texts. If one says "in Kent" and the other "Kent is in England", write "in Kent, England".

    The skills model does not make that inference itself: it takes two place names for a contradiction.
    """
    first, second = format_passage(passage.hop), format_passage(passage)
    name = re.escape(normalize_unicode(passage.hop.bridge or "").text)
    if name and (region := re.search(name + _CONTAINMENT, second)):
        first = re.sub(rf"\bin (?:the \w+ of )?{name}\b", lambda match: f"{match[0]}, {region[1]}", first)
    return f"{first}\n{second}"


def _select_excerpt(query: str, passage: Passage) -> list[Passage]:
    """Return the key sentence of a section and the next one, or its list. A section often mixes unrelated rules."""
    if not passage.section:
        return []
    prepared = PreparedPassage(passage)
    start, end = find_key_sentence(query, prepared.text)
    end = next((stop for first, stop in prepared.sentences if first >= end), end)
    for first, _ in reversed(prepared.sentences):
        if first < start and INITIAL_PRONOUN.match(prepared.text, start):
            start = first
    for segment in split_segments(prepared):
        if segment.items and segment.start < end and start < segment.end:
            start, end = min(start, segment.start), max(end, segment.end)
    text, offset, _ = prepared.get_original_span(start, end)
    page = advance_page(passage.page, passage.text, 0, offset - passage.start)
    return [replace(passage, text=text, start=offset, page=page)] if text and text != passage.text else []


def attach_context(task: Task, passage: Passage | None) -> Task:
    """Return `task` with `passage` as its context."""
    if isinstance(passage, JoinedPassage):
        return replace(task, context=_format_joined(passage))
    return replace(task, context=format_passage(passage) if passage else "")


def attach_top_passage(models: ModelRegistry, task: Task, source: Store | str, mode: Mode) -> Task:
    """Return `task` with the first passage that `mode` would read as its context."""
    passages = run_task(retrieve_evidence(models, task, source, MODE_CONFIGS[mode].evidence, None))
    return attach_context(task, next(iter(passages), None))


def find_key_sentence(question: str, text: str) -> tuple[int, int]:
    """Return the offsets of the sentence with the highest IDF-weighted overlap with `question`."""
    question, normalized = normalize_unicode(question).text, normalize_unicode(text)
    terms = find_term_offsets(question, 0, len(question))
    names = {term for term, (start, _) in terms.items() if question[start].isupper()}
    matches: dict[tuple[int, int], set[str]] = {}
    previous: set[str] = set()
    for span in split_sentences(normalized.text):
        antecedents = previous & names if INITIAL_PRONOUN.match(normalized.text, span[0]) else set()
        matches[span] = previous = (terms.keys() & find_term_offsets(normalized.text, *span).keys()) | antecedents
    weights = {term: 1 / (1 + sum(term in matched for matched in matches.values())) for term in terms}
    best = max(matches, key=lambda span: sum(map(weights.__getitem__, sorted(matches[span]))), default=(0, 0))
    return normalized.to_original_offsets(*best)
