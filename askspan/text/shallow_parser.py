"""Shallow parser: a regular-expression chunker over POS tags that finds predicates and their arguments."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from askspan.text.question_words import QUESTION_WORDS
from askspan.text.tagger import TaggedToken, tag_text
from askspan.text.terms import Term, extract_terms

type PhraseType = Literal["answer", "predicate", "argument"]
type SemanticRole = Literal["agent", "patient", ""]

# Each token is encoded as one character, so that a regular expression can match phrases.
_TAG_CODES = {
    **dict.fromkeys(("NN", "NNS", "NNP", "NNPS", "CD", "FW", "PRP", "$", "SYM"), "n"),
    **dict.fromkeys(("JJ", "JJR", "JJS", "RBS"), "j"),
    **dict.fromkeys(("DT", "PDT", "PRP$"), "d"),
    **dict.fromkeys(("VB", "VBD", "VBP", "VBZ", "MD"), "v"),
    **dict.fromkeys(("VBG", "VBN"), "g"),
    **dict.fromkeys(("RB", "RBR", "RP"), "r"),
    **dict.fromkeys(("IN", "TO"), "p"),
    "POS": "s",
}
_WH_CODES = dict.fromkeys(QUESTION_WORDS, "W") | {"how": "h", "what": "w", "which": "w", "whose": "w"}
_NOMINAL = r"(?:r*[jn](?:s[jgr]*|-[gvpr])?-?)"
_PHRASE = re.compile(
    rf"(?P<answer>p?(?:h[jr]?{_NOMINAL}*|w{_NOMINAL}*|W))"
    rf"|(?P<argument>p*(?:d+(?:r*g(?=[jn]))?)?{_NOMINAL}+)"
    r"|(?P<predicate>r*[vg][vgr]*)"
    r"|(?P<other>[a-z])"
)


class Phrase(NamedTuple):
    """A predicate, an argument, or the wh-phrase of a question, whose `type` is "answer"."""

    type: PhraseType
    start: int
    end: int
    terms: tuple[Term, ...]
    preposition: str
    clause_index: int  # Index of its predicate among the sentence's predicates.
    semantic_role: SemanticRole
    wh_word: str  # Such as "who" or "how many". Empty unless `type` is "answer".


@dataclass(frozen=True, slots=True)
class ParsedSentence:
    """The tokens, terms and phrases of a sentence, with character offsets into `text`."""

    text: str
    tokens: list[TaggedToken]
    lemmas: list[str]
    terms: list[Term]
    phrases: list[Phrase]

    def compute_distance(self, index_a: int, index_b: int) -> int:
        """Count the edges between two phrases, via adjacent phrases or via the chain of predicates."""
        a, b = self.phrases[index_a], self.phrases[index_b]
        via_predicates = abs(a.clause_index - b.clause_index) + (a.type != "predicate") + (b.type != "predicate")
        return min(abs(index_a - index_b), via_predicates)


@lru_cache(maxsize=256)
def parse_question(question: str) -> ParsedSentence:
    """Parse `question` once for all of its passages and candidates."""
    return parse_sentence(question, question=True)


def parse_sentence(text: str, *, question: bool = False) -> ParsedSentence:
    """Tag and chunk `text`. If `question` is true, also find its wh-phrase."""
    tokens = tag_text(text)
    terms = extract_terms(tokens)
    indices = [term.token_index for term in terms]
    chunks = []
    for match in _PHRASE.finditer(_encode_tokens(tokens, question)):
        group, (start, end) = match.lastgroup, match.span()
        chunk_terms = tuple(terms[bisect_left(indices, start) : bisect_left(indices, end)])
        if chunk_terms or group == "answer" or (group == "argument" and not question):
            is_verbal = group == "predicate" and any(term.kind != "name" for term in chunk_terms)
            phrase_type: PhraseType = "predicate" if is_verbal else "argument"
            chunks.append(_Chunk("answer" if group == "answer" else phrase_type, start, end, chunk_terms))
    return ParsedSentence(text, tokens, [token.lemma for token in tokens], terms, _attach_arguments(chunks, tokens))


class _Chunk(NamedTuple):
    type: PhraseType
    token_start: int
    token_end: int
    terms: tuple[Term, ...]


def _encode_tokens(tokens: list[TaggedToken], question: bool) -> str:
    codes = [
        "-" if token.text in "-–&/" else _TAG_CODES.get(token.tag, "x" if token.text[0].isalnum() else ".")
        for token in tokens
    ]
    if question and (wh_indices := [index for index, token in enumerate(tokens) if token.text.lower() in _WH_CODES]):
        # In "When Oda left, who stayed?" and "The man who left took what?", the last wh-word is the interrogative.
        is_subordinate = tokens[wh_indices[0]].lemma == "when" and any(token.text == "," for token in tokens)
        index = wh_indices[0] if wh_indices[0] <= 1 and not is_subordinate else wh_indices[-1]
        codes[index] = _WH_CODES[tokens[index].text.lower()]
    return "".join(codes)


def _attach_arguments(chunks: list[_Chunk], tokens: list[TaggedToken]) -> list[Phrase]:
    """Attach each argument to the next predicate if it is that predicate's subject, and otherwise to the previous."""
    predicates = [index for index, chunk in enumerate(chunks) if chunk.type == "predicate"]
    phrases = []
    for index, chunk in enumerate(chunks):
        chunk_tokens = tokens[chunk.token_start : chunk.token_end]
        preposition = chunk_tokens[0].lemma if chunk_tokens[0].tag in ("IN", "TO") else ""
        clause_index = bisect_left(predicates, index)
        role: SemanticRole = ""
        if chunk.type != "predicate" and predicates:
            follows_predicate = clause_index > 0 and predicates[clause_index - 1] == index - 1
            precedes_predicate = clause_index < len(predicates) and predicates[clause_index] == index + 1
            if clause_index > 0 and (follows_predicate or preposition or not precedes_predicate):
                clause_index -= 1
            predicate_index = predicates[clause_index]
            role = _infer_role(chunk, chunks[predicate_index], index - predicate_index, preposition, tokens)
        wh_word = _get_wh_word(chunk_tokens) if chunk.type == "answer" else ""
        start, end = chunk_tokens[0].start, chunk_tokens[-1].end
        phrases.append(Phrase(chunk.type, start, end, chunk.terms, preposition, clause_index, role, wh_word))
    return phrases


def _get_wh_word(tokens: list[TaggedToken]) -> str:
    words = (token.text.lower() for token in tokens)
    return " ".join(word for word in words if word in _WH_CODES or word in ("many", "much"))


def _infer_role(chunk: _Chunk, head: _Chunk, offset: int, preposition: str, tokens: list[TaggedToken]) -> SemanticRole:
    """Infer from word order and voice the role of `chunk`, which is `offset` chunks after its predicate `head`."""
    if preposition not in ("", "by"):
        return ""
    verb = next((term.token for term in reversed(head.terms) if term.kind == "verb"), None)
    lemmas = {token.lemma for token in tokens[min(chunk.token_start, head.token_start) : head.token_end]}
    is_passive = verb is not None and verb.tag == "VBN" and ("be" in lemmas or "have" not in lemmas)
    if preposition:
        return "agent" if is_passive else ""
    if offset == -1:
        return "patient" if is_passive else "agent"
    is_fronted = offset < 0 and chunk.type == "answer" and tokens[chunk.token_start].lemma in ("who", "whom", "what")
    return "patient" if (offset == 1 or is_fronted) and not is_passive else ""
