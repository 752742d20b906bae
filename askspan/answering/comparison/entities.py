"""Find the passages and table rows about a named thing, and its value for a criterion."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from askspan.answering.comparison.question import Comparison, Criterion, get_keys
from askspan.answering.comparison.tables import Cell, Row, parse_cells, parse_rows, select_column
from askspan.answering.comparison.values import Quantity, is_known_unit, parse_dates, parse_number
from askspan.answering.names import find_names, get_subject
from askspan.answering.passage_reading import PassageSpan, read_and_verify
from askspan.linear.model import sigmoid
from askspan.modes import MODE_CONFIGS
from askspan.registry import ModelRegistry
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.inference import InferenceTask
from askspan.system.stopwatch import Stopwatch
from askspan.text.chunking import advance_page
from askspan.text.sentences import INITIAL_PRONOUN
from askspan.text.terms import normalize_term
from askspan.types import Mode

CELL_CONFIDENCE = 0.95
"""The confidence of a value from a table cell, which no model reads."""
MIN_VALUE_CONFIDENCE = 0.3
"""Below this a value counts as missing, and only orders a forced answer."""
MAX_PASSAGES_READ = 3
MAX_SPANS_PARSED = 3
NAME_HEADER_KEYS = get_keys("name title product item model")

_WORD = re.compile(r"\w+(?:['’]s\b)?")
_ARTICLE = re.compile(r"(?i)^(?:the|an?) (?=\S)")
_REFERENCE_HEADER = re.compile(
    r"(?i)\b(?:manager|supervisor|boss|deputy|mentor|approver|parent|replaces|replacement|alternative|by|to)$"
)
"""A cell under such a header names something other than the subject of its row."""
_EVENT = re.compile(r"\b(?:born|founded|established|built|formed|opened|released|published|launched|made|created)\b")
_LIFESPAN = re.compile(r"\d{4}\s?[-–—][^()]{0,60}\d{4} ?\)")


class Value(NamedTuple):
    """The `quantity` in `cell` that belongs to `name`, which is written at `mention` if the text has it."""

    position: int
    """The index of the name in the question, or of the row in the table."""
    name: str
    mention: Cell | None
    cell: Cell
    quantity: Quantity
    confidence: float


def _join_keys(text: str) -> str:
    """Normalize a phrase for whole-word search. Function words stay, as the "A" of "Plan A" must."""
    words = (re.sub("['’]s$", "", word) for word in _WORD.findall(_ARTICLE.sub("", text)))
    return f" {' '.join(normalize_term(word) or word.lower() for word in words)} "


@dataclass(frozen=True, eq=False)
class Entity:
    """A name from a question, with the passages that were retrieved for it."""

    name: str
    retrieved: Sequence[PreparedPassage]

    @cached_property
    def _key(self) -> str:
        return _join_keys(self.name)

    @cached_property
    def _label_keys(self) -> set[str]:
        words = _ARTICLE.sub("", self.name).split()
        end = max((index + 1 for index, word in enumerate(words) if not word.islower()), default=0)
        starts = [index for index in range(end) if words[index][0].isupper() and words[index - 1].islower()]
        return {self._key, *(_join_keys(" ".join(words[start:end])) for start in (0, *starts))} - {"  "}

    def is_called(self, label: str) -> bool:
        """Return whether `label` is the name, or its proper part as "Heron" is of "the Heron ferry"."""
        return _join_keys(label) in self._label_keys

    def is_mentioned(self, text: str) -> bool:
        return bool(self._key.strip()) and self._key in _join_keys(f"- {text}")

    def is_subject(self, passage: PreparedPassage) -> bool:
        return self.is_called(get_subject(passage.original)) or self.is_called(passage.original.title)

    @cached_property
    def passages(self) -> list[PreparedPassage]:
        """The passages whose title or heading is the name, or else those that mention it."""
        subjects = [passage for passage in self.retrieved if self.is_subject(passage)]
        mentions = [passage for passage in self.retrieved if self.is_mentioned(f"{passage.title} {passage.text}")]
        return list(dict.fromkeys([*subjects, *mentions]))

    @cached_property
    def rows(self) -> list[tuple[Cell, Row]]:
        """The table rows about the name, each with the cell that has it. A column under the name counts as one."""
        rows = parse_rows(self.retrieved)
        cells = [(cell, row) for row in rows for cell in row.values()]
        cells = [(cell, row) for cell, row in cells if cell.is_first or not _REFERENCE_HEADER.search(cell.header)]
        matches = (
            [(cell, row) for cell, row in cells if self._is_full_name(cell)]
            or [(cell, row) for cell, row in cells if self._is_short_name(cell)]
            or [(cell, row) for cell, row in cells if cell.is_first and self.is_mentioned(cell.text)]
        )
        column = {
            next(iter(row.values())).text: cell for row in rows for cell in row.values() if self.is_called(cell.header)
        }
        if not matches and (cell := next(iter(column.values()), None)):
            end = cell.start - len(": ")
            return [(Cell(cell.passage, "", end - len(cell.header), end, cell.line), column)]
        return matches

    def _is_full_name(self, cell: Cell) -> bool:
        return self._key in (_join_keys(cell.text), _join_keys(f"{cell.header} {cell.text}"))

    def _is_short_name(self, cell: Cell) -> bool:
        """Return whether `cell` has the proper part of the name. "Material: Oak" does not name the "Oak table"."""
        header_keys = get_keys(cell.header)
        is_name_column = cell.is_first or not header_keys.isdisjoint(get_keys(self.name) | NAME_HEADER_KEYS)
        return is_name_column and self.is_called(cell.text)

    def find_mention(self, passage: PreparedPassage) -> Cell | None:
        """Return the name as `passage` writes it: exactly, or else from its first word to its last."""
        labels = get_subject(passage.original), passage.original.title
        subject = next(filter(self.is_called, labels), self.name)
        words = list(map(re.escape, _ARTICLE.sub("", subject).split()))
        exact = r"\s+".join(words)
        patterns = [rf"(?<!\w){re.escape(subject)}(?!\w)"] if subject[0].isupper() else []
        patterns += [
            rf"(?i)(?<!\w){exact}(?!\w)",
            rf"\b{words[0]}\w*(?: \S+){{0,3}}? {words[-1]}\b",
            rf"\b{words[-1]}\b",
        ]
        if match := next(filter(None, (re.search(pattern, passage.text) for pattern in patterns)), None):
            return Cell(passage, "", *match.span(), match.span())
        return None

    def find_cell(self, comparison: Comparison, criterion: Criterion) -> tuple[Cell, Cell] | None:
        """Return the cells with the name and with its value, unless the matching rows disagree."""
        keys, matches = get_keys(comparison.predicate), []
        for mention, row in self.rows:
            if header := select_column([row], criterion, keys):
                known = get_keys(" ".join([mention.passage.title, *row, *(cell.text for cell in row.values())]))
                is_synonym = len(criterion.qualifiers) == 1 and not criterion.headers
                if is_synonym or criterion.qualifiers <= known:
                    matches.append((mention, row[header]))
        return matches[0] if len({cell.text for _, cell in matches}) == 1 else None


def read_cell_values(entities: Sequence[Entity], comparison: Comparison, criterion: Criterion) -> list[Value | None]:
    """Return each entity's value from its table row, or None if it has none."""
    found = {
        index: cells for index, entity in enumerate(entities) if (cells := entity.find_cell(comparison, criterion))
    }
    values: list[Value | None] = [None] * len(entities)
    quantities = parse_cells([cell for _, cell in found.values()], is_date=criterion.is_date)
    for (index, (mention, cell)), quantity in zip(found.items(), quantities, strict=True):
        values[index] = quantity and Value(index, mention.text, mention, cell, quantity, CELL_CONFIDENCE)
    return values


