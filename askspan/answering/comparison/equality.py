"""Decide "Are A and B from the same town?" by finding each name's town. The skills model answers yes to most such."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from askspan.answering.comparison.entities import CELL_CONFIDENCE, MAX_PASSAGES_READ, Entity, iter_excerpts
from askspan.answering.comparison.question import VERB_HEADERS, are_valid_names, get_keys, invert_claim
from askspan.answering.comparison.tables import Cell, parse_cells
from askspan.answering.comparison.value_difference import are_different_values
from askspan.answering.passage_reading import read_and_verify
from askspan.linear.model import sigmoid
from askspan.modes import MODE_CONFIGS
from askspan.registry import ModelRegistry
from askspan.runtime.inference import InferenceTask
from askspan.system.stopwatch import Stopwatch
from askspan.types import Mode

MIN_ATTRIBUTE_CONFIDENCE = 0.5

_SINGULAR = {"are": "is", "were": "was", "do": "does"}
_PREPOSITION = r"(?P<preposition>(?:in|on|at|from|of|for|by|to|with|under) )?"
_PARTICIPLE = "(?:[a-z]+(?:ed|ing)|born|built|made|sold|held)"
_RELATION = r"(?:the same|(?:an? )?(?P<different>different))(?P<attribute>(?: (?!as\b|from\b)[\w-]+){0,4})"
_FORMS = [
    re.compile(rf"(?P<auxiliary>(?i:{auxiliaries})) (?:both )?(?P<first>.+?) {rest}")
    for auxiliaries, verb in (("is|are|was|were", f"(?:{_PARTICIPLE} )?"), ("do|does|did", "[a-z]+ "))
    for rest in (
        f"and (?P<second>.+?) (?:both )?(?P<verb>{verb}){_PREPOSITION}{_RELATION}",
        f"(?P<verb>{verb}){_PREPOSITION}{_RELATION} (?:as|from|than) (?P<second>.+)",
    )
]
_NOT_A_NAME = re.compile(r"\b(?:I|you|we|it|they|there|all|what|not|and|or)\b")
_LIGHT_VERBS = ("", "have", "share", "come", "work", "live", "belong", "located", "based", "situated")
_PROPERTY_KEYS = get_keys("age price cost height length width weight size colour color nationality")
_PLACEHOLDER = re.compile(r"(?i)\W*(?:n/?a|tb[acd]|unknown|none|null)?\W*")


@dataclass(frozen=True, slots=True)
class Equality:
    """A question whether `names` have the same `attribute`, or a different one if it `is_negated`."""

    names: tuple[str, str]
    attribute: str
    verb: str
    value_question: str
    """Asks for the attribute of the name at `{}`."""
    is_negated: bool

    @property
    def is_indirect(self) -> bool:
        """Whether the attribute belongs to something else, as in "Are the authors of A and B from the same town?"."""
        return any(re.match(r"(?:the )?[a-z]+ of ", name) for name in self.names)


class Attribute(NamedTuple):
    name: str
    cell: Cell
    confidence: float


def parse_equality(question: str) -> Equality | None:
    """Parse "Do A and B have the same X?", "Is A in the same X as B?" or a variant. Return None for any other."""
    if "the same" not in question and "different" not in question:
        return None
    text = invert_claim(question)
    if not (match := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)):
        return None
    first, second = sorted((match["first"], match["second"]), key=str.casefold)
    verb, preposition, attribute = ((match[group] or "").strip() for group in ("verb", "preposition", "attribute"))
    auxiliary = _SINGULAR.get(match["auxiliary"].lower(), match["auxiliary"].lower())
    if not attribute and verb in VERB_HEADERS:
        value_question = f"How much {auxiliary} {{}} {verb}?"
    elif not attribute or not (verb or preposition or get_keys(attribute) & _PROPERTY_KEYS):
        return None  # "Are A and B the same company?" asks about identity.
    elif verb in ("have", "share") or (not verb and preposition in ("", "of")):
        value_question = f"What is the {attribute} of {{}}?"
    else:
        value_question = " ".join(filter(None, ["What", attribute, auxiliary, "{}", verb, preposition])) + "?"
    if not are_valid_names((first, second)) or _NOT_A_NAME.search(f"{first} {second} {attribute}"):
        return None
    return Equality((first, second), attribute, verb, value_question, bool(match["different"]))


def find_attribute_cell(equality: Equality, entity: Entity) -> Attribute | None:
    """Return the cell of `entity` under the one header that names the attribute, unless its rows disagree."""
    keys, verb_keys = get_keys(equality.attribute), get_keys(equality.verb)
    synonym_keys = get_keys(VERB_HEADERS.get(equality.attribute or equality.verb, ""))
    cells = [
        (mention, cell)
        for mention, row in entity.rows
        for header, cell in row.items()
        if (header_keys := get_keys(header.partition("(")[0])) & synonym_keys
        or (keys and keys <= header_keys and (equality.verb in _LIGHT_VERBS or header_keys <= keys | verb_keys))
    ]
    if len({cell.text for _, cell in cells}) != 1 or _PLACEHOLDER.fullmatch(cells[0][1].text):
        return None
    return Attribute(cells[0][0].text, cells[0][1], CELL_CONFIDENCE)


def read_attribute(
    models: ModelRegistry, equality: Equality, entity: Entity, entities: list[Entity], mode: Mode, stopwatch: Stopwatch
) -> InferenceTask[Attribute | None]:
    """Return the attribute of `entity`, which is one of `entities`, from a table or else from prose."""
    if attribute := find_attribute_cell(equality, entity):
        return attribute
    question, attributes = equality.value_question.replace("{}", entity.name), list[Attribute]()
    for passage in islice(iter_excerpts(entity, entities), MAX_PASSAGES_READ):
        config = MODE_CONFIGS[mode].passage_read
        for span in (yield from read_and_verify(models.get_verifier(), question, passage, config, stopwatch))[:1]:
            bounds = span.verified.span
            cell = Cell(passage, "", bounds.start, bounds.end, bounds.sentence)
            attributes.append(Attribute(entity.name, cell, sigmoid(span.verified.logit)))
        if attributes and (attributes[-1].confidence >= MIN_ATTRIBUTE_CONFIDENCE or entity.is_subject(passage)):
            break
    return max(attributes, key=lambda attribute: attribute.confidence, default=None)


def may_be_stated(entities: list[Entity], values: list[Attribute]) -> bool:
    """Return whether prose may relate the `entities` itself, as "Oda and Tom share an office" does."""
    if all(entity.rows for entity in entities):
        return False
    passages = entities[0].passages
    if any(value.confidence >= MIN_ATTRIBUTE_CONFIDENCE for value in values):
        texts = [passage.text[start:end] for passage in passages for start, end in passage.sentences]
    else:
        texts = [passage.text for passage in passages]
    return not values or any(all(entity.is_mentioned(text) for entity in entities) for text in texts)


def are_equal(equality: Equality, first: Cell, second: Cell) -> bool | None:
    """Return whether two values are equal, or None if that is undecided, as for "Leeds" and "Leeds, England"."""
    texts = [first.text, second.text]
    if equality.attribute.startswith("year"):
        texts = [match[0] if (match := re.search(r"\b\d{4}\b", text)) else text for text in texts]
    elif first.header and second.header:
        a, b = parse_cells([first, second], is_date=False)
        if a and b:
            return a[:2] == b[:2] if a.unit == b.unit else None
    ignored = {"the", "in", "at", "from", *equality.attribute.lower().split()}
    first_words, second_words = (_split_words(text) - ignored for text in texts)
    if first_words == second_words:
        return True
    if first_words <= second_words or second_words <= first_words:
        return None
    if first.header and first.header == second.header:
        return False
    # The reader returns one span, but a sentence may give a name several values, as in "a singer and actor".
    is_shared = first_words <= _split_words(second.line_text) or second_words <= _split_words(first.line_text)
    return None if (is_shared and first.line_text != second.line_text) or not are_different_values(*texts) else False


def _split_words(text: str) -> set[str]:
    """Return the lower-case words of `text`, keeping the sign of "-5" and the suffix of "C++"."""
    return set(re.findall(r"(?:(?<!\w)-)?\w+[+#]*", text.casefold()))
