"""Split a question at a description, such as "the person who approves orders", which its first hop resolves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from askspan.answering.comparison.entities import Entity
from askspan.answering.comparison.question import get_keys
from askspan.answering.comparison.tables import Cell
from askspan.answering.names import find_names, get_subject
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.store.protocol import Store
from askspan.text.sentences import INITIAL_PRONOUN, split_sentences
from askspan.text.shallow_parser import parse_question
from askspan.types import Candidate, Filters, Passage

MAX_QUESTION_CHARACTERS = 200
"""Keeps both sub-questions within the reader's limit."""
MAX_NAMES = 3
SEARCH_DEPTH = 3

_PEOPLE = "person|man|woman|one|employee|colleague|member"
_NOUN = r"(?:(?!(?:of|the|in|for|that|who|which|is|was|and|to|by)\b)[a-z-]+ ){1,3}"
_OWNER = r"(?:the (?:[a-z-]+ )?)?(?:[A-Z][\w-]* )*[\w-]+['’]s"
_ROLE = (
    r"(?:(?!of |the |and )[\w-]+ ){0,2}(?!(?:numb|ord|cent|wat|pow|oth|lett|col|fact|maj|sect|quart|matt)(?:er|or|our))"
    r"(?:[a-z]{3,}(?:er|or|ist|ian)|head|chief|chair|lead|boss|president|secretary|assistant|accountant|deputy|contact"
    r"|captain|coach|warden|landlord|architect|host|wife|husband|spouse|son|child|parent|C[EFOT]O)"
)
_DESCRIPTIONS = [
    (re.compile(pattern), template)
    for pattern, template in (
        (rf"\b(?:the (?:{_PEOPLE}) (?:who|that)|whoever) (?P<rest>.+)", "Who {rest}?"),
        (rf"\bthe (?:{_PEOPLE}) (?P<rest>(?:responsible|in charge|\w+ing) .+)", "Who is {rest}?"),
        (rf"\bthe (?P<noun>{_NOUN})(?:who|that|which) (?P<rest>.+)", "Which {noun}{rest}?"),
        (rf"\bthe (?P<noun>{_NOUN})(?:where|in which) (?P<rest>.+)", "In which {noun}{rest}?"),
        (
            rf"\bthe (?P<noun>{_NOUN})(?P<rest>(?:\w+ed|run|made|built|led|sold|written) by .+)",
            "Which {noun}is {rest}?",
        ),
        (rf"(?<!is )(?<!was )(?P<rest>the {_ROLE} (?:of|for) .+)", "Who is {rest}?"),
        (r"(?<!is )(?<!was )(?P<rest>the (?:capital|headquarters|seat|venue|site) of .+)", "What is {rest}?"),
        (rf"(?P<rest>(?:{_OWNER}|the) {_ROLE})(?=['’]s )", "Who is {rest}?"),
        (rf"(?P<rest>{_OWNER} {_ROLE})(?= |$)", "Who is {rest}?"),
        (rf"(?<=\bof )(?P<rest>the {_ROLE})$", "Who is {rest}?"),
    )
]
_PERSON_FORM_COUNT = 2
_QUESTION_START = re.compile(r"(?i)(?:\w+ )?(?:what|which|who|whom|where|when|how)\b")
_DO_SUPPORT = re.compile(r"\b(?:do|does|did|can|will) $")
_COPULA = re.compile(r"\b(?:is|are|was|were) $")
_AUXILIARY_AFTER_SUBJECT = re.compile(r"^(.+?) (is|are|was|were)\b")
_IGNORED_KEYS = get_keys(f"{_PEOPLE} name call")


@dataclass(frozen=True, slots=True)
class Decomposition:
    """A question in three parts. `first_question` asks for the name that replaces its `description`."""

    prefix: str
    description: str
    suffix: str
    first_question: str
    description_keys: frozenset[str]
    """The terms of the description, but for a class noun such as "county", which its evidence may not state."""
    is_explicit: bool
    """Whether it has the form "the person who ...", which always stands for a name."""

    @property
    def remaining_keys(self) -> frozenset[str]:
        keys = get_keys(f"{self.prefix} {self.suffix}") - _IGNORED_KEYS
        return keys - self.description_keys or keys  # As in "the manager of Oda's manager".

    def build_second_question(self, name: str) -> str:
        return f"{self.prefix}{name}{self.suffix}?"

    def is_described_in(self, text: str) -> bool:
        """Return whether `text` has more than half of the description's terms."""
        return 2 * len(self.description_keys & get_keys(text)) > len(self.description_keys)


