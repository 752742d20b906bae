"""Load labelled questions from SQuAD JSON or JSONL, plain or compressed."""

import json
import lzma
import re
import string
import zlib
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from xopen import xopen

from askspan import limits
from askspan.errors import InputError

type Record = Mapping[str, Any]

_NON_WHITESPACE = re.compile(r"\S")
_LEADING_ARTICLE = re.compile(r"^(?:a|an|the)\s+", re.IGNORECASE)
_WORD_INTERIOR = re.compile(r"[^\W\u3040-\u9fff]{2}")  # Chinese and Japanese have no spaces between words.


@dataclass(frozen=True, slots=True)
class Gold:
    """A gold answer. `start` is its character offset in the context, or None if it does not occur there."""

    text: str
    start: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Example:
    """A labelled question. It is open-domain if `context` is None, and unanswerable if `answers` is empty."""

    id: str
    question: str
    context: str | None = None
    answers: tuple[Gold, ...] = ()
    gold_id: str | None = None  # The id of the document that contains the answer.
    title: str = ""

    @property
    def golds(self) -> list[str]:
        return [answer.text for answer in self.answers]


def load_examples(path: str | Path, limit: int | None = None) -> list[Example]:
    """Load the examples in file order, at most `limit` of them."""
    if not (examples := parse_examples(islice(read_records(path), limit))):
        raise InputError(f"{path} contains no questions.")
    return examples


def parse_examples(rows: Iterable[tuple[str, Record]]) -> list[Example]:
    """Parse (location, record) pairs. A missing id defaults to the 1-based record number."""
    by_id: dict[str, Example] = {}
    for number, (location, record) in enumerate(rows, start=1):
        with add_error_location(location):
            example = parse_example(record, default_id=str(number))
            if by_id.setdefault(example.id, example) is not example:
                raise InputError(f"the id {example.id!r} is duplicated.")
    return list(by_id.values())


