"""Checks for `askspan doctor`. They download and build nothing, unless the device is set to CUDA."""

import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import distributions
from typing import Literal

from numpy._core._multiarray_umath import __cpu_features__ as cpu_features

from askspan.errors import ModelError
from askspan.runtime import graph_cache, hub, t5
from askspan.runtime.device_check import MAX_ERROR, compare_with_cpu
from askspan.runtime.hub import Role
from askspan.runtime.model import get_variant
from askspan.runtime.session import CUDA, Session, get_cuda_error, resolve_device_and_precision
from askspan.system import cpu
from askspan.types import Settings

# The instruction sets of ONNX Runtime's int8 kernels, fastest first, keyed by NumPy's feature names.
_INSTRUCTION_SETS = {"AVX512VNNI": "AVX-512 VNNI", "AVX512BW": "AVX-512", "AVX2": "AVX2", "ASIMDDP": "NEON dot product"}
CONFLICTING_PACKAGES = (("onnxruntime", "onnxruntime-gpu"), ("faiss-cpu", "faiss-gpu"))
DEVICE_FIX = "Do not use this device until the check passes. Try --precision fp32, or use --device cpu."


@dataclass(frozen=True, slots=True)
class DiagnosticResult:
    """One check. The fields are keys of `askspan doctor --json`."""

    name: str
    found: str
    fix: str | None = None


def run_diagnostics(settings: Settings) -> Iterator[DiagnosticResult]:
    """Check the packages, CPU, device and cached models that `settings` would use."""
    yield from _check_packages()
    yield _check_instructions()
    yield _check_threads()
    try:
        device, precision = resolve_device_and_precision(settings)
    except ModelError as error:
        yield DiagnosticResult("device", "none", str(error))
        return
    cuda_error = settings.device == "auto" and shutil.which("nvidia-smi") and get_cuda_error()
    fix = f"A GPU may be idle: {cuda_error}." if cuda_error else None
    yield DiagnosticResult("device", f"{device}, {precision}", fix)
    yield DiagnosticResult("cache", str(graph_cache.get_cache_root()))
    models: dict[str, tuple[Role | Literal["t5"], str]] = {
        "reader": ("reader", settings.reader or hub.READER),
        "reranker": ("reranker", settings.reranker or hub.RERANKER),
        "encoder": ("encoder", settings.encoder or hub.ENCODER),
        "skills model": ("t5", settings.skills_model or hub.SKILLS_MODEL),
    }
    for label, (role, name) in models.items():
        variant = t5.get_graph_variant(precision) if role == "t5" else get_variant(role, precision)
        directory = graph_cache.get_graph_directory(name, variant) if hub.is_available_offline(name) else None
        is_cached, is_optional = directory and directory.is_dir(), label == "skills model"
        if device == "cuda" and (is_cached or (settings.device == "cuda" and not is_optional)):
            yield check_outputs(label, name, role, settings)
            continue
        if directory is None or not is_cached:
            fix = None if is_optional else "To work offline: askspan fetch"
            yield DiagnosticResult(label, f"{name}: fetched at first use", fix)
            continue
        try:
            is_packed = variant.endswith("packed")
            providers = {Session(graph, device, is_packed=is_packed).provider for graph in directory.glob("*.onnx")}
            yield DiagnosticResult(label, f"{name} on {', '.join(providers)}")
        except ModelError as error:
            yield DiagnosticResult(label, f"{name}: {error}", f"Delete {directory}, and it will be built again.")


def check_outputs(label: str, name: str, role: Role | Literal["t5"], settings: Settings) -> DiagnosticResult:
    """Check that each graph of the model `name` gives the CPU's outputs on the device of `settings`."""
    try:
        errors = dict(compare_with_cpu(name, role, settings))
    except ModelError as error:
        return DiagnosticResult(label, f"{name}: {error}", DEVICE_FIX)
    summary = ", ".join(f"{graph_name} {error:.2%}" for graph_name, error in errors.items())
    found = f"{name} on {CUDA}, differs from the CPU by: {summary} (limit {MAX_ERROR:.0%})"
    return DiagnosticResult(label, found, None if max(errors.values()) <= MAX_ERROR else DEVICE_FIX)


def _check_packages() -> Iterator[DiagnosticResult]:
    versions = {package.name.lower(): package.version for package in distributions()}
    yield DiagnosticResult("askspan", f"{versions.get('askspan', 'from source')} on Python {platform.python_version()}")
    for group in CONFLICTING_PACKAGES:
        installed = [f"{name} {versions[name]}" for name in group if name in versions]
        fix = f"{' and '.join(group)} overwrite each other: see docs/gpu.md." if len(installed) > 1 else None
        yield DiagnosticResult(group[0].removesuffix("-cpu"), ", ".join(installed), fix)


def _check_instructions() -> DiagnosticResult:
    best = next((label for name, label in _INSTRUCTION_SETS.items() if cpu_features.get(name)), None)
    fix = None if best else "int8 is slow on this CPU. A virtual machine may be masking the host's CPU features."
    return DiagnosticResult("instructions", f"{platform.machine()}, {best or 'no int8 instructions'}", fix)


def _check_threads() -> DiagnosticResult:
    thread_count, core_count = cpu.get_thread_count(), os.process_cpu_count() or 1
    fix = "ASKSPAN_THREADS exceeds the core count: unset it." if thread_count > core_count else None
    return DiagnosticResult("threads", f"{thread_count} of {core_count} cores", fix)
