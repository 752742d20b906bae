"""Rewrite a question in the words of the index, before retrieval."""

from pathlib import Path

from askspan import limits
from askspan.answering.request import normalize_question
from askspan.rewriting.acronyms import abbreviate_long_forms, expand_acronyms, find_acronyms
from askspan.rewriting.spelling import correct_spelling, find_unknown_words
from askspan.rewriting.synonyms import Synonyms
from askspan.store.protocol import Store
from askspan.types import Filters


class QueryRewriter:
    """Each method returns the rewritten question, or None if nothing was replaced."""

    def __init__(self, synonyms_path: str | None = None) -> None:
        self._synonyms = Synonyms.load(Path(synonyms_path)) if synonyms_path else None

    def rewrite(self, store: Store, question: str, filters: Filters | None, language: str = "en") -> str | None:
        """Apply the synonyms. In English, also correct spelling and expand acronyms."""
        rewritten = self.apply_synonyms(store, question, filters)
        query = normalize_question(rewritten or question)
        if language != "en" or not (find_unknown_words(query) or find_acronyms(query)):
            return rewritten
        with store.view() as index:
            return (
                _get_change(query, expand_acronyms(index, correct_spelling(index, query, filters), filters))
                or rewritten
            )

    def apply_synonyms(self, store: Store, question: str, filters: Filters | None) -> str | None:
        """Replace the phrases that the synonyms file lists."""
        if self._synonyms is None:
            return None
        query = normalize_question(question)
        with store.view() as index:
            return _get_change(query, self._synonyms.apply(index, query, filters))

    def abbreviate(self, store: Store, question: str, filters: Filters | None) -> str | None:
        """Replace long forms by their acronyms. It always searches, so use it only after an abstention."""
        query = normalize_question(question)
        with store.view() as index:
            return _get_change(query, abbreviate_long_forms(index, query, filters))


def _get_change(original: str, rewritten: str) -> str | None:
    return rewritten if rewritten != original and len(rewritten) <= limits.MAX_QUESTION_CHARACTERS else None
