"""Parsing of many files, in this process or in workers. No file can stop the others."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from itertools import islice

from askspan.errors import AskspanError
from askspan.index_build.sources import formats, limits
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.results import LineError, ParseFailure, ParseResult, Skip, UnknownFormatError
from askspan.system import cpu

MIN_PARALLEL_BYTES = 1_000_000  # For less input, worker startup costs more than it saves.
TIMEOUT_SECONDS_PER_MB = 600.0  # Several times the cost of OCR, the slowest parser. Also the minimum timeout.
_MAX_WORKER_FILE_BYTES = 20_000_000  # A worker returns all of a file's records at once, so a larger file is streamed.
_PREFETCHED_FILES_PER_WORKER = 4
_ISOLATED_FORMATS = ("pdf", "image", "xls", "rst")  # Their libraries can expand input without bound.
_STREAMED_FORMATS = ("text", "csv", "json", "parquet", "wikipedia")  # Much faster to parse than to index.


def parse_files(
    files: Sequence[SourceFile], isolate: bool | None = None
) -> Generator[tuple[SourceFile, Iterator[ParseResult]]]:
    """Yield each file with its results, in order. `isolate` forces or disables workers; None decides by size."""
    worker_files = _select_worker_files(files, isolate)
    if not worker_files:
        yield from ((file, parse_file(file)) for file in files)
        return
    from askspan.system.process_pool import ProcessPool

    worker_count = min(cpu.get_thread_count(), len(worker_files))
    worker_origins = {file.origin for file in worker_files}
    with ProcessPool(worker_count, limits.MAX_WORKER_BYTES) as pool:
        futures = (pool.submit_with_timeout(partial(_list_results, file), _get_timeout(file)) for file in worker_files)
        pending = deque(islice(futures, worker_count * _PREFETCHED_FILES_PER_WORKER))
        for file in files:
            if file.origin in worker_origins:
                pending.extend(islice(futures, 1))
                yield file, _iter_worker_results(file, pending.popleft())
            else:
                yield file, parse_file(file)


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the parse results of `file`. An exception that stops parsing becomes a final ParseFailure."""
    try:
        results = formats.read_file(file)
        yield next(results, Skip("no text"))
        yield from results
    except UnknownFormatError as error:
        reason = "no documents in a known shape" if formats.detect_format(file) else "unknown format"
        skip = Skip(f"{reason} ({file.uncompressed_name.suffix.lower() or 'no suffix'})")
        yield ParseFailure(file.origin, str(error)) if file.is_explicit else skip
    except LineError as error:
        yield ParseFailure(file.origin, str(error), error.line)
    except (AskspanError, UnicodeError) as error:
        yield ParseFailure(file.origin, str(error))
    except MemoryError:
        yield ParseFailure(file.origin, "The parser exceeded its memory limit. Split the file into smaller parts.")
    except OSError as error:
        yield ParseFailure(file.origin, f"{error.strerror or error}.")
    except Exception as error:  # A parser bug triggered by one file must not abort the others.
        yield ParseFailure(file.origin, f"Unexpected parser error: {error!r}")


def _select_worker_files(files: Sequence[SourceFile], isolate: bool | None) -> list[SourceFile]:
    if isolate is False:
        return []
    candidates, isolated_files = [], []
    for file in files:
        name = formats.detect_format(file)
        parts = set(name.split(".")) if name else set()
        if not parts.isdisjoint(_ISOLATED_FORMATS):
            isolated_files.append(file)
            candidates.append(file)
        elif parts and parts.isdisjoint(_STREAMED_FORMATS) and file.size <= _MAX_WORKER_FILE_BYTES:
            candidates.append(file)
    is_large = len(candidates) > 1 and sum(file.size for file in candidates) >= MIN_PARALLEL_BYTES
    return candidates if isolate or (is_large and cpu.get_thread_count() > 1) else isolated_files


def _get_timeout(file: SourceFile) -> float:
    return TIMEOUT_SECONDS_PER_MB * max(1, file.size / 1e6)


def _list_results(file: SourceFile) -> list[ParseResult]:
    return list(parse_file(file))


def _iter_worker_results(file: SourceFile, future: Future[list[ParseResult]]) -> Iterator[ParseResult]:
    try:
        results = future.result()
    except BrokenExecutor, MemoryError:
        limit = f"the {limits.MAX_WORKER_BYTES:,}-byte memory limit or the {_get_timeout(file):,.0f}-second timeout"
        results = [ParseFailure(file.origin, f"The parser crashed. The file is corrupt, or exceeds {limit}.")]
    except Exception as error:
        results = [ParseFailure(file.origin, f"Unexpected worker error: {error!r}")]
    yield from results
