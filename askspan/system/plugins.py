"""Load a user's function from an import path: FILE.py:FUNCTION or MODULE:FUNCTION."""

import atexit
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from askspan.errors import AskspanError, InputError, ModelError
from askspan.system.shutdown import skip_final_collection


def load_function(import_path: str) -> Callable[..., Any]:
    """Import the named callable. This executes code, so `import_path` must not come from a request or a data file."""
    source, _, name = import_path.rpartition(":")
    if not source or not name:
        raise InputError(f"Invalid import path {import_path!r}: expected FILE.py:FUNCTION or MODULE:FUNCTION.")
    atexit.unregister(skip_final_collection)  # That collection flushes a plug-in's open files.
    try:
        module = _import_source(source)
    except Exception as error:
        raise InputError(f"Cannot load {source}: {type(error).__name__}: {error}") from error
    try:
        function: Callable[..., Any] | None = attrgetter(name)(module)
    except AttributeError:
        function = None
    if not callable(function):
        raise InputError(f"{source} has no function {name!r}.")
    return function


@contextmanager
def wrap_plugin_errors(plugin_name: str, question: str) -> Iterator[None]:
    """Convert an exception in user code to a ModelError that names its file, its line and `question`."""
    try:
        yield
    except AskspanError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        location = f"{frame.filename}, line {frame.lineno}"
        raise ModelError(f"{plugin_name} raised {error!r} ({location}) on the question {question!r}.") from error


def _import_source(source: str) -> ModuleType:
    """Import a module or file. Its directory goes last on `sys.path`, so it never shadows an installed module."""
    sys.path.append(str(Path(source).resolve().parent if source.endswith(".py") else Path.cwd()))
    if not source.endswith(".py"):
        return import_module(source)
    spec = spec_from_file_location(f"_askspan_plugin_{Path(source).stem}", source)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
