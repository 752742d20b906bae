"""EML and mbox parser: one document per message, and further documents for its attachments."""

import re
from collections.abc import Iterator
from dataclasses import replace
from email import message_from_bytes, policy
from email.header import Header, decode_header
from email.message import Message
from email.utils import parsedate_to_datetime
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from askspan.errors import AskspanError, LimitError
from askspan.index_build.sources import formats, html, limits, parsing
from askspan.index_build.sources.blocks import Block, join_blocks
from askspan.index_build.sources.decoding import decode_bytes
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.results import ParseFailure, ParseResult, Record, Skip
from askspan.index_build.sources.tables import render_row
from askspan.index_build.sources.text import iter_blocks as iter_text_blocks
from askspan.types import Document

MAX_NESTING_DEPTH = 20  # Multipart bodies and attached messages.
_MAX_HEADER_CHARS = 2_000
_MBOX_SEPARATOR = re.compile(rb"From .{0,300}\b[A-Z][a-z]{2} +\d\d? +\d\d?:\d\d.{0,20} \d{4}\b[^a-z]*$")
_ESCAPED_FROM_LINE = re.compile(rb">+From ")
_BODY_TYPES = ("text/plain", "text/html")


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the messages of `file`. A bad message does not stop the others in a mailbox."""
    messages: Iterator[tuple[int | None, bytes]]
    if file.uncompressed_name.suffix.lower() == ".eml":
        messages = iter([(None, file.read_bytes())])
    else:
        messages = _iter_mailbox(file)
    for number, (line, data) in enumerate(messages, 1):
        try:
            limits.check_size(len(data), "The message", limits.MAX_UNSTREAMED_CHARS)
            for result in _parse_message(_load_message(data), f"{file.origin}#{number}" if line else file.origin, file):
                yield replace(result, line=line) if isinstance(result, Record) else result
        except AskspanError as error:
            yield ParseFailure(file.origin, str(error), line)


def _iter_mailbox(file: SourceFile) -> Iterator[tuple[int | None, bytes]]:
    """Yield the first line number and the bytes of each message. `mailbox.mbox` cannot stream a compressed file."""
    message, start = bytearray(), 1
    with file.open_binary() as stream:
        chunks = iter(lambda: stream.readline(limits.MAX_DOCUMENT_CHARS), b"")
        for line_number, line in enumerate((line for chunk in chunks for line in chunk.splitlines(keepends=True)), 1):
            if _MBOX_SEPARATOR.match(line):
                if message.strip():
                    yield start, bytes(message)
                message, start = bytearray(), line_number
            elif len(message) <= limits.MAX_UNSTREAMED_CHARS:
                message += line[1:] if _ESCAPED_FROM_LINE.match(line) else line
    if message.strip():
        yield start, bytes(message)


def _load_message(data: bytes) -> Message:
    """Parse with the compat32 policy, because the default one is slow on long headers and raises on malformed ones."""
    try:
        return message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy.compat32)
    except RecursionError:
        raise LimitError(f"Nesting depth exceeds the limit of {MAX_NESTING_DEPTH} levels.") from None


def _parse_message(message: Message, document_id: str, file: SourceFile, depth: int = 0) -> Iterator[ParseResult]:
    fields = {name: value for name in ("from", "to", "cc", "date") if (value := _decode_header(message.get(name)))}
    subject = _decode_header(message.get("subject"))
    parts = list(_iter_parts(message, depth))
    header_rows = [Block("row", render_row([(name.title(), value)])) for name, value in fields.items()]
    body = chain.from_iterable(_iter_body_blocks(part) for part in parts if _is_body(part))
    text, headings = join_blocks(chain([Block("row", render_row([("Subject", subject)]))], header_rows, body))
    if date := _parse_date(fields.pop("date", "")):
        fields["date"] = date
    title = subject or file.uncompressed_name.stem
    yield Record(Document(id=document_id, title=title, text=text, metadata=fields, headings=headings), file.origin)
    for number, part in enumerate((part for part in parts if not _is_body(part)), 1):
        name = _decode_header(part.get_filename()).replace("\\", "/").rpartition("/")[2]
        attachment_id = f"{document_id}#attachment-{number}"
        if part.get_content_type() == "message/rfc822" or name.lower().endswith(".eml"):
            attached = part.get_payload(0) if part.is_multipart() else _load_message(_get_bytes(part))
            assert isinstance(attached, Message)
            yield from _parse_message(attached, attachment_id, file, depth + 1)
        else:
            yield from _parse_attachment(part, name, attachment_id, file, fields | {"attachment": name})


def _iter_parts(part: Message, depth: int) -> Iterator[Message]:
    """Yield the bodies and attachments of `part`, with only the richest of its alternatives."""
    limits.check_depth(depth, MAX_NESTING_DEPTH)
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    children = [child for child in part.get_payload() if isinstance(child, Message)]
    if part.get_content_subtype() == "alternative":
        children = [child for child in children if child.is_multipart() or (_is_body(child) and _get_bytes(child))][-1:]
    for child in children:
        yield from _iter_parts(child, depth + 1)


def _is_body(part: Message) -> bool:
    # A multipart with a missing boundary has its text as its payload.
    is_text = part.get_content_type() in _BODY_TYPES or part.get_content_maintype() == "multipart"
    is_inline = part.get_content_type() == "text/plain" and part.get_content_disposition() == "inline"
    return is_inline or (is_text and not part.get_filename())


def _iter_body_blocks(part: Message) -> Iterator[Block]:
    text = re.sub(r"\r\n?", "\n", decode_bytes(_get_bytes(part), part.get_content_charset())).replace("\0", "")
    if part.get_content_subtype() == "html":
        yield from html.parse_text(text).blocks
        return
    if str(part.get_param("format")).lower() == "flowed":
        text = re.sub(r"(?<!\n--) \n(?![\n>])", "" if str(part.get_param("delsp")).lower() == "yes" else " ", text)
    yield from iter_text_blocks(text.replace("\f", "\n"))


def _parse_attachment(
    part: Message, name: str, document_id: str, file: SourceFile, metadata: dict[str, str]
) -> Iterator[ParseResult]:
    """Yield the documents in an attachment. Their ids start with `document_id`, so none replaces another file's."""
    data = _get_bytes(part)
    attachment = SourceFile(Path(name), document_id, len(data), is_explicit=False, encoding=part.get_content_charset())
    # Images are mostly logos and signatures, and a mailbox in a message would escape the nesting limit.
    if formats.detect_format(attachment) in (None, "image", "email", "wikipedia.dump"):
        yield Skip("attachment of unknown format")
        return
    with TemporaryDirectory() as directory:
        attachment.path = Path(directory, name.replace("\0", "").encode()[-200:].decode(errors="ignore"))
        attachment.path.write_bytes(data)
        for _, results in parsing.parse_files([attachment]):
            for number, result in enumerate(results, 1):
                if isinstance(result, Record):
                    record_id = document_id if result.document.id == document_id else f"{document_id}#{number}"
                    merged_metadata = {**result.document.metadata, **metadata}
                    yield Record(replace(result.document, id=record_id, metadata=merged_metadata), file.origin)
                else:
                    yield result if isinstance(result, Skip) else Skip("unreadable attachment")


def _get_bytes(part: Message) -> bytes:
    return data if isinstance(data := part.get_payload(decode=True), bytes) else b""


def _decode_header(value: str | Header | None) -> str:
    """Decode RFC 2047 encoded words and raw 8-bit text."""
    if isinstance(value, Header):  # compat32 wraps a value that has 8-bit bytes.
        value = decode_bytes(b"".join(data for data, _ in decode_header(value)))
    text = " ".join((value or "").split())[:_MAX_HEADER_CHARS]
    return " ".join(str(policy.default.header_factory("subject", text)).split()) if "=?" in text else text


def _parse_date(value: str) -> str | None:
    try:
        return parsedate_to_datetime(value).isoformat()
    except ValueError, OverflowError:
        return None
