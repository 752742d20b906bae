import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from askspan.errors import ModelError
from askspan.runtime import hub, session
from askspan.runtime.export.graph import GraphBuilder
from askspan.runtime.model import OnnxModel
from askspan.runtime.session import Session, resolve_device_and_precision
from askspan.system import cpu
from askspan.system.callers import track_caller
from askspan.types import Settings

CPU = Settings(device="cpu")


@pytest.fixture
def log_session(tmp_path):
    graph = GraphBuilder("fp32")
    graph.add_output("result", graph.op("Log", graph.add_input("x", np.float32, [1])))
    graph.save(tmp_path / "log.onnx")
    return Session(tmp_path / "log.onnx", "cpu")


def test_non_finite_output_raises(log_session):
    with pytest.raises(ModelError, match="not finite"):
        log_session.run({"x": np.array([-1], np.float32)})


@pytest.mark.skipif(session.get_cuda_error() is None, reason="this machine has a GPU")
@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("provider_listed", [False, True])
def test_only_auto_falls_back_from_cuda(provider_listed, monkeypatch):
    if provider_listed:
        monkeypatch.setattr(session.ort, "get_available_providers", lambda: [session.CUDA, "CPUExecutionProvider"])
    monkeypatch.setattr(session, "get_cuda_error", session.get_cuda_error.__wrapped__)
    assert resolve_device_and_precision(Settings(device="auto")) == ("cpu", "int8")
    with pytest.raises(ModelError, match="did not load" if provider_listed else "CPU build"):
        resolve_device_and_precision(Settings(device="cuda"))


def test_inference_failure_names_graph(log_session):
    with pytest.raises(ModelError, match=r"log\.onnx failed.*invalid dimensions"):
        log_session.run({"x": np.ones(2, np.float32)})


def test_auto_device_is_cpu_for_int8(monkeypatch):
    monkeypatch.setattr(session, "get_cuda_error", lambda: None)
    assert resolve_device_and_precision(Settings()) == ("cuda", "fp16")
    assert resolve_device_and_precision(Settings(precision="int8")) == ("cpu", "int8")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_library_messages_go_to_stderr(monkeypatch, capsys):
    monkeypatch.setattr(session.ort, "get_available_providers", lambda: [session.CUDA, "CPUExecutionProvider"])
    monkeypatch.setattr(session.ort, "preload_dlls", lambda: print("Failed to load libcudnn.so"))
    session.get_cuda_error.__wrapped__()
    assert capsys.readouterr() == ("", "Failed to load libcudnn.so\n")


@pytest.mark.model
def test_idle_sessions_do_not_spin(two_threads):
    options = OnnxModel(hub.ENCODER, "encoder", CPU).run.session._default_session.get_session_options()
    assert options.intra_op_num_threads == cpu.get_thread_count()
    assert options.get_session_config_entry("session.force_spinning_stop") == "1"


def test_onnx_runtime_telemetry_is_disabled_by_default():
    code = "import os, sys, askspan.runtime; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).split() == ["1", "False"]


@pytest.mark.model
def test_concurrent_callers_take_one_core_each_and_get_the_same_outputs(monkeypatch):
    monkeypatch.setattr(cpu, "get_thread_count", lambda: 2)
    model, barrier, thread_counts = OnnxModel(hub.RERANKER, "reranker", CPU), Barrier(2, timeout=60), []
    feeds, _ = model.template(model.tokenize("Who lit the kiln?"), model.tokenize("Oda Brenn lit the kiln."))
    expected, run_session = model.run([feeds]), model.run.session._run_session
    assert model.run.session._sessions._values.keys() == {2}

    def run_at_barrier(ort_session, job):
        thread_counts.append(ort_session.get_session_options().intra_op_num_threads)
        barrier.wait()  # Both callers are in inference at once.
        return run_session(ort_session, job)

    @track_caller()
    def call_model(_):
        barrier.wait()
        return model.run([feeds])

    monkeypatch.setattr(model.run.session, "_run_session", run_at_barrier)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(call_model, range(2))), [expected] * 2)
    assert thread_counts == [1, 1]


@pytest.mark.parametrize(
    ("thread_count", "remaining_count", "caller_count", "expected"),
    [
        (1, 9, 1, (1, 1)),
        (8, 3, 1, (1, 8)),
        (8, 20, 1, (16, 8)),
        (8, 99, 1, (32, 8)),
        (8, 1, 2, (1, 1)),
        (8, 99, 2, (4, 4)),
        (8, 99, 64, (1, 1)),
    ],
)
def test_allocate_cores(monkeypatch, thread_count, remaining_count, caller_count, expected):
    monkeypatch.setattr(cpu, "get_thread_count", lambda: thread_count)
    assert session.allocate_cores(remaining_count, caller_count) == expected
