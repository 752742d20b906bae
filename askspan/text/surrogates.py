"""Lone UTF-16 surrogates, which JSON and `str` allow but UTF-8 and tokenizers reject."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


def is_valid_unicode(text: str) -> bool:
    """Return whether `text` contains no lone surrogate."""
    try:
        text.encode()  # Several times as fast as a regular expression search.
    except UnicodeEncodeError:
        return False
    return True


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate with U+FFFD. Offsets are unchanged."""
    return text if is_valid_unicode(text) else _SURROGATE.sub("\ufffd", text)
