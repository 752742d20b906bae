"""The settings that an index was built with, which later reads and writes must match."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self
from zlib import crc32

from askspan.errors import StoreError

FORMAT_VERSION = 2
MAX_KEY_HASHES = 1_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    """Index settings. The field names are stored in the index."""

    format_version: int = FORMAT_VERSION
    language: str = "en"  # Wikipedia language code. The default models support only English.
    stemmer: str = "english"  # A Snowball language, or "none".
    splitter: str | None = None
    encoder: str | None = None  # The embedding model, or None without vectors.
    width: int = 0  # The vector dimension.
    pooling: str | None = None  # How the encoder pools and projects token states, or None for mean or CLS pooling.
    finished: bool = True  # False while a build has unread documents.
    source_roots: tuple[tuple[str, str], ...] = ()  # Each source path as it was named, and as it last resolved.
    key_hashes: tuple[int, ...] = ()  # CRC-32 of each metadata key ever written, which stays a valid filter key.

    def with_metadata_keys(self, keys: Iterable[str]) -> Self:
        """Return this manifest with `keys` recorded, up to `MAX_KEY_HASHES` in all."""
        hashes = dict.fromkeys([*self.key_hashes, *sorted(set(map(_hash_key, keys)))])
        return replace(self, key_hashes=tuple(hashes)[:MAX_KEY_HASHES])

    def select_unrecorded_keys(self, keys: Iterable[object]) -> list[str]:
        """Return the filter `keys` that are valid only if a current document has them."""
        return [str(key) for key in keys if _hash_key(str(key)) not in self.key_hashes]

    def to_info(
        self, document_count: int, passage_count: int, vector_count: int, withdrawn_count: int = 0
    ) -> dict[str, Any]:
        """Return the fields of `askspan info`. With an encoder, `finished` requires a vector for every passage."""
        finished = self.finished and (self.encoder is None or vector_count == passage_count)
        counts = {
            "documents": document_count,
            "passages": passage_count,
            "vectors": vector_count,
            "withdrawn": withdrawn_count,
        }
        settings = {name: value for name, value in asdict(self).items() if name not in ("source_roots", "key_hashes")}
        return counts | settings | {"finished": finished, "sources_read": self.finished}

    def get_searchable_encoder(self, passage_count: int, vector_count: int) -> str | None:
        """Return the encoder name, or None if the index has passages and none is embedded."""
        return self.encoder if vector_count or not passage_count else None

    def check_query_shape(self, shape: tuple[int, ...]) -> None:
        """Raise StoreError if a query vector of `shape` does not match the stored vectors."""
        if self.encoder and shape != (self.width,):
            raise StoreError(f"Query vector has shape {shape}; expected dimension {self.width} from {self.encoder}.")

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse a stored manifest. Raise StoreError if its format is newer than `FORMAT_VERSION`."""
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise StoreError(
                f"The index has format {fields['format_version']}, and this version of askspan reads up to format "
                f"{FORMAT_VERSION}. Upgrade askspan to open it."
            )
        source_roots = tuple(map(tuple, fields.get("source_roots", ())))
        return cls(**fields | {"source_roots": source_roots, "key_hashes": tuple(fields.get("key_hashes", ()))})


def _hash_key(key: str) -> int:
    return crc32(key.encode(errors="surrogatepass"))
