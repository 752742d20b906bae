"""Keep the server's file system paths out of the responses of a public server."""

import re
import threading
from hashlib import blake2b
from typing import Any

from askspan.store.protocol import Store, WritableStore
from askspan.system.preemption import allow_preemption

# The id of a record that clashed with another is SOURCE#id=ID, and ID may itself be a path.
_DIRECTORY = re.compile(
    r"(?:.*?#id=)??(?:(?:file:)?/(?:.*/)?|(?:[a-z]:[\\/]|\\\\)(?:.*[\\/])?)", re.DOTALL | re.IGNORECASE
)
_DIRECTORY_IN_MESSAGE = re.compile(r"""(?<![^\s'"(])(?:/(?!v1/)|[A-Za-z]:\\|\\\\)(?:[^\s'"]*[\\/])?(?=[\w.])""")
_ALIAS = re.compile(r"file:[0-9a-f]{16}/")
_ID_FIELDS = ("id", "document_id", "next_cursor")
_SCAN_PAGE_SIZE = 1_000


class PathRedactor:
    """Replace the directory of an id with an alias, which is a hash and so is the same on every replica and run."""

    def __init__(self) -> None:
        self._directories: dict[str, str] = {}
        self._scan_lock = threading.Lock()
        self._scanned_info: dict[str, Any] | None = None

    def redact_response(self, value: Any, field: str = "") -> Any:
        """Return a copy of the JSON `value` in which no id, title, URL or metadata is an absolute path."""
        match value:
            case _ if field in ("metadata", "title"):
                return _remove_directories(value)
            case dict() if field != "scores":  # Its keys are the client's options.
                return {key: self.redact_response(item, key) for key, item in value.items()}
            case list():
                return [self.redact_response(item, field) for item in value]
            case str() if field in _ID_FIELDS:
                return self.redact_id(value)
            case str() if field in ("url", "file"):
                return _remove_directories(value)
        return value

    def redact_id(self, document_id: str) -> str:
        if not (directory := _DIRECTORY.match(document_id)):
            return document_id
        alias = f"file:{blake2b(directory[0].encode(), digest_size=8).hexdigest()}/"
        self._directories[alias] = directory[0]
        return alias + document_id[directory.end() :]

    def resolve_id(self, public_id: str) -> str:
        """Invert `redact_id`. An id without a known alias is returned unchanged."""
        if (alias := _ALIAS.match(public_id)) and alias[0] in self._directories:
            return self._directories[alias[0]] + public_id[alias.end() :]
        return public_id

    def has_unknown_alias(self, public_id: str) -> bool:
        return (alias := _ALIAS.match(public_id)) is not None and alias[0] not in self._directories

    def load_aliases(self, store: Store) -> None:
        """Scan the ids of `store` for aliases that another process has shown, unless it is unchanged since a scan."""
        with self._scan_lock:
            if not isinstance(store, WritableStore) or (info := store.info()) == self._scanned_info:
                return
            page = None
            while page is None or page.next_cursor is not None:
                allow_preemption()
                page = store.list_documents(_SCAN_PAGE_SIZE, page.next_cursor if page else None)
                for document in page.documents:
                    self.redact_id(document.id)
            self._scanned_info = info


def redact_message(message: str) -> str:
    """Reduce each absolute path in `message` to its last component."""
    return _DIRECTORY_IN_MESSAGE.sub("", message)


def _remove_directories(value: Any) -> Any:
    """Reduce each string in `value` that is an absolute path or a `file:` URL to its last component."""
    match value:
        case dict():
            return {key: _remove_directories(item) for key, item in value.items()}
        case list():
            return [_remove_directories(item) for item in value]
        case str() if directory := _DIRECTORY.match(value.rstrip("/\\")):
            return value[directory.end() :]
    return value
