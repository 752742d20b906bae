"""Answer comparisons, as inference tasks: between named things, and over the column of a table."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from askspan import limits
from askspan.answering.aggregation import get_abstention_reason
from askspan.answering.comparison.conjunction import join_answers, split_conjunction
from askspan.answering.comparison.entities import (
    MIN_VALUE_CONFIDENCE,
    Entity,
    Value,
    read_cell_values,
    read_prose_value,
)
from askspan.answering.comparison.equality import (
    MIN_ATTRIBUTE_CONFIDENCE,
    Attribute,
    Equality,
    are_equal,
    may_be_stated,
    parse_equality,
    read_attribute,
)
from askspan.answering.comparison.outcomes import UNDECIDED_CONFIDENCE, Decision, Ranking, build_compared, rank_values
from askspan.answering.comparison.question import (
    Comparison,
    get_keys,
    parse_comparison,
    parse_criteria,
    parse_superlative_claim,
)
from askspan.answering.comparison.superlatives import needs_other_rows, rank_table_rows
from askspan.answering.request import RequestConfig
from askspan.answering.sentence_selector import build_snippet
from askspan.linear.model import softmax
from askspan.modes import MODE_CONFIGS
from askspan.registry import ModelRegistry
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.inference import InferenceTask
from askspan.store.protocol import Store
from askspan.system.stopwatch import Stopwatch
from askspan.text.chunking import split_document
from askspan.text.normalization import normalize_unicode
from askspan.types import Answer, Document, Hit

SEARCH_DEPTH = 10
MAX_SELECTION_CONFIDENCE = 0.85

type AnswerFunction = Callable[[str], InferenceTask[Answer]]


@dataclass
class Comparer:
    """Answers one question from `source`, which is an index or a context."""

    models: ModelRegistry
    source: Store | str
    question: str
    request: RequestConfig
    stopwatch: Stopwatch
    hits: list[Hit] = field(default_factory=list)
    """The passages that were retrieved from the index."""
    is_comparison: bool = False
    """Whether the question compares the values of named things."""

    def answer(self, answer_plain: AnswerFunction) -> InferenceTask[Answer]:
        """Answer the question if it is a comparison, and otherwise pass it to `answer_plain`."""
        limits.check_question(self.question)
        limits.check_question(query := normalize_unicode(self.question).text.strip())
        if self.request.kind != "span" and (parts := split_conjunction(query, self._is_known_name)):
            first, second = (yield from answer_plain(parts[0])), (yield from answer_plain(parts[1]))
            return replace(join_answers([first, second]), timings_ms=self.stopwatch.get_timings_ms())
        if self.request.kind != "span" and (decision := (yield from self._decide_table_or_equality(query))):
            return self._build_yes_no_answer(decision)
        comparison = parse_comparison(query)
        if comparison is None:
            if ranking := self._rank_table(query):
                return self._build_answer(ranking)
            unverified = yield from answer_plain(self.question)
            if not unverified.candidates or not needs_other_rows(query, unverified.candidates[0]):
                return unverified
            self.is_comparison = True
            undecided = replace(unverified, confidence=min(unverified.confidence, UNDECIDED_CONFIDENCE), conflicts=())
            return self._withhold(undecided, unverified, "one table row does not decide it")
        if comparison.subject and self.request.kind == "span":
            return (yield from answer_plain(self.question))
        entities = self.find_entities(comparison)
        if not comparison.criteria:
            has_own_text = all(any(map(entity.is_subject, entity.passages)) or entity.rows for entity in entities)
            selected = (yield from self._select_entity(comparison, entities)) if has_own_text else None
            return selected or (yield from answer_plain(self.question))
        self.is_comparison = True
        ranking = yield from self.compare_entities(comparison, entities)
        answer = self._build_yes_no_answer(ranking.decision) if comparison.subject else self._build_answer(ranking)
        if len(answer.compared) == len(entities):
            return answer
        if comparison.subject and not answer.compared:  # Neither name has a value, so this may be no comparison.
            return (yield from answer_plain(self.question))
        texts = (passage.text for passage in entities[0].passages)
        plain = None
        if any(is_stated(text, comparison, entities) for text in texts):
            plain = yield from answer_plain(comparison.question)
            if plain.candidates and is_stated(plain.candidates[0].evidence, comparison, entities):
                return plain
        if len(ranking.values) == len(entities):
            return answer
        are_subjects = all(any(map(entity.is_subject, entity.passages)) for entity in entities)
        guess = (
            (yield from self._select_entity(comparison, entities)) if are_subjects and not comparison.subject else None
        )
        guess = guess or plain or (yield from answer_plain(comparison.question))
        return self._withhold(answer, guess, ranking.reason)

    def decide_claim(self) -> InferenceTask[Decision | None]:
        """Decide the question as a yes/no question or a claim. Return None if the skills model is to decide it."""
        query = normalize_unicode(self.question).text.strip()
        if decision := (yield from self._decide_table_or_equality(query)):
            return decision
        if not (comparison := parse_comparison(query)) or not comparison.subject:
            return None
        ranking = yield from self.compare_entities(comparison, self.find_entities(comparison))
        values = ranking.values
        if not values or min(value.confidence for value in values) < MIN_VALUE_CONFIDENCE:
            return None
        # Prose may state the comparison without the other value.
        return ranking.decision if len(values) > 1 or values[0].cell.header else None

    def _decide_table_or_equality(self, query: str) -> InferenceTask[Decision | None]:
        """Decide that two names share an attribute, or that one is a table's extreme. Return None for another claim."""
        if equality := parse_equality(query):
            return (yield from self._decide_equality(equality))
        if not (claim := parse_superlative_claim(query)) or not (ranking := self._rank_table(claim[1])):
            return None
        entity = Entity(claim[0], ())
        named = [value for value in ranking.values if entity.is_called(value.name)]
        if not named:
            return Decision(False, ranking.values[:1], ranking.reason or f'no value was found for "{entity.name}"')
        is_best = named[0] is ranking.values[0]
        return Decision(is_best, ranking.values[:2] if is_best else [ranking.values[0], named[0]], ranking.reason)

    def find_entities(self, comparison: Comparison) -> list[Entity]:
        with self.stopwatch.measure("retrieve"):
            measure = " ".join(comparison.predicate.split()[1:])
            return [Entity(name, self._search(f"{name} {measure}", name)) for name in comparison.names]

    def compare_entities(self, comparison: Comparison, entities: Sequence[Entity]) -> InferenceTask[Ranking]:
        """Rank the entities by the first criterion for which each has a value, in a table or else in prose."""
        by_criterion = {
            criterion: read_cell_values(entities, comparison, criterion) for criterion in comparison.criteria
        }
        attempts = []
        for criterion, values in sorted(by_criterion.items(), key=lambda item: item[1].count(None)):
            for index in range(len(entities)):
                values[index] = values[index] or (
                    yield from read_prose_value(
                        self.models, entities, index, criterion, self.request.mode, self.stopwatch
                    )
                )
            found = [value for value in values if value and not _is_taken(value, values)]
            known = {value.position for value in found if value.confidence >= MIN_VALUE_CONFIDENCE}
            missing = [entity.name for index, entity in enumerate(entities) if index not in known]
            attempts.append(rank_values(found, criterion.sign, missing))
            if attempts[-1].confidence >= 0.5:
                break
        return max(attempts, key=lambda ranking: (len(ranking.values), not ranking.reason, ranking.confidence))

    def _decide_equality(self, equality: Equality) -> InferenceTask[Decision | None]:
        """Compare the attribute of both names. Return None if it is undecided but the text may state the answer."""
        with self.stopwatch.measure("retrieve"):
            entities = [Entity(name, self._search(f"{name} {equality.attribute}", name)) for name in equality.names]
        values, mode = list[Attribute](), self.request.mode
        reason = "it needs two hops for each name" if equality.is_indirect else None
        for entity in entities:
            value = yield from read_attribute(self.models, equality, entity, entities, mode, self.stopwatch)
            values += [value] if value else []
            if not value or value.confidence < MIN_ATTRIBUTE_CONFIDENCE:
                reason = reason or f'no value was found for "{entity.name}"'
        is_equal = None
        if len(values) == 2 and _locate(values[0]) == _locate(values[1]):
            reason = reason or "one span was found for both names"
        elif len(values) == 2 and (is_equal := are_equal(equality, values[0].cell, values[1].cell)) is None:
            reason = reason or f'"{values[0].cell.text}" and "{values[1].cell.text}" may or may not be the same'
        if reason and may_be_stated(entities, values):
            return None
        return Decision((len(values) == 2 and is_equal is not False) != equality.is_negated, values, reason)

    def _rank_table(self, query: str) -> Ranking | None:
        """Order the values of a table's column, if a table has what the superlative `query` asks about."""
        for criterion in parse_criteria(query) if re.match(r"(?i)(?:\w+ )?(?:wh|how)", query) else ():
            with self.stopwatch.measure("retrieve"):
                store = None if isinstance(self.source, str) else self.source
                passages = self._search(query, f"{query} {criterion.header_words}")
                table = rank_table_rows(store, passages, query, criterion, self.request.filters)
            if table:
                ranking = rank_values(table.values, criterion.sign, table.missing, table.rank)
                return replace(ranking, reason=table.reason or ranking.reason)
        return None

    def _select_entity(self, comparison: Comparison, entities: Sequence[Entity]) -> InferenceTask[Answer | None]:
        """Choose the entity whose text the reranker finds most relevant to the predicate, as in "Which is red?"."""
        mentions = [
            entity.rows[0][0] if entity.rows else entity.find_mention(entity.passages[0]) for entity in entities
        ]
        cells = [mention for mention in mentions if mention]
        if len(cells) < len(entities):
            return None
        question = f"{comparison.predicate}?"
        snippets = [
            replace(cell.passage.original, text=cell.passage.text[slice(*cell.line)])
            if entity.rows
            else build_snippet(question, cell.passage)
            for entity, cell in zip(entities, cells, strict=True)
        ]
        with self.stopwatch.measure("rerank"):
            probabilities = softmax((yield from self.models.get_reranker().score(question, snippets)))
        keys = get_keys(" ".join(comparison.predicate.split()[1:]))
        matched = [keys & get_keys(f"{snippet.full_title} {snippet.text}") for snippet in snippets]
        order = sorted(range(len(cells)), key=probabilities.__getitem__, reverse=True)
        best, *others = (matched[index] for index in order)
        is_supported = all(best > other for other in others) and 2 * len(best) > len(keys)
        limit = MAX_SELECTION_CONFIDENCE if is_supported and not comparison.criteria else UNDECIDED_CONFIDENCE
        candidates = tuple(cells[index].build_candidate(min(probabilities[index], limit)) for index in order)
        answer = Answer(question=self.question, answer=None, confidence=candidates[0].confidence, candidates=candidates)
        return self._finish(answer, None if is_supported else "the evidence does not decide it")

    def _build_yes_no_answer(self, decision: Decision) -> Answer:
        text, confidence = "yes" if decision.is_true else "no", decision.confidence
        candidates = tuple(replace(value.cell.build_candidate(confidence), text=text) for value in decision.values[:1])
        answer = Answer(question=self.question, answer=None, confidence=confidence, candidates=candidates)
        return self._finish(replace(answer, kind="yes-no", compared=build_compared(decision.values)), decision.reason)

    def _build_answer(self, ranking: Ranking) -> Answer:
        values, confidence = ranking.values, ranking.confidence
        candidates = tuple((value.mention or value.cell).build_candidate(confidence) for value in values[:1])
        answer = Answer(question=self.question, answer=None, confidence=confidence, candidates=candidates)
        answer = self._finish(replace(answer, compared=build_compared(values)), ranking.reason)
        # A name that is only in a title has no offsets, so the candidate marks its value.
        return replace(answer, answer=values[0].name) if answer.answer and not values[0].mention else answer

    def _withhold(self, answer: Answer, guess: Answer, reason: str | None) -> Answer:
        """Abstain from `answer` for `reason`. The candidates of `guess` are what `force` returns."""
        guesses = [replace(row, confidence=min(row.confidence, answer.confidence)) for row in guess.candidates]
        return self._finish(replace(answer, candidates=tuple(guesses or answer.candidates)), reason)

    def _finish(self, answer: Answer, reason: str | None) -> Answer:
        """Apply the threshold. An answer that has a `reason` to abstain is given only if it is forced."""
        config = MODE_CONFIGS[self.request.mode]
        threshold = self.request.get_threshold(
            config.read_threshold if isinstance(self.source, str) else config.ask_threshold
        )
        if answer.candidates and not (reason and threshold):
            reason = get_abstention_reason(answer.confidence, threshold)
        return replace(
            answer,
            answer=None if reason else answer.candidates[0].text,
            reason=reason,
            calibrated=False,
            candidates=answer.candidates[: self.request.top_k],
            timings_ms=self.stopwatch.get_timings_ms(),
        )

    def _is_known_name(self, name: str) -> bool:
        entity = Entity(name, self._search(name))
        return bool(entity.rows) or any(map(entity.is_subject, entity.retrieved))

    def _search(self, *queries: str) -> list[PreparedPassage]:
        """Return the BM25 hits of `queries`, or all passages of a context."""
        if isinstance(self.source, str):
            return self._context_passages
        # A table row has no function words, so in a small index they would rank it below prose.
        keywords = dict.fromkeys(
            " ".join(filter(get_keys, query.split())) or query for query in map(str.strip, queries)
        )
        with self.source.view() as index:
            results = [index.lexical(query, SEARCH_DEPTH, self.request.filters) for query in filter(None, keywords)]
            scores = {key: score for result in results for key, score in result.items()}
            passages = index.passages(list(scores))
        self.hits += map(Hit.from_passage, passages, scores.values(), strict=True)
        return list(map(PreparedPassage, passages))

    @cached_property
    def _context_passages(self) -> list[PreparedPassage]:
        return list(map(PreparedPassage, split_document(Document(id="", text=str(self.source)))))


