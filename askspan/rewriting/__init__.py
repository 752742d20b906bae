"""Query rewriting: synonyms, spelling correction and acronym expansion."""
