from dataclasses import replace
from typing import TYPE_CHECKING, Any

from typer import Exit

import askspan
from askspan.cli import options
from askspan.cli.output import print_json, print_text, sanitize_text
from askspan.errors import AskspanError
from askspan.types import Settings

if TYPE_CHECKING:
    from askspan.runtime.diagnostics import DiagnosticResult


@options.with_settings("reader", "reranker", "encoder", "skills_model")
def command(index: options.OptionalIndex = None, as_json: options.Json = False, **overrides: Any) -> None:
    """Report the device, CPU instructions, threads and models in use, check the index, and say what to fix.

    On CUDA it compares the outputs of the models with the CPU's, and exits with 1 if they differ.
    """
    from askspan.runtime.diagnostics import DEVICE_FIX, run_diagnostics
    from askspan.runtime.session import get_cuda_error

    settings = Settings(**overrides)
    checks: list[DiagnosticResult] = []
    if index:
        checks, encoder = _check_index(index, settings.encoder)
        settings = replace(settings, encoder=encoder or settings.encoder)
    checks = [*run_diagnostics(settings), *checks]
    if settings.device != "cpu" and get_cuda_error() is None:
        checks.append(_check_gpu_search())
    if as_json:
        print_json({"checks": checks})
    else:
        _print_checks(checks)
    if any(check.fix == DEVICE_FIX for check in checks):
        raise Exit(1)


def _print_checks(checks: list[DiagnosticResult]) -> None:
    from askspan.cli.console import stdout

    for check in checks:
        print_text(f"{check.name:<16}{check.found}")
        if check.fix:
            stdout.print(f"{'':<16}Fix: {sanitize_text(check.fix)}", style="yellow", soft_wrap=True)
    if not any(check.fix for check in checks):
        stdout.print("Nothing to fix.", style="green")


def _check_gpu_search() -> DiagnosticResult:
    from askspan.runtime.diagnostics import DEVICE_FIX, DiagnosticResult

    try:
        from askspan.store.vectors import gpu
    except (ImportError, OSError) as error:
        return DiagnosticResult("dense search", f"FAISS cannot load: {error}", "Reinstall it: see docs/gpu.md.")
    if (is_correct := gpu.check_search()) is None:
        return DiagnosticResult("dense search", "on the CPU")
    found = f"on the GPU, {'equal to' if is_correct else 'different from'} the CPU's"
    return DiagnosticResult("dense search", found, None if is_correct else DEVICE_FIX)


def _check_index(index: str, encoder: str | None) -> tuple[list[DiagnosticResult], str | None]:
    """Return the checks of `index`, and the name of its encoder if it has one."""
    from askspan.runtime.diagnostics import DiagnosticResult
    from askspan.store.local import health
    from askspan.store.local.store import LocalStore

    file_checks = []
    try:
        with askspan.open(index, encoder=encoder, device="cpu") as engine:
            if isinstance(engine.store, LocalStore):
                health.check_database(engine.store)
                file_checks = [DiagnosticResult(*fields) for fields in health.check_files(engine.store)]
            info = engine.info()
    except AskspanError as error:
        return [DiagnosticResult("index", "cannot be opened", str(error))], None
    summary = f"{info['passages']:,} passages, {'with' if info.get('encoder') else 'without'} vectors"
    fix = None if info["finished"] else "It is unfinished: run the same `askspan index` command again."
    if info.get("encoder") and (unembedded_count := info["passages"] - info["vectors"]):
        summary = f"{info['passages']:,} passages, {unembedded_count:,} of them without vectors"
        fix = "It is unfinished: run the same `askspan index` command again, or `askspan embed`."
    return [DiagnosticResult("index", summary, fix), *file_checks], info.get("encoder")