@contextmanager
def add_error_location(location: str) -> Generator[None]:
    """Prefix `location` to the message of any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def read_records(path: str | Path) -> Iterator[tuple[str, Record]]:
    """Yield a (location, record) pair per question. SQuAD and MRQA records inherit `context` and `title`."""
    for line, value in _iter_json_values(read_text(path), path):
        if isinstance(value, dict) and "data" in value and "question" not in value:
            value = value["data"]
        if isinstance(value, list):
            for number, record in enumerate(_flatten_questions(value, path), start=1):
                yield f"{path}, question {number}", record
        elif not isinstance(value, dict):
            raise InputError(f"{path}, line {line}: expected a JSON object.")
        elif "question" not in value and value.keys() & {"qas", "paragraphs"}:
            for number, record in enumerate(_flatten_questions([value], f"{path}, line {line}"), start=1):
                yield f"{path}, line {line}, question {number}", record
        elif value.keys() != {"header"}:  # The first line of an MRQA file names the dataset.
            yield f"{path}, line {line}", value


def read_text(path: str | Path) -> str:
    """Read a UTF-8 file, decompressing it if necessary."""
    try:
        with xopen(path, encoding="utf-8-sig", threads=0) as file:
            return file.read()
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _iter_json_values(text: str, path: str | Path) -> Iterator[tuple[int, object]]:
    """Yield each concatenated JSON value in `text` with its first line number."""
    decoder = json.JSONDecoder(parse_float=str)  # Keeps the answer 2.50 distinct from 2.5.
    line, start, end = 1, 0, 0
    while match := _NON_WHITESPACE.search(text, end):
        line += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            location = f"line {line}" if error.lineno == line else f"lines {line} to {error.lineno}"
            raise InputError(f"{path}, {location}: not valid JSON ({error.msg}).") from None
        except RecursionError, ValueError:
            raise InputError(f"{path}, line {line}: the JSON is nested too deeply, or a number is too long.") from None
        yield line, value


def _flatten_questions(entries: list[Any], location: str | Path) -> Iterator[Record]:
    """Yield the questions of `entries`, each of which is an article, a paragraph with `qas`, or a question."""
    try:
        for entry in entries:
            paragraphs = [entry] if "qas" in entry else entry.get("paragraphs")
            if paragraphs is None:
                yield entry
            for paragraph in paragraphs or ():
                inherited_fields = {"context": paragraph["context"], "title": entry.get("title")}
                yield from (inherited_fields | question for question in paragraph["qas"])
    except (AttributeError, KeyError, TypeError) as error:
        cause = f"a paragraph has no {error}" if isinstance(error, KeyError) else "expected lists of JSON objects"
        raise InputError(f"{location} is not in SQuAD's format: {cause}.") from None


def parse_example(record: Record, default_id: str) -> Example:
    """Validate a record and convert it to an Example."""
    question, context = _get_text(record, "question"), _get_text(record, "context")
    if question is None:
        raise InputError('the field "question" is missing.')
    limits.check_question(question := question.strip())
    limits.check_context(context or "")
    return Example(
        id=_get_text(record, "id") or _get_text(record, "qid") or default_id,
        question=question,
        context=context,
        answers=tuple(_parse_gold(answer, context or "") for answer in _parse_answers(record)),
        gold_id=_get_text(record, "gold_id") or None,
        title=_get_text(record, "title") or "",
    )


def _parse_answers(record: Record) -> list[Record]:
    """Convert strings, SQuAD objects or Hugging Face columns to SQuAD answer objects."""
    if record.get("is_impossible") is True:
        return []
    if record.get("detected_answers"):
        return _parse_mrqa_answers(record)
    match record.get("answers", record.get("answer")):
        case None if "answer" in record:
            return []
        case None:
            raise InputError('the field "answers" is missing. Use "answers": [] for an unanswerable question.')
        case {"text": list(texts), **rest}:
            starts = rest.get("answer_start")
            pairs = zip_longest(texts, starts[: len(texts)] if isinstance(starts, list) else [])
            return [{"text": text, "answer_start": start} for text, start in pairs]
        case answers:
            answer_list = answers if isinstance(answers, list) else [answers]
            return [answer if isinstance(answer, dict) else {"text": answer} for answer in answer_list]


def _parse_mrqa_answers(record: Record) -> list[Record]:
    """Give each of `answers`, which MRQA scores against, the first offset of its entry in `detected_answers`."""
    try:
        if isinstance(detected := record["detected_answers"], dict):  # Hugging Face's columns.
            starts = {text: detected["char_spans"][index]["start"][0] for index, text in enumerate(detected["text"])}
        else:
            starts = {item["text"]: item["char_spans"][0][0] for item in detected}
        default_start = next(iter(starts.values()), 0)
        texts = [text for text in record.get("answers") or starts if text.strip()]
    except AttributeError, LookupError, TypeError:
        raise InputError('"detected_answers" must have "text" and "char_spans", and "answers" must be texts.') from None
    return [{"text": text, "answer_start": starts.get(text, default_start)} for text in texts]


def _parse_gold(answer: Record, context: str) -> Gold:
    text = _get_text(answer, "text", "an answer")
    if text is None or not text.strip():
        raise InputError('an answer is blank. Use "answers": [] for an unanswerable question.')
    start = answer.get("answer_start", answer.get("start"))
    return locate_answer(text, context, max(start, 0) if isinstance(start, int) else 0)


def locate_answer(text: str, context: str, near: int) -> Gold:
    """Return a Gold at the occurrence of `text` in `context` that is closest to the offset `near`.

    Without a verbatim whole-word occurrence, the search ignores what scoring ignores: letter case, spacing, outer
    punctuation and a leading article. The Gold then has the text of `context`.
    """
    offsets = {context.find(text, near), context.rfind(text, 0, near + len(text))} - {-1}
    start = min(offsets, key=lambda offset: abs(offset - near), default=None)
    if start is not None and (0 < near == start or not _splits_word(context, start, start + len(text))):
        return Gold(text, start)
    words = _LEADING_ARTICLE.sub("", text.strip(string.punctuation + string.whitespace)).split()
    lowercase_context = context.casefold()
    if not words or not all(word.casefold() in lowercase_context for word in words):
        return Gold(text, start)
    matches = re.finditer(r"\s+".join(map(re.escape, words)), context, re.IGNORECASE)
    whole_words = (match for match in matches if not _splits_word(context, *match.span()))
    closest = min(whole_words, key=lambda match: abs(match.start() - near), default=None)
    return Gold(closest[0], closest.start()) if closest else Gold(text, start)


def _splits_word(context: str, start: int, end: int) -> bool:
    return any(offset and _WORD_INTERIOR.match(context, offset - 1) for offset in (start, end))


def _get_text(record: Record, key: str, name: str | None = None) -> str | None:
    """Return `record[key]` as a string. Numbers are accepted, since ids and answers are often numeric."""
    value = record.get(key)
    if isinstance(value, bool | list | dict):
        raise InputError(f"{name or json.dumps(key)} must be text, got {json.dumps(value)[:60]}.")
    return None if value is None else str(value)
