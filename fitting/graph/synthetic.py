"""Generate a graph like a user's own, and questions about it.

ConceptNet alone would teach the network nothing about other relation names, or about nodes with few edges.
"""

from collections.abc import Sequence
from random import Random

from askspan.evaluation.formats import Case
from askspan.skills.graph.names import split_relation
from askspan.skills.graph.triples import Triple
from askspan.skills.task import Task

type Relation = tuple[str, str]
"""A relation's name, and a question about its tail with `{}` for the head."""


def _parse_relations(text: str) -> list[Relation]:
    """Parse lines of `name: question | question`."""
    rows = (line.strip().split(": ") for line in text.strip().splitlines())
    return [(name, question) for name, questions in rows for question in questions.split(" | ")]


FIT_RELATIONS = _parse_relations("""
    manufactured_in: Where is {} manufactured? | Which town makes {}?
    owned by: Who owns {}? | Who is the owner of {}? | To whom does {} belong?
    reportsTo: Who does {} report to? | Who is the boss of {}?
    author: Who is the author of {}? | Who wrote {}?
    depends_on: What does {} depend on? | What does {} need?
    has supplier: Which supplier does {} have? | Who supplies {}?
    WORKS_FOR: Who does {} work for? | Who employs {}?
    born in: Where was {} born? | What is the birthplace of {}?
    treats: What does {} treat? | What is {} prescribed for?
    colour: What colour is {}? | Which colour does {} have?
    stored_in: Where is {} stored? | Where do we keep {}?
    eats: What does {} eat? | What does {} feed on?
    married to: Who is {} married to? | Who is the spouse of {}?
    replaces: What does {} replace? | What is the predecessor of {}?
    connectsTo: What does {} connect to? | What is {} plugged into?
    speaks: What does {} speak? | Which language does {} use?
    funded_by: Who funds {}? | Who pays for {}?
    teaches: What does {} teach? | What is the subject of {}?
    flows into: What does {} flow into? | Where does {} end?
    hasCapital: What is the capital of {}? | Which city governs {}?
    AtLocation: Where would you find {}? | Where is {}?
    UsedFor: What is {} used for? | What is the purpose of {}?
    MadeOf: What is {} made of?
    IsA: What is {}? | What kind of thing is {}?
    PartOf: What is {} part of?
    CapableOf: What can {} do?
    Causes: What does {} cause?
""")
REPORT_RELATIONS = _parse_relations("""
    maintained_by: Who maintains {}? | Who looks after {}?
    shipsFrom: Where does {} ship from? | Where is {} sent from?
    allergic to: What is {} allergic to? | What makes {} ill?
    runs_on: What does {} run on? | Which machine hosts {}?
    founder: Who is the founder of {}? | Who started {}?
    sold in: Where is {} sold? | Where can I buy {}?
    approves: What does {} approve? | What does {} sign off?
    LIVES_IN: Where does {} live? | What is the home of {}?
    designed by: Who designed {}? | Who is the architect of {}?
    plays: What does {} play? | What is the instrument of {}?
""")
"""Relations that the network is not trained on."""

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in ("a", "e", "i", "o", "u", "an", "or")]
_TWO_HOP_RATE, _NEGATION_RATE, _MISSING_RATE = 0.2, 0.08, 0.15
_INVERSE_RATE = 0.4
"""The fraction of questions that ask for a triple's head. The network sees no word order, and must not guess it."""


def generate_cases(
    count: int, relations: Sequence[Relation], *, is_complete: bool = False
) -> tuple[list[Triple], list[Case]]:
    """Return the triples of one graph, and `count` questions about it.

    Unless `is_complete`, the graph lacks some answers, which teaches that an irrelevant edge is weak evidence.
    """
    generator = _Generator(relations)
    cases = [generator.generate_case(0 if is_complete else _MISSING_RATE) for _ in range(count)]
    return generator.triples, cases


class _Generator:
    def __init__(self, relations: Sequence[Relation]) -> None:
        self.triples: list[Triple] = []
        self._relations, self._random = relations, Random(0)

    def generate_case(self, missing_rate: float) -> Case:
        random = self._random
        relation, template = random.choice(self._relations)
        subject, answer, *distractors = (self._create_node() for _ in range(random.randint(3, 6)))
        if is_inverse := random.random() < _INVERSE_RATE:
            template = f"Which one {_format_relation(relation)} {{}}?"
        if random.random() < _NEGATION_RATE:
            for distractor in distractors:
                self._add_triple(subject, relation, distractor, is_inverse=is_inverse)
            question = f'Which one is not linked to {subject} by "{_format_relation(relation)}"?'
        else:
            phrase = source = subject
            if random.random() < _TWO_HOP_RATE:
                first_relation, source = self._select_other_relation(relation), self._create_node()
                is_first_inverse, verb = random.random() < _INVERSE_RATE, _format_relation(first_relation)
                self._add_triple(subject, first_relation, source, is_inverse=is_first_inverse)
                phrase = f"the one that {verb} {subject}" if is_first_inverse else f"the one that {subject} {verb}"
            if random.random() >= missing_rate:
                self._add_triple(source, relation, answer, is_inverse=is_inverse)
            for distractor in distractors:
                self._link_distractor(random.choice((subject, source)), relation, distractor, is_inverse=is_inverse)
            question = template.format(phrase)
        return Case(Task("choice", question, choices=(answer, *distractors)), "", answer)

    def _link_distractor(self, source: str, relation: str, distractor: str, *, is_inverse: bool) -> None:
        random, other_relation = self._random, self._select_other_relation(relation)
        match random.choice(("none", "none", "other", "other", "other", "opposite", "negated", "two hops")):
            case "other":
                self._add_triple(source, other_relation, distractor, is_inverse=random.random() < _INVERSE_RATE)
            case "opposite":
                self._add_triple(source, relation, distractor, is_inverse=not is_inverse)
            case "negated":
                self._add_triple(source, f"not {relation}", distractor, is_inverse=is_inverse)
            case "two hops":
                bridge, last_relation = self._create_node(), random.choice(self._relations)[0]
                self._add_triple(source, other_relation, bridge, is_inverse=random.random() < _INVERSE_RATE)
                self._add_triple(bridge, last_relation, distractor, is_inverse=random.random() < _INVERSE_RATE)

    def _create_node(self) -> str:
        """Return a new name. It gets a random number of unrelated edges, so that its degree is no evidence."""
        name = self._generate_name()
        for _ in range(self._random.choice((0, 0, 0, 1, 2, 5, 20))):
            self._add_triple(name, self._random.choice(self._relations)[0], f"item {self._random.getrandbits(24)}")
        return name

    def _generate_name(self) -> str:
        words = ("".join(self._random.choices(_SYLLABLES, k=3)) for _ in range(self._random.choice((1, 1, 2))))
        return " ".join(words).title()

    def _select_other_relation(self, relation: str) -> str:
        return self._random.choice([name for name, _ in self._relations if name != relation])

    def _add_triple(self, source: str, relation: str, target: str, *, is_inverse: bool = False) -> None:
        self.triples.append((target, relation, source, 1.0) if is_inverse else (source, relation, target, 1.0))


def _format_relation(relation: str) -> str:
    return " ".join(split_relation(relation))
