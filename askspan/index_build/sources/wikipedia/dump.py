"""Parser for MediaWiki XML dumps. Produces one document per article."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing

from askspan.errors import InputError, LimitError
from askspan.index_build.sources import limits
from askspan.index_build.sources.blocks import join_blocks
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.results import ParseFailure, ParseResult, Record, Skip
from askspan.index_build.sources.wikipedia import editions
from askspan.index_build.sources.wikipedia.wikitext import parse_wikitext
from askspan.index_build.sources.wikipedia.xml_parser import Page, iter_pages
from askspan.system import cpu, process_pool
from askspan.types import Document

MIN_PARALLEL_BYTES = 4_000_000  # For smaller files, worker startup costs more than it saves.
_MAX_WORKERS = 4  # The single decompressing process cannot saturate more workers.
_BATCH_CHARS = 500_000
_REDIRECT = re.compile(r"\s*#redirect\b", re.IGNORECASE)
_HIDDEN_KEYS = ("-2", "6", "14")  # Namespace keys of Media, File and Category.
_STANDARD_NAMESPACE = re.compile(r"(\w+ )?talk|user|wikipedia|file|image|mediawiki|template|help|category", re.I)


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    worker_count = min(cpu.get_thread_count(), _MAX_WORKERS)
    if worker_count > 1 and file.size >= MIN_PARALLEL_BYTES:
        return _read_parallel(file, worker_count)
    return (_convert_page(page, file.origin) for page in iter_pages(file))


def detect_language(file: SourceFile) -> str | None:
    with closing(iter_pages(file)) as dump_pages:
        site = next((page.site for page in dump_pages), None)
    return editions.get_url_language(site.base) or editions.get_language(site.language).split("-")[0] if site else None


def _read_parallel(file: SourceFile, worker_count: int) -> Iterator[ParseResult]:
    """Convert pages in worker processes, in order. Pages before a parse error are yielded before it is raised."""
    pending: deque[Future[list[ParseResult]]] = deque()
    batch: list[Page] = []
    batch_chars, parse_error = 0, None
    with process_pool.ProcessPool(worker_count, limits.MAX_WORKER_BYTES) as pool:
        try:
            for page in iter_pages(file):
                batch.append(page)
                if (batch_chars := batch_chars + len(page.text) + 100) >= _BATCH_CHARS:
                    pending.append(pool.submit(_convert_pages, batch, file.origin))
                    batch, batch_chars = [], 0
                    if len(pending) > 2 * worker_count:
                        yield from pending.popleft().result()
        except InputError as error:
            parse_error = error
        pending.append(pool.submit(_convert_pages, batch, file.origin))
        for future in pending:
            yield from future.result()
    if parse_error:
        raise parse_error


def _convert_pages(batch: list[Page], origin: str) -> list[ParseResult]:
    return [_convert_page(page, origin) for page in batch]


def _convert_page(page: Page, origin: str) -> ParseResult:
    site = page.site
    if not _is_article(page):
        return Skip("not an article")
    if page.redirect or _REDIRECT.match(page.text):
        return Skip("redirect")
    hidden_namespaces = frozenset(name.lower() for name, key in site.namespaces.items() if key in _HIDDEN_KEYS)
    try:
        text, headings = join_blocks(parse_wikitext(page.text, page.title, hidden_namespaces))
    except LimitError as error:
        return ParseFailure(origin, str(error), page.line)
    code = site.language or "en"
    base_url = f"{site.base.rpartition('/')[0]}/" if site.base else f"https://{code}.wikipedia.org/wiki/"
    document_id = f"{site.dbname or f'{code}wiki'}:{page.id or page.title}"  # Page ids repeat across editions.
    metadata = {"url": editions.build_article_url(base_url, page.title)}
    document = Document(id=document_id, title=page.title, text=text, metadata=metadata, headings=headings)
    return Record(document, origin, page.line)


def _is_article(page: Page) -> bool:
    """Return whether `page` is in the main namespace. Old dumps have no <ns>, so the title prefix is checked."""
    if page.ns is not None:
        return page.ns == "0"
    prefix, colon, _ = page.title.partition(":")
    return not (colon and (prefix in page.site.namespaces or _STANDARD_NAMESPACE.fullmatch(prefix)))
