"""JSON parser: a record, a list of records, one record per line, or SQuAD articles."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any

from askspan.errors import LimitError
from askspan.index_build.sources import jsonl, limits
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.records import TEXT_FIELDS, RecordMapper
from askspan.index_build.sources.results import ParseResult, Skip, UnknownFormatError

_ARRAY_OR_INDENTED_OBJECT = re.compile(r"\s*(\[\s*\{|\{\n\s+\")")
_CONTAINER_KEYS = ("data", "documents")
_SINGLE_LINE_OBJECT = re.compile(r"\s*\{.*\}\s*")


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield a result for each record of a JSON or JSONL file."""
    file.encoding = file.encoding or "utf-8"  # RFC 8259 requires it, so an invalid byte does not imply a code page.
    if _is_jsonl(file):
        yield from jsonl.parse_file(file)
    elif (text := file.read_text(limits.MAX_UNSTREAMED_CHARS)).strip():
        limits.check_element_count(text.count("{") + text.count("["))
        mapper = RecordMapper(file.origin, file.uncompressed_name.stem)
        yield from map(mapper.map_record, _iter_records(jsonl.parse_json(text), file.is_explicit))
    else:
        yield Skip("no text")


def _is_jsonl(file: SourceFile) -> bool:
    """Check the content, because Pyserini collections are JSONL named .json, and some exports are JSON named .jsonl."""
    if file.uncompressed_name.suffix.lower() != ".json":
        return not _ARRAY_OR_INDENTED_OBJECT.match(file.read_head())
    with closing(file.iter_lines()) as lines, suppress(LimitError):
        first_lines = list(islice(filter(str.strip, lines), 2))
        return len(first_lines) == 2 and bool(_SINGLE_LINE_OBJECT.fullmatch(first_lines[0]))
    return False


def _iter_records(value: Any, is_explicit: bool) -> Iterator[Any]:
    """Yield the records in `value`. An object with no records is usually configuration, so it must be explicit."""
    match value:
        case dict() if _has_text(value):
            keys = [key for key in _CONTAINER_KEYS if _is_object_list(value.get(key)) and _has_text(value[key][0])]
            children = [child for key in keys for child in value.pop(key)]
            yield from (value, *children)
        case {"data": list(elements), "documents": list(documents)}:
            yield from _iter_records(elements + documents, is_explicit)
        case {"data": list(elements)} | {"documents": list(elements)} | list(elements):
            for element in elements:
                match element:
                    case {"paragraphs": [{"context": _}, *_] as paragraphs}:  # A SQuAD article.
                        defaults = {"title": element.get("title"), "qas": None}
                        yield from (defaults | record if isinstance(record, dict) else record for record in paragraphs)
                    case str():
                        yield {"text": element}
                    case _:
                        yield element
        case dict() if keys := [key for key in value if _is_object_list(value[key])]:
            children = [child for key in keys for child in value.pop(key)]
            yield from (value, *children) if value else children
        case dict() if is_explicit:
            yield value
        case _:
            raise UnknownFormatError("Expected a JSON object or a list of records.")


def _has_text(record: dict[str, Any]) -> bool:
    return any(isinstance(record.get(name), str) for name in TEXT_FIELDS)


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(element, dict) for element in value)