def answer_comparison(
    models: ModelRegistry, question: str, context: str, request: RequestConfig, answer_plain: AnswerFunction
) -> InferenceTask[Answer]:
    """Answer `question` from `context` if it is a comparison, and otherwise pass it to `answer_plain`."""
    request.check_context(context)
    answer = yield from Comparer(models, context, question, request, Stopwatch()).answer(answer_plain)
    return replace(answer, question=question)


def is_stated(text: str, comparison: Comparison, entities: Sequence[Entity]) -> bool:
    """Return whether `text` makes the comparison itself, as "The oar is cheaper than the paddle" does."""
    words = {word for criterion in comparison.criteria for word in (criterion.word, "than")}
    has_comparator = any(re.search(rf"\b{word}\b", text) for word in words)
    return has_comparator and all(entity.is_mentioned(text) for entity in entities)


def _is_taken(value: Value, values: Sequence[Value | None]) -> bool:
    """Return whether the reader gave the same span for another name, with at least the same confidence."""
    return any(
        other and other is not value and other.confidence >= value.confidence and _locate(other) == _locate(value)
        for other in values
    )


def _locate(value: Value | Attribute) -> tuple[str, int]:
    cell = value.cell
    return cell.passage.original.document_id, cell.passage.get_original_span(cell.start, cell.end)[1]
