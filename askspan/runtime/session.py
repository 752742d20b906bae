"""Run an ONNX graph on a device."""

import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from functools import cache, cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from askspan.errors import ModelError
from askspan.runtime.packing import convert_graph_for_cpu
from askspan.system import cpu
from askspan.system.callers import get_caller_count, track_caller
from askspan.system.lazy_cache import LazyCache
from askspan.system.preemption import allow_preemption, is_preemptible
from askspan.types import Precision, Settings

CUDA = "CUDAExecutionProvider"
FUSED_ATTENTION_KERNELS = 1 | 2 | 4 | 16 | 32
"""The `sdpa_kernel` flags of a packed graph. cuDNN's (8) is off: it builds a plan for every new shape and thread."""
UNFUSED_ATTENTION_KERNEL = 16
"""The flag of any other graph. The memory-efficient kernel needs bias rows aligned to the key count, but ONNX Runtime
selects it by the query count, and the two differ in T5's incremental decoding."""
JOBS_PER_LOCK_HOLD = 4
"""The CPU lock is released after each thread has run this many jobs, or one job if the caller is preemptible."""

type Feeds = Mapping[str, NDArray[Any]]
type Outputs = list[NDArray[np.float32]]


class Session:
    def __init__(self, path: Path, device: Literal["cpu", "cuda"], *, is_packed: bool = False) -> None:
        self.path = path
        self.device = device
        self._is_packed = is_packed
        self._sessions = LazyCache()  # By thread count.

    @property
    def provider(self) -> str:
        """The execution provider in use. Reading it loads the graph."""
        return str(self._default_session.get_providers()[0])

    @cached_property
    def inputs(self) -> list[str]:
        return [value.name for value in self._default_session.get_inputs()]

    def run(self, feeds: Feeds) -> Outputs:
        """Return the graph's outputs. On a CPU this uses all the cores."""
        session = self._default_session
        with self._acquire_device():
            return self._run_session(session, feeds)

    def run_chain(self, feeds: Feeds, later_graphs: Sequence[Session]) -> Outputs:
        """Run this graph and then each of `later_graphs`, and return the output of each.

        The input `states` of a later graph is the previous output, which it reads on the device.
        """
        graphs, values, bindings = [self, *later_graphs], dict[str, Any](feeds), []
        sessions = [graph._default_session for graph in graphs]
        with self._acquire_device():
            for graph, session in zip(graphs, sessions, strict=True):
                bindings.append(binding := session.io_binding())
                for name in graph.inputs:
                    is_bound = isinstance(values[name], ort.OrtValue)
                    (binding.bind_ortvalue_input if is_bound else binding.bind_cpu_input)(name, values[name])
                binding.bind_output(session.get_outputs()[0].name, self.device)
                session.run_with_iobinding(binding)
                values["states"] = binding.get_outputs()[0]
        return self._check_finite([binding.copy_outputs_to_cpu()[0] for binding in bindings])

    def run_each(self, jobs: Sequence[Feeds]) -> list[Outputs]:
        """Run each job separately. On a CPU, `allocate_cores` decides how many run at once."""
        if self.device == "cuda":
            return list(map(self.run, jobs))
        # Longest first, so that the threads finish at about the same time.
        order = sorted(range(len(jobs)), key=lambda index: -sum(value.size for value in jobs[index].values()))
        outputs: list[Outputs] = []
        with track_caller():
            while remaining_count := len(jobs) - len(outputs):
                job_count, core_count = allocate_cores(remaining_count, get_caller_count())
                batch = [jobs[index] for index in order[len(outputs) : len(outputs) + job_count]]
                run_job = partial(self._run_session, self._get_session(core_count if job_count == 1 else 1))
                with cpu.CPU_INFERENCE_LOCK.reserve_cores(core_count):
                    outputs += map(run_job, batch) if job_count == 1 else cpu.get_thread_pool().map(run_job, batch)
        return [outputs[position] for position in np.argsort(order)]

    @property
    def _default_session(self) -> Any:
        return self._get_session(cpu.get_thread_count() if self.device == "cpu" else 1)

    def _get_session(self, thread_count: int) -> Any:
        return self._sessions.get(thread_count, partial(self._load_graph, thread_count))

    def _load_graph(self, thread_count: int) -> Any:
        options = make_session_options(thread_count)
        if not self._is_packed or self.device == "cuda":
            return load_session(self.path, options, self.device, is_packed=self._is_packed)
        weights_directory = str(self.path.parent)
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", weights_directory)
        return load_session(convert_graph_for_cpu(self.path), options)

    def _acquire_device(self) -> AbstractContextManager[None]:
        if self.device == "cpu":
            return cpu.CPU_INFERENCE_LOCK
        allow_preemption()
        return nullcontext()

    def _run_session(self, session: Any, feeds: Feeds) -> Outputs:
        """Run `session` on those of `feeds` that it has inputs for."""
        inputs = {value.name: feeds[value.name] for value in session.get_inputs()}
        try:
            outputs = session.run(None, inputs)
        except Exception as error:
            raise ModelError(f"Inference with the graph {self.path} failed: {error}") from error
        return self._check_finite(outputs)

    def _check_finite(self, outputs: Outputs) -> Outputs:
        if not all(np.isfinite(output).all() for output in outputs):
            raise ModelError(f"The graph {self.path} gave values that are not finite. Try --precision fp32.")
        return outputs


