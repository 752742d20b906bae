"""Source file access with decompression, decoding and size limits, shared by all format parsers."""

import io
import os
import re
from collections.abc import Buffer, Generator, Iterable, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from xopen import xopen

from askspan.errors import InputError
from askspan.index_build.sources import limits
from askspan.index_build.sources.blocks import Block, join_blocks
from askspan.index_build.sources.decoding import is_plain_ascii, select_encoding
from askspan.index_build.sources.results import LineError, Record
from askspan.types import Document, Heading

_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
_INVALID_CHAR = re.compile("[\0\udc80-\udcff]")
_MAX_RAW_READ_BYTES = 1 << 13
_SAMPLE_BYTES = 1 << 13
_MAX_SCANNED_BYTES = 1 << 23  # A file whose first 8 MiB are ASCII is read as UTF-8, unless `encoding` is set.
HEAD_CHARS = 1 << 16


@dataclass(slots=True)
class SourceFile:
    """A file to parse. Its read methods decompress, decode and enforce the size limits."""

    path: Path
    origin: str
    size: int
    is_explicit: bool  # Named as a source, rather than discovered in a directory.
    encoding: str | None = None  # Of text that is not Unicode. None means detect.
    bytes_read: int = 0  # Counts bytes on disk, up to `size`.
    _selected_encoding: str | None = field(default=None, init=False)

    @property
    def uncompressed_name(self) -> Path:
        """The file name without its compression suffix."""
        return Path(_COMPRESSION_SUFFIX.sub("", escape_path(self.path.name)))

    @property
    def is_compressed(self) -> bool:
        return bool(_COMPRESSION_SUFFIX.search(self.path.name))

    def make_block_record(
        self, blocks: Iterable[Block], title: str = "", metadata: Mapping[str, Any] | None = None
    ) -> Record:
        """Return the record for a file that is a single stream of blocks."""
        text, headings = join_blocks(blocks)
        return self.make_record(text, title, metadata, headings)

    def make_record(
        self, text: str, title: str = "", metadata: Mapping[str, Any] | None = None, headings: tuple[Heading, ...] = ()
    ) -> Record:
        """Return the record for a file that is a single document. `title` defaults to the file's stem."""
        title = " ".join(title.split()) or self.uncompressed_name.stem
        document = Document(id=self.origin, title=title, text=text, metadata=metadata or {}, headings=headings)
        return Record(document, self.origin)

    @contextmanager
    def open_binary(self) -> Generator[io.BufferedReader]:
        with _SmallReadFile(self.path) as raw, xopen(raw, "rb", threads=0) as decompressed:
            yield io.BufferedReader(_ExpansionLimitedReader(self, raw, decompressed), 1 << 16)

    def read_bytes(self, limit: int = limits.MAX_UNSTREAMED_CHARS) -> bytes:
        with self.open_binary() as stream:
            data = stream.read(limit + 1)
        limits.check_size(len(data), "File", limit)
        return data

    def read_text(self, limit: int = limits.MAX_DOCUMENT_CHARS, declared_encoding: str | None = None) -> str:
        with self._open_text(declared_encoding) as stream:
            text = stream.read(limit + 1)
        limits.check_size(len(text), "File", limit)
        return _validate_text(text, 1, stream.encoding)

    def read_head(self) -> str:
        """Return the first `HEAD_CHARS` characters, for format detection."""
        with self._open_text() as stream:
            return stream.read(HEAD_CHARS).removeprefix("\ufeff")

    def iter_lines(self) -> Generator[str]:
        with self._open_text() as stream:
            for line_number, line in enumerate(iter(lambda: stream.readline(limits.MAX_DOCUMENT_CHARS + 1), ""), 1):
                if line != "\n":
                    limits.check_size(len(line), f"Line {line_number}")
                    line = _validate_text(line, line_number, stream.encoding)
                yield line

    @contextmanager
    def _open_text(self, declared_encoding: str | None = None) -> Generator[TextIO]:
        if self._selected_encoding is None:
            self._selected_encoding = select_encoding(self._read_sample(), declared_encoding or self.encoding)
        with self.open_binary() as stream, io.TextIOWrapper(stream, self._selected_encoding, "surrogateescape") as text:
            yield text

    def _read_sample(self) -> bytes:
        """Return the bytes around the first that is not plain ASCII, since only those reveal an encoding."""
        with self.open_binary() as stream:
            chunks = iter(partial(stream.read, _SAMPLE_BYTES), b"")
            max_chunk_count = _MAX_SCANNED_BYTES // _SAMPLE_BYTES if self.encoding in (None, "utf-8") else None
            for chunk in islice(chunks, max_chunk_count):
                if not is_plain_ascii(chunk):
                    return chunk + next(chunks, b"")
        return b""


def _validate_text(text: str, first_line: int, encoding: str) -> str:
    if ("\0" in text or not text.isascii()) and (match := _INVALID_CHAR.search(text)):
        invalid = "a NUL byte" if match[0] == "\0" else f"the byte {ord(match[0]) & 0xFF:#x}"
        message = f"Invalid {encoding.upper()} text: contains {invalid}. Save it as UTF-8, or set --encoding."
        raise LineError(message, first_line + text.count("\n", 0, match.start()))
    return text.removeprefix("\ufeff")


def escape_path(path: str | Path) -> str:
    """Return `path` as text, with backslash escapes for bytes that are not valid UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


class _SmallReadFile(io.FileIO):
    """File with a capped read size. Decompressor read-ahead would otherwise understate the expansion ratio."""

    def readinto(self, buffer: Buffer) -> int:
        return super().readinto(memoryview(buffer)[:_MAX_RAW_READ_BYTES])


class _ExpansionLimitedReader(io.RawIOBase):
    """Decompressed stream that updates `SourceFile.bytes_read` and enforces `MAX_EXPANSION_RATIO`."""

    def __init__(self, file: SourceFile, raw: BinaryIO, decompressed: BinaryIO) -> None:
        self._file, self._raw, self._decompressed = file, raw, decompressed
        self._decompressed_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)[: 1 << 20]
        try:
            data = self._decompressed.read(len(view))
        except Exception as error:  # Each compression library raises its own exception types.
            raise InputError(f"Compressed data is corrupt or truncated: {error}.") from error
        view[: len(data)] = data
        self._decompressed_bytes += len(data)
        self._file.bytes_read = self._raw.tell()
        limits.check_expansion(self._decompressed_bytes, self._file.bytes_read)
        return len(data)
