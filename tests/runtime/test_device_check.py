"""`askspan doctor` on CUDA. Without a GPU, a CPU session takes the place of each CUDA session."""

import pytest

from askspan.runtime import diagnostics, session
from askspan.runtime.session import Session
from askspan.types import Settings


@pytest.fixture
def run_checks(create_small_model, temporary_cache, monkeypatch):
    """Return a function that checks small models on a simulated GPU, whose inputs pass through `distort_feeds`."""
    heads = {"reader": "ForQuestionAnswering", "reranker": "ForSequenceClassification", "encoder": ""}
    names = {role: create_small_model("bert", head)[0] for role, head in heads.items()}
    monkeypatch.setattr(session, "get_cuda_error", lambda: None)

    def run(distort_feeds):
        class SimulatedSession(Session):
            def __init__(self, path, device, **options):
                super().__init__(path, "cpu", **options)
                self.distort_feeds = distort_feeds if device == "cuda" else dict

            def run_chain(self, feeds, later_graphs):
                return super().run_chain(self.distort_feeds(feeds), later_graphs)

        monkeypatch.setattr("askspan.runtime.model.Session", SimulatedSession)
        checks = diagnostics.run_diagnostics(Settings(device="cuda", **names))
        return {check.name: check for check in checks if check.name in heads}

    return run


@pytest.mark.model
def test_correct_device_passes(run_checks):
    checks = run_checks(dict)
    assert [check.fix for check in checks.values()] == [None] * 3
    assert "main 0.00%, top 0.0" in checks["reader"].found


@pytest.mark.model
def test_attention_across_sequences_fails(run_checks):
    def reorder_offsets(feeds):
        return {**feeds, "token_offset": feeds["token_offset"][::-1].copy()}

    assert [check.fix for check in run_checks(reorder_offsets).values()] == [diagnostics.DEVICE_FIX] * 3


@pytest.mark.model
def test_device_error_is_reported(run_checks):
    def fail(_):
        raise RuntimeError("no kernel image is available")

    check = run_checks(fail)["encoder"]
    assert ("no kernel image" in check.found, check.fix) == (True, diagnostics.DEVICE_FIX)


@pytest.mark.skipif(session.get_cuda_error() is not None, reason="needs a GPU")
def test_doctor_passes_on_gpu(cli):
    process = cli("doctor", "--device", "cuda")
    assert (process.returncode, process.stdout.count("differs from the CPU") >= 3) == (0, True), process.stdout
