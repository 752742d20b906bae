"""Features that tell a premise that denies a question from one that is about something else.

"The pass is orange" denies "Is the pass blue?", because it keeps the subject and substitutes the value. "Dogs are not
allowed" does not deny "Are cats allowed?", although an entailment model predicts a contradiction for both.
"""

from askspan.linear.model import Features
from askspan.skills.hypothesis import Hypothesis
from askspan.skills.premise import Premise
from askspan.text.sentences import split_sentences
from askspan.text.shallow_parser import parse_sentence
from askspan.text.terms import NEGATION_KEY, find_term_keys
from askspan.verification.contradiction import TermMismatch, compare_terms
from askspan.verification.sentence_context import PassageParser


def extract_premise_features(hypothesis: Hypothesis, premise: Premise, context: str) -> Features:
    """Compare the terms of `hypothesis` with those of `premise`, which is part of the normalized `context`."""
    parsed = parse_sentence(hypothesis.text)
    start, _ = premise.span
    sentence = PassageParser(context, split_sentences(context)).get_context((start, start), premise.span)
    mismatches = compare_terms(parsed, sentence).mismatches
    premise_keys = find_term_keys(premise.text)
    missing = [row for row in mismatches if row.term.key not in premise_keys and not _is_paraphrased(row)]
    absent = [row for row in missing if not row.features["in context"]]
    in_predicate = [row for row in absent if row.term.token.start >= hypothesis.subject_end]
    shared_indices = {term.token_index for term in parsed.terms if term.kind == "noun" and term.key in premise_keys}
    is_negated = NEGATION_KEY in sentence.term_keys
    features = {
        "subject absent": len(in_predicate) < len(absent),
        "subject missing": any(row.term.token.start < hypothesis.subject_end for row in missing),
        "no term missing": not missing,
        "no term absent": not absent,
        "noun absent": any(row.kind == "noun" for row in in_predicate),
        "verb absent": any(row.kind == "verb" for row in in_predicate),
        "modifier absent": any(row.kind == "quality" for row in in_predicate),
        "compound differs": any(row.kind == "noun" and row.term.token_index + 1 in shared_indices for row in absent),
        "value substituted": any(
            row.kind in ("name", "number") and row.features.get("same kind") for row in in_predicate
        ),
        "same slot": any(row.features.get("shared anchors") for row in in_predicate),
        "antonym": any(row.features.get("antonym") for row in mismatches),
        "negated, term absent": is_negated and bool(absent),
        "negated, no term absent": is_negated and not absent,
    }
    return {name: float(value) for name, value in features.items()}


def _is_paraphrased(mismatch: TermMismatch) -> bool:
    return any(mismatch.features.get(name) for name in ("synonym", "spelling variant", "generic"))