def load_in_parallel(*sessions: Session) -> None:
    """Load `sessions` now, on as many cores as the thread budget allows. ONNX Runtime releases the GIL to load."""
    with ThreadPoolExecutor(cpu.get_thread_count()) as pool:
        list(pool.map(attrgetter("provider"), sessions))


def allocate_cores(remaining_count: int, caller_count: int) -> tuple[int, int]:
    """Return how many of a caller's remaining jobs run next, and on how many cores.

    One core for each job gives the most throughput, so a job is multithreaded only if the cores would otherwise idle.
    """
    thread_count = cpu.get_thread_count()
    if caller_count > 1 or thread_count == 1:
        core_count = min(remaining_count, max(1, thread_count // caller_count))
        return core_count, core_count
    round_count = min(remaining_count // thread_count, 1 if is_preemptible() else JOBS_PER_LOCK_HOLD)
    return max(1, round_count * thread_count), thread_count


def resolve_device_and_precision(settings: Settings) -> tuple[Literal["cpu", "cuda"], Precision]:
    """Resolve the automatic device and the default precision for this machine. CUDA has no dynamic int8 kernel."""
    if settings.device == "cpu" or (settings.device == "auto" and settings.precision == "int8"):
        return "cpu", settings.precision or "int8"
    if (cuda_error := get_cuda_error()) and settings.device == "cuda":
        raise ModelError(f"device='cuda' was requested, but {cuda_error}.")
    return ("cpu", settings.precision or "int8") if cuda_error else ("cuda", settings.precision or "fp16")


@cache
def get_cuda_error() -> str | None:
    """Return why CUDA is unusable, or None. A listed provider may still fail, so this runs a graph."""
    if CUDA not in ort.get_available_providers():
        return "this onnxruntime is the CPU build (docs/gpu.md shows the swap to onnxruntime-gpu)"
    from onnx import parser

    with redirect_stdout(sys.stderr):  # It prints its failures, which would corrupt --json and MCP output.
        ort.preload_dlls()
    probe = parser.parse_model('<ir_version: 10, opset_import: ["": 21]> g (float x) => (float y) { y = Relu(x) }')
    try:
        load_session(probe.SerializeToString(), make_session_options(1), "cuda").run(None, {"x": np.ones((), "f")})
    except Exception as error:  # A GPU that is too old for the build fails only when a kernel runs.
        return f"its provider did not load: {error}"
    return None


def make_session_options(thread_count: int) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # A pattern is kept for each length of input, and lengths seldom repeat.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def load_session(
    graph: Path | bytes, options: Any, device: Literal["cpu", "cuda"] = "cpu", *, is_packed: bool = False
) -> Any:
    """Create an ONNX Runtime session. Raise ModelError if it fails, or falls back from `device`."""
    provider = CUDA if device == "cuda" else "CPUExecutionProvider"
    kernels = FUSED_ATTENTION_KERNELS if is_packed else UNFUSED_ATTENTION_KERNEL
    cuda_options = {"sdpa_kernel": str(kernels), "use_tf32": "0"}  # TF32 would give fp32 graphs fp16's mantissa.
    # The CPU's fused SkipLayerNormalization is several times slower than an Add and a LayerNormalization.
    disabled = ["SkipLayerNormFusion"] if device == "cpu" else []
    providers = [(provider, cuda_options if device == "cuda" else {})]
    try:
        session = ort.InferenceSession(graph, options, providers, disabled_optimizers=disabled, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ModelError(f"ONNX Runtime cannot load the graph: {error}") from error
    if session.get_providers()[0] != provider:
        raise ModelError(f"ONNX Runtime fell back from {provider} to {session.get_providers()[0]}")
    return session