def decompose_question(question: str) -> Decomposition | None:
    """Split a normalized `question` at a description that is nested in it. Return None if it has none."""
    text = question.rstrip("?. ")
    if len(text) > MAX_QUESTION_CHARACTERS or not _QUESTION_START.match(text):
        return None
    for index, (pattern, template) in enumerate(_DESCRIPTIONS):
        matches = filter(None, (pattern.match(text, word.start()) for word in re.finditer(r"(?<= )\S", text)))
        for match in matches:
            end = _find_description_end(question, match)
            rest = text[match.start("rest") : end]
            clause = _AUXILIARY_AFTER_SUBJECT.sub(r"\2 \1", rest) if template.startswith("In which") else rest
            first_question = template.format(noun=match.groupdict().get("noun"), rest=clause)
            parts = text[: match.start()], text[match.start() : end], text[end:]
            decomposition = Decomposition(
                *parts, first_question, get_keys(rest) - _IGNORED_KEYS, index < _PERSON_FORM_COUNT
            )
            asks_for_place_or_time = parts[0].lower().startswith(("where", "when"))
            if rest and decomposition.description_keys and (decomposition.remaining_keys or asks_for_place_or_time):
                return decomposition
    return None


def _find_description_end(question: str, match: re.Match[str]) -> int:
    """Leave out the main verb, which follows the description in "Where does the person who ... work?"."""
    prefix = question[: match.start()]
    if match.end() < len(match.string) or not (_DO_SUPPORT.search(prefix) or _COPULA.search(prefix)):
        return match.end()
    tokens = [token for token in parse_question(question).tokens if match.start("rest") < token.start < match.end()]
    while tokens and tokens[-1].tag in ("IN", "TO", "RP", "RB"):
        tokens.pop()
    if _DO_SUPPORT.search(prefix):
        verbs = [token for token in tokens[1:] if token.tag in ("VB", "VBP")] or tokens
    else:
        verbs = [token for token in tokens[-1:] if token.tag in ("VBN", "VBD") or token.text.endswith("ed")]
    return len(question[: verbs[-1].start].rstrip()) if verbs else match.end()


def get_answer_sentence(candidate: Candidate) -> str:
    """Return the titles and the sentence of `candidate`, with the one before it if it starts with a pronoun."""
    text, offset = candidate.evidence, candidate.start - candidate.evidence_start
    sentences = [sentence for sentence in split_sentences(text) if sentence[0] <= offset] or [(0, len(text))]
    while len(sentences) > 1 and INITIAL_PRONOUN.match(text, sentences[-1][0]):
        sentences[-2:] = [(sentences[-2][0], sentences[-1][1])]
    return " ".join([candidate.title, *candidate.section, text[slice(*sentences[-1])]])


def has_bridge(store: Store, decomposition: Decomposition, filters: Filters | None) -> bool:
    """Return whether a sentence with the description has a name that occurs elsewhere with the rest of the question.

    It runs no model, so that a plain question which only has the form of two hops costs little.
    """
    question_keys = decomposition.description_keys | decomposition.remaining_keys
    for passage, sentence in _search_sentences(store, decomposition.first_question, filters):
        if not decomposition.is_described_in(text := f"{passage.full_title} {sentence}"):
            continue
        if not (missing := decomposition.remaining_keys - get_keys(text)):
            return False
        names = [name for name in find_names(sentence) if not get_keys(name) <= question_keys][:MAX_NAMES]
        for name in names:
            for other, other_sentence in _search_sentences(store, decomposition.build_second_question(name), filters):
                is_about_name = name in other_sentence or name == get_subject(other)
                if is_about_name and 2 * len(missing & get_keys(other_sentence)) >= len(missing):
                    return True
    return False


def is_column(decomposition: Decomposition, sentence: str) -> bool:
    """Return whether `sentence` is a table row in which the description is a cell, as "Oda's manager" may be."""
    headers = re.findall(r"; ([^;:]+): ", sentence)
    return any(get_keys(header) and get_keys(header) <= decomposition.description_keys for header in headers)


def find_second_cell(decomposition: Decomposition, name: str, hits: Sequence[Passage]) -> Cell | None:
    """Return the cell that the question asks for in the row of `name`, if one row and one header match."""
    cells = [
        cell
        for mention, row in Entity(name, list(map(PreparedPassage, hits))).rows
        if mention is next(iter(row.values())) or get_keys(mention.header).isdisjoint(decomposition.description_keys)
        for header, cell in row.items()
        if cell is not mention and get_keys(header) - _IGNORED_KEYS == decomposition.remaining_keys - {"number"}
    ]
    return cells[0] if len({cell.text for cell in cells}) == 1 and decomposition.remaining_keys else None


def _search_sentences(store: Store, query: str, filters: Filters | None) -> Iterator[tuple[Passage, str]]:
    with store.view() as index:
        passages = index.passages(list(index.lexical(" ".join(filter(get_keys, query.split())), SEARCH_DEPTH, filters)))
    for passage in passages:
        prepared = PreparedPassage(passage)
        yield from ((passage, prepared.text[start:end]) for start, end in prepared.sentences)
