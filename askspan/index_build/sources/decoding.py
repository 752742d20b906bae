"""Character encoding selection, which is delegated to chardet."""

import codecs

_SELF_IDENTIFYING = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "iso-2022-jp")
_CODE_PAGES = ("cp1252", "iso-8859-1", "cp1251", "koi8-r", "cp1253", "cp1256", "cp932", "euc-jp", "gb18030")
# A few accents or units in cp1252 can match one of these: "°C" is a Hangul syllable. They need `_MIN_CONFIDENCE`.
# cp1257 is omitted, because English text with a Nordic name matches it as well as Lithuanian does.
_CONFUSABLE_CODE_PAGES = ("cp1250", "cp1254", "cp1255", "cp874", "cp949", "big5hkscs")
_MIN_CONFIDENCE = 0.1
# As in the WHATWG Encoding Standard, these labels mean their Windows supersets.
_SUPERSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
}


def is_plain_ascii(data: bytes) -> bool:
    """Return whether `data` says nothing about its encoding. UTF-16 has NUL bytes, and ISO-2022 has escapes."""
    return data.isascii() and b"\0" not in data and b"\x1b$" not in data


def select_encoding(sample: bytes, declared: str | None = None) -> str:
    """Return the encoding of `sample`. A known `declared` encoding applies unless `sample` is Unicode."""
    if is_plain_ascii(sample) or sample.startswith(codecs.BOM_UTF8):
        return "utf-8"
    import chardet

    try:
        declared = declared and codecs.lookup(declared).name
        "a".encode(declared or "utf-8")
    except LookupError, ValueError:
        declared = None
    candidates = _SELF_IDENTIFYING + (() if declared else _CODE_PAGES + _CONFUSABLE_CODE_PAGES)
    result = chardet.detect(sample, include_encodings=candidates, no_match_encoding=None, compat_names=False)
    name = codecs.lookup(result["encoding"] or declared or "utf-8").name
    if result["encoding"] in _CONFUSABLE_CODE_PAGES and result["confidence"] < _MIN_CONFIDENCE:
        return "cp1252"
    return _SUPERSETS.get(name, name)


def decode_bytes(data: bytes, declared: str | None = None) -> str:
    """Decode `data`, with U+FFFD for each invalid byte."""
    return data.decode(select_encoding(data, declared), "replace").removeprefix("\ufeff")