def read_prose_value(
    models: ModelRegistry,
    entities: Sequence[Entity],
    position: int,
    criterion: Criterion,
    mode: Mode,
    stopwatch: Stopwatch,
) -> InferenceTask[Value | None]:
    """Ask the reader for the value of the entity at `position`."""
    entity, values = entities[position], list[Value]()
    for passage in islice(iter_excerpts(entity, entities), MAX_PASSAGES_READ):
        event = "born" if _LIFESPAN.search(passage.text, 0, 200) else "made"
        event = match[0] if event == "made" and (match := _EVENT.search(passage.text)) else event
        question = (criterion.question or f"When was {{}} {event}?").replace("{}", entity.name)
        verifier, config = models.get_verifier(), MODE_CONFIGS[mode].passage_read
        spans = yield from read_and_verify(verifier, question, passage, config, stopwatch)
        for span in spans[:MAX_SPANS_PARSED]:
            if quantity := _parse_span(span, criterion):
                cell = Cell(passage, "", quantity.start, quantity.end, span.verified.span.sentence)
                mention = entity.find_mention(passage)
                name = mention.text if mention else _ARTICLE.sub("", entity.name)
                values.append(Value(position, name, mention, cell, quantity, sigmoid(span.verified.logit)))
                break
        if values and (values[-1].confidence >= 0.5 or entity.is_subject(passage)):
            break
    return max(values, key=lambda value: value.confidence, default=None)


def _parse_span(span: PassageSpan, criterion: Criterion) -> Quantity | None:
    """Return the quantity in `span`, with offsets in its passage. The noun after a count is not a unit."""
    start, end = span.verified.span.start, span.verified.span.end
    if criterion.is_date:
        if not (dates := parse_dates(span.text)):
            return None
        date = dates[-1 if re.search(r"\b(?:die|end)", criterion.question) else 0]
        return date._replace(start=start + date.start, end=start + date.end)
    quantity = parse_number(span.passage.text, start, end)
    is_count = criterion.question.startswith(("How many", "What is the population"))
    return quantity._replace(unit="") if quantity and is_count and not is_known_unit(quantity.unit) else quantity


def iter_excerpts(entity: Entity, entities: Sequence[Entity]) -> Iterator[PreparedPassage]:
    """Yield each passage whose subject is `entity`, and from others each run of sentences that is about it.

    The reader would otherwise take the value in "It is 48 m tall" for that of any tower in the passage.
    """
    for passage in entity.passages:
        cells = (cell for row in parse_rows([passage]) for cell in row.values())
        if any(cell.passage is passage for cell, _ in entity.rows) or any(
            entity.is_called(cell.text) for cell in cells
        ):
            continue
        if entity.is_subject(passage) or not entity.is_mentioned(passage.text):
            yield passage
            continue
        runs: list[list[int]] = []
        previous_end = None
        for start, end in passage.sentences:
            text = passage.text[start:end]
            is_unnamed = not find_names(text) and not any(other.is_mentioned(text) for other in entities)
            is_adjacent = bool(runs) and runs[-1][1] == previous_end and "\n\n" not in passage.text[previous_end:start]
            if is_adjacent and (is_unnamed or INITIAL_PRONOUN.match(text) or entity.is_mentioned(text)):
                runs[-1][1] = end
            elif entity.is_mentioned(text):
                runs.append([start, end])
            previous_end = end
        for start, end in runs:
            text, offset, _ = passage.get_original_span(start, end)
            original = passage.original
            page = advance_page(original.page, original.text, 0, offset - original.start)
            yield PreparedPassage(replace(original, text=text, start=offset, page=page))
