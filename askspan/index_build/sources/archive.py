"""Size-limited reading of zip-based documents (OOXML, OpenDocument, EPUB) and of the XML in them."""

import io
import zlib
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import BinaryIO
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from askspan.errors import InputError, LimitError
from askspan.index_build.sources import limits
from askspan.index_build.sources.file import SourceFile

MAX_DEPTH = 128  # Open XML elements or RTF groups. The parsers recurse once for each.
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # Starts the binary Office formats and encrypted OOXML files.
PASSWORD_MESSAGE = "The file is password-protected. Save a copy without the password."


class Archive:
    """A zip file whose reads share one size limit and one element limit. Entry names are case-insensitive."""

    def __init__(self, stream: BinaryIO, parent: Archive | None = None) -> None:
        self._zip_file = ZipFile(stream)
        self._entries = {_normalize_name(entry.filename): entry for entry in self._zip_file.infolist()}
        self._root: Archive = parent._root if parent else self  # A nested archive counts toward the outer limits.
        self._compressed_bytes = stream.seek(0, io.SEEK_END)
        self._decompressed_bytes = self._element_count = 0

    def __contains__(self, name: str) -> bool:
        return _normalize_name(name) in self._entries

    def read_bytes(self, name: str) -> bytes:
        """Return entry `name`. Every read counts toward the limits, including a repeated one."""
        if (entry := self._entries.get(_normalize_name(name))) is None:
            raise BadZipFile(f"missing entry {name!r}")
        if entry.flag_bits & 1:
            raise InputError(PASSWORD_MESSAGE)
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # The document formats allow no other method.
            raise BadZipFile(f"unsupported compression method in entry {name!r}")
        root = self._root
        root._decompressed_bytes += entry.file_size
        limits.check_size(root._decompressed_bytes, "The uncompressed content", limits.MAX_UNSTREAMED_CHARS)
        limits.check_expansion(root._decompressed_bytes, root._compressed_bytes)
        with self._zip_file.open(entry) as stream:
            return stream.read(entry.file_size + 1)  # An unsized read inflates beyond a false declared size.

    def read_xml(self, name: str, consumers: Mapping[str, Callable[[Element], None]] | None = None) -> Element:
        """Parse entry `name`. Tags and attributes have their local names; relationship attributes start with "r:".

        An element whose tag is in `consumers` is passed to it and then cleared, so that a large table streams.
        """
        builder, root = TreeBuilder(), self._root
        counts_at_start: list[int] = []  # The element count at the start of each open element.

        def start_element(tag: str, attributes: dict[str, str]) -> None:
            root._element_count += 1
            counts_at_start.append(root._element_count)
            limits.check_depth(len(counts_at_start), MAX_DEPTH)
            limits.check_element_count(root._element_count)
            builder.start(_get_local_name(tag), {_get_local_name(key): value for key, value in attributes.items()})

        def end_element(tag: str) -> None:
            element, element_count = builder.end(tag), counts_at_start.pop()
            if consumers and (consume := consumers.get(element.tag)):
                consume(element)
                element.clear()
                root._element_count = element_count

        parser = _create_xml_parser()
        parser.StartElementHandler, parser.EndElementHandler = start_element, end_element
        parser.CharacterDataHandler = builder.data
        data = self.read_bytes(name)
        if not consumers:  # Counting start tags takes a small fraction of the time to parse them.
            limits.check_element_count(root._element_count + data.count(b"<") - data.count(b"</"))
        parser.Parse(data, True)
        return builder.close()


@contextmanager
def open_archive(file: SourceFile, format_name: str) -> Generator[Archive]:
    """Open `file`, and convert zip and XML errors in the block to InputError. `format_name` is such as "DOCX"."""
    with io.BytesIO(file.read_bytes()) if file.is_compressed else file.path.open("rb") as stream:
        if stream.read(4) == OLE_SIGNATURE:
            raise InputError(f"The file is password-protected, or in an older format. Save it as plain {format_name}.")
        try:
            yield Archive(stream)
        except (BadZipFile, expat.ExpatError, EOFError, zlib.error, NotImplementedError) as error:
            raise InputError(f"The file is corrupt, or is not in {format_name} format: {error}.") from None
        except RecursionError:
            raise LimitError("The embedded documents and notes are nested too deeply.") from None


def _create_xml_parser() -> expat.XMLParserType:
    """Return a parser that refuses entity and attribute declarations, which can expand without bound."""

    def refuse_declaration(*_: object) -> None:
        raise expat.ExpatError("XML entity and attribute declarations are not allowed")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse_declaration
    return parser


@lru_cache(maxsize=4096)
def _get_local_name(name: str) -> str:
    namespace, _, local_name = name.rpartition(" ")
    is_relationship = namespace.endswith("/relationships") and "/officeDocument/" in namespace
    return f"r:{local_name}" if is_relationship else local_name


def _normalize_name(name: str) -> str:
    return name.replace("\\", "/").lstrip("/").lower()
