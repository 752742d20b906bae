"""Parse an English comparison into the names that it compares and the criterion that orders them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from askspan.answering.comparison.values import find_rate, is_known_unit, parse_number
from askspan.text.tagger import TaggedToken, tag_text
from askspan.text.terms import normalize_term

MAX_NAMES = 6
MAX_NAME_WORDS = 14


class Scale(NamedTuple):
    """What an adjective measures: the `headers` of its column, and the `question` that asks for its value."""

    headers: str
    question: str
    is_date: bool = False


_PRICE = Scale("price cost fee rate fare rent charge", "How much does {} cost")
_BIRTH = Scale("date year born birth dob built founded established opened released launched made created", "", True)
_DATE = Scale(f"{_BIRTH.headers} start joined", "", True)
_AGE = Scale("age", "How old is {}")
_SIZE = Scale("size area capacity volume population seats amount total", "How large is {}")
_HEIGHT = Scale("height elevation altitude", "How tall is {}")
_LENGTH = Scale("length duration runtime distance", "How long is {}")
_AMOUNT = Scale("", "")
_ADJECTIVES: dict[tuple[str, str], tuple[Scale, ...]] = {
    ("dearer dearest pricier priciest costlier costliest expensive costly", "cheaper cheapest affordable"): (_PRICE,),
    ("later latest recent recently last after newer newest", "earlier earliest first before sooner soonest"): (_DATE,),
    ("younger youngest", "older oldest elder eldest"): (_BIRTH, _AGE),
    ("larger largest bigger biggest", "smaller smallest"): (_SIZE,),
    ("taller tallest higher highest", "lower lowest"): (_HEIGHT,),
    ("longer longest", ""): (_LENGTH,),
    ("", "shorter shortest"): (_LENGTH, _HEIGHT),
    ("heavier heaviest", "lighter lightest"): (Scale("weight mass", "How much does {} weigh"),),
    ("wider widest", "narrower narrowest"): (Scale("width", "How wide is {}"),),
    ("deeper deepest", "shallower shallowest"): (Scale("depth", "How deep is {}"),),
    ("thicker thickest", "thinner thinnest"): (Scale("thickness", "How thick is {}"),),
    ("faster fastest", "slower slowest"): (Scale("speed", "How fast is {}"),),
    ("farther farthest further furthest", "nearer nearest closer closest"): (Scale("distance", "How far is {}"),),
    ("hotter hottest warmer warmest", "colder coldest cooler coolest"): (Scale("temperature", "How hot is {}"),),
    ("populous populated", ""): (Scale("population inhabitants", "What is the population of {}"),),
    ("more most greater greatest maximum", "less least fewer fewest minimum"): (_AMOUNT,),
}
_COMPARATORS = {
    word: (sign, scales)
    for groups, scales in _ADJECTIVES.items()
    for sign, group in zip((1, -1), groups, strict=True)
    for word in group.split()
}
_POSITIVE_FORMS = ("expensive", "costly", "affordable", "recent", "recently", "populous", "populated")
VERB_HEADERS = {
    **dict.fromkeys(("cost", "charge"), _PRICE.headers),
    **dict.fromkeys(("earn", "pay"), "salary pay wage income earnings"),
    **dict.fromkeys(("hold", "seat", "carry"), "capacity seats"),
    "weigh": "weight mass",
    "sell": "sales",
    "bear": "birth born",
    "die": "death",
}
_COMPARATOR = re.compile(
    rf"(?<![\w-])(?<!\bat )(?:{'|'.join(_COMPARATORS)})\b(?!-| than \d| (?:north|south|east|west))", re.IGNORECASE
)
_WH = r"(?:which|who|whom|whose|what)\b"
_AUXILIARY = r"(?:is|are|was|were|do|does|did|has|have|had|will)"
_SEPARATOR = r"(?: ?[,:;?—]| [-–]+) ?"
_LOWER = r"(?-i:[a-z]+)"
_VERB_PHRASE = (
    rf"(?:(?:the |an? )?|(?:{_LOWER}ed|have|has|costs?|weighs?|earns?|holds?|come|die|open|start|live|built|born|made) "
    rf"(?:the |an? )?)(?-i:{'|'.join(_COMPARATORS)})\b"
)
_ALTERNATIVE_FORMS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:between|of|out of) (?P<names>.+? (?:and|or) .+?),? (?P<predicate>{_WH}.+)",
        rf"(?P<predicate>{_WH}[\w ]{{0,30}}), (?P<names>.+? or .+?), (?P<rest>{_LOWER} .+)",
        rf"(?P<predicate>(?:in )?{_WH}.+?){_SEPARATOR}(?P<names>[^?]+? or .+)",
        rf"(?P<predicate>{_WH}) of (?P<names>.+? (?:and|or) .+?) (?P<rest>(?:{_AUXILIARY} |{_VERB_PHRASE}).*)",
        rf"(?P<predicate>{_WH}.+?),? (?:out of|between) (?P<names>.+? (?:and|or) .+)",
        rf"(?P<predicate>{_WH}.+?) (?P<names>(?:the )?(?-i:[A-Z\d]).* or .+)",
        rf"(?P<predicate>{_WH} {_AUXILIARY} (?:{'|'.join(_COMPARATORS)})(?<=er)) (?P<names>.+ or .+)",
        rf"(?P<names>.+? or .+?){_SEPARATOR}(?P<predicate>{_WH}.+)",
        rf"(?P<predicate>{_AUXILIARY}) (?P<names>.+? or .+?) (?P<rest>{_VERB_PHRASE}.*)",
    )
]
_YES_NO_FORM = re.compile(
    rf"(?P<predicate>{_AUXILIARY} )?(?P<first>.+?) (?P<rest>(?:{_AUXILIARY} )?"
    rf"(?:{_VERB_PHRASE}[\w ]{{0,40}}? than|{_LOWER}(?:ed|lt|rn|de|ie|me) (?:before|after))) (?P<second>\D.*)",
    re.IGNORECASE,
)
SUPERLATIVE = rf"(?<!\bat )\b(?:most|least|{'|'.join(word for word in _COMPARATORS if word.endswith('est'))})\b"
_SUPERLATIVE_CLAIM = re.compile(
    rf"(?:(?i:is|are|was|were) (?P<subject>.+?)|(?i:do|does|did) (?P<agent>.+?) (?P<verb>[a-z]+)) "
    rf"(?P<rest>the (?:[a-z]+ )?{SUPERLATIVE}.*)"
)
_CLAUSE = re.compile(rf"\b(?:{_WH}|how|that|{_AUXILIARY}|may|be|whether)\b|\b(?:in|of|to|for|by)$")
_NOT_A_NAME = re.compile(rf"(?i:^(?:{_WH}|(?:how|when|where|why|can|may|must|should)\b))|^\w+ (?:I|you|we|it|there)\b")
_DEGREE = re.compile(r"(?:\b(?:times|twice|percent|\d+ [a-z]+s)|%|[$€£][\d.,]+)$")
"""Ends the first name in "Is A ten times larger than B?", which the order of the values does not decide."""
_NEGATION = re.compile(r"\b(?:not|never|no)\b|n['’]t\b")


@dataclass(frozen=True, slots=True)
class Criterion:
    """How to order values: the largest wins if `sign` is 1, and the smallest if it is -1."""

    word: str
    sign: int
    is_date: bool
    header_words: str
    """The column's header has one of these. If there are none, the question's own words name the column."""
    qualifiers: frozenset[str]
    """The term keys that say what is measured, such as those of "seats" or "built", or when and where."""
    question: str
    """Asks for the value of the name at `{}`. It is empty for a date whose event is not stated."""
    rate: str
    """Such as "per kg", if the question states one."""

    @property
    def headers(self) -> frozenset[str]:
        return get_keys(self.header_words)


@dataclass(frozen=True, slots=True)
class Comparison:
    names: tuple[str, ...]
    """Sorted, unless `subject` is set, so that nothing depends on their order in the question."""
    predicate: str
    """The question without the names."""
    question: str
    """The question with the names in that order."""
    criteria: tuple[Criterion, ...]
    """Alternative readings of the predicate. Empty if it compares no values, as in "Which is red, A or B?"."""
    subject: str | None = None
    """The name that wins if the answer is yes. None unless this is a yes/no question or a claim."""


def parse_comparison(question: str) -> Comparison | None:
    """Parse "Which is cheaper, A or B?", "Is A cheaper than B?" or a variant. Return None for any other question."""
    text = " ".join(question.split()).rstrip("?.! ")
    has_comparator = bool(_COMPARATOR.search(text))
    if " or " in text or (has_comparator and " and " in text):
        for match in filter(None, (form.fullmatch(text) for form in _ALTERNATIVE_FORMS)):
            names = _split_names(match["names"])
            predicate = f"{match['predicate']} {match.groupdict().get('rest') or ''}".strip()
            criteria = parse_criteria(predicate) if names else ()
            if not names or _NEGATION.search(predicate) or not (criteria or " or " in match["names"]):
                return None
            joined = f"{', '.join(names[:-1])} {'or' if ' or ' in match['names'] else 'and'} {names[-1]}"
            sorted_question = f"{text[: match.start('names')]}{joined}{text[match.end('names') :]}?"
            return Comparison(names, predicate, sorted_question, criteria)
    return _parse_yes_no(text, question) if has_comparator else None


def _parse_yes_no(text: str, question: str) -> Comparison | None:
    """Parse a comparison of two names. "Can I stay longer than a week?" asks about a rule, and is not one."""
    if _NOT_A_NAME.search(text) or _NEGATION.search(text) or not (match := _YES_NO_FORM.fullmatch(text)):
        return None
    predicate = f"Which {(match['predicate'] or '').lower()}{match['rest'].removesuffix(' than')}"
    names, limit = (match["first"], match["second"]), parse_number(re.sub(r"^an? ", "1 ", match["second"]))
    is_clause = match["rest"].endswith("than") or match["predicate"] or "was " in match["rest"]
    is_limit = (limit and not limit.start and is_known_unit(limit.unit)) or _DEGREE.search(match["first"])
    criteria = parse_criteria(predicate) if is_clause and not is_limit and are_valid_names(names) else ()
    return Comparison(names, predicate, question, criteria, names[0]) if criteria else None


def parse_superlative_claim(question: str) -> tuple[str, str] | None:
    """Split "Is A the cheapest oar?" into the name and "Which is the cheapest oar?". Return None for another form."""
    if not re.search(SUPERLATIVE, question) or not (match := _SUPERLATIVE_CLAIM.fullmatch(invert_claim(question))):
        return None
    return match["subject"] or match["agent"], f"Which {match['verb'] or 'is'} {match['rest']}?"


def invert_claim(text: str) -> str:
    """Return a claim in the word order of a yes/no question, without final punctuation. A question keeps its order."""
    text = " ".join(text.split()).rstrip("?.! ")
    if re.match(rf"(?i){_AUXILIARY} ", text) or _NOT_A_NAME.search(text):
        return text
    match = re.fullmatch("(.+?) (is|are|was|were) (.+)", text)
    return f"{match[2]} {match[1]} {match[3]}" if match else f"do {text.replace(' has ', ' have ')}"


def parse_criteria(predicate: str) -> tuple[Criterion, ...]:
    """Return the readings of the comparative or superlative in `predicate`, or nothing if it has none."""
    if not _COMPARATOR.search(predicate):
        return ()
    tokens = tag_text(predicate)
    words = [token.text.lower() for token in tokens]
    indices = [
        index
        for index, token in enumerate(tokens)
        if _COMPARATOR.match(predicate, token.start) and words[index] not in _POSITIVE_FORMS
    ]
    if not indices:
        return ()
    index = next((index for index in indices if words[index] not in ("first", "last", "before", "after")), indices[-1])
    (sign, scales), end = _COMPARATORS[words[index]], index + 1
    if scales == (_AMOUNT,) and (adjective := "".join(words[end : end + 1])) in _POSITIVE_FORMS:
        sign, scales, end = sign * _COMPARATORS[adjective][0], _COMPARATORS[adjective][1], end + 1
    word = predicate[tokens[index].start : tokens[end - 1].end].lower()
    return tuple(
        _build_criterion(word, -sign if scale is _AGE else sign, scale, tokens[:index], tokens[end:], predicate)
        for scale in scales
    )


def _build_criterion(
    word: str, sign: int, scale: Scale, before: list[TaggedToken], after: list[TaggedToken], predicate: str
) -> Criterion:
    """Combine a `scale` with the tokens `before` and `after` its comparator."""
    verb = _find_main_verb(before)
    tail = predicate[after[0].start :].rstrip("?") if after else ""
    tail = re.sub(r"^(?:number|amount) of |[{}]", "", tail)
    has_noun = bool(after) and after[0].tag not in ("IN", "TO", ".", "WRB")
    has_object = has_noun and (bool(verb) or any(token.lemma in ("have", "with") for token in before))
    owned = [token.text for token in before[1:2] if before[0].lemma == "whose"]
    headers, question = scale.headers, f"{scale.question} {'' if has_noun else tail}"
    if scale.is_date:
        is_passive = verb and any(token.lemma == "be" for token in before)
        event = verb and (f"When was {{}} {verb.text}" if is_passive else f"When did {{}} {verb.lemma}")
        question = f"What is the {tail} of {{}}" if has_object and not verb else event or ""
        headers = "" if question else headers
    elif scale is _AMOUNT or (scale in (_SIZE, _HEIGHT, _LENGTH) and (has_object or owned or verb)):
        headers, action = "", verb.lemma if verb else "have"
        if scale is _AMOUNT and has_noun and not word.startswith("great"):
            question = f"How {'many' if 's ' in f'{tail} ' else 'much'} {tail} does {{}} {action}"
        elif has_noun or owned:
            question = f"What is the {' '.join([*owned, tail])} of {{}}"
        else:
            question = f"How {'long' if scale is _LENGTH else 'much'} does {{}} {action} {tail}"
    if verb and not has_noun and not headers and verb.lemma in VERB_HEADERS:
        headers, verb = f"{VERB_HEADERS[verb.lemma]} {verb.text}", None
    qualifiers = [*owned, *(tail.split() if has_object or not has_noun else ())]
    if verb and not has_object:
        qualifiers.append(verb.text)
    rate = find_rate(tail[tail.find("per ") :]) if re.search(r"\bper ", tail) else ""
    question = f"{' '.join(question.split())}?" if question else ""
    return Criterion(word, sign, scale.is_date, headers, get_keys(" ".join(qualifiers)), question, rate)


@lru_cache(maxsize=1024)
def get_keys(text: str) -> frozenset[str]:
    """Return the term keys of `text`, in which an underscore separates words too."""
    return frozenset(filter(None, map(normalize_term, re.findall(r"[^\W_]+", text))))


def _find_main_verb(tokens: list[TaggedToken]) -> TaggedToken | None:
    """Return the verb just before a comparator, unless it is a light verb. The tagger takes "costs" for a noun."""
    token = next((token for token in reversed(tokens[1:]) if token.tag not in ("DT", "RP", "IN", "RB")), None)
    if token is None:
        return None
    lemma = next((verb for verb in VERB_HEADERS if normalize_term(verb) == normalize_term(token.text)), token.lemma)
    is_verb = token.tag.startswith("VB") or lemma in VERB_HEADERS
    is_light = lemma in ("be", "have", "do", "come", "'s")
    return token._replace(lemma=lemma) if is_verb and not is_light else None


def _split_names(text: str) -> tuple[str, ...]:
    """Split "A, B or C". If the last name has a comma, as in "Bath, Maine", commas do not separate names."""
    *others, last = re.split(",? or " if " or " in text else ",? and ", text)
    names = [*(name for other in others for name in ([other] if "," in last else other.split(", "))), last]
    names = sorted((name.strip(' "“”') for name in names), key=str.casefold)
    return tuple(names) if are_valid_names(tuple(names)) else ()


def are_valid_names(names: tuple[str, ...]) -> bool:
    is_distinct = len({name.casefold() for name in names}) == len(names)
    are_phrases = all(0 < len(name.split()) <= MAX_NAME_WORDS and not _CLAUSE.search(name) for name in names)
    return is_distinct and are_phrases and len(names) <= MAX_NAMES
