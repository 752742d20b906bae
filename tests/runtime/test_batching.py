"""fp16 graphs in packed batches, as CUDA runs them. They are tested on each available device."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import askspan
from askspan.errors import ModelError
from askspan.runtime import batching, hub
from askspan.runtime.batching import DynamicBatcher
from askspan.runtime.model import OnnxModel
from askspan.runtime.packing import pack_sequences
from askspan.runtime.session import Session, get_cuda_error
from askspan.system.callers import track_caller
from askspan.types import Settings

needs_gpu = pytest.mark.skipif(get_cuda_error() is not None, reason=f"no GPU: {get_cuda_error()}")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
TEXTS = ["Oslo.", "Oda Brenn lit the kiln.", "Rain fell all day. " * 3, "The bell was cast in Aarau. " * 9]


def build_pairs(model):
    return [model.template(model.tokenize("Who lit the kiln?"), model.tokenize(text))[0] for text in TEXTS]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.model
def test_packed_fp16_batches_match_fp32(device):
    fp16_model = OnnxModel(hub.RERANKER, "reranker", Settings(precision="fp16", device=device))
    fp32_model = OnnxModel(hub.RERANKER, "reranker", Settings(precision="fp32", device="cpu"))
    expected = fp32_model.run(build_pairs(fp32_model))
    np.testing.assert_allclose(fp16_model.run(build_pairs(fp16_model)), expected, atol=0.05)
    with ThreadPoolExecutor(8) as pool:
        shared = list(pool.map(lambda feeds: fp16_model.run([feeds])[0], build_pairs(fp16_model) * 4))
    np.testing.assert_allclose(shared, expected * 4, atol=0.05)


@pytest.mark.parametrize("device", DEVICES)
def test_pipeline_answers_in_fp16(device, sample_index, two_threads):
    with askspan.open(sample_index, device=device, precision="fp16") as engine:
        answers = engine.ask_many(["Who lit the first kiln?", "Where was the great bell cast?"])
    assert [answer.answer for answer in answers] == ["Oda Brenn", "Aarau"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.model
def test_chained_reader_matches_separate_fp32_graphs(device, create_small_model, temporary_cache):
    name, _ = create_small_model("bert", "ForQuestionAnswering")
    packed = OnnxModel(name, "reader", Settings(precision="fp16", device=device))
    reference = OnnxModel(name, "reader", Settings(precision="fp32", device="cpu"))
    expected_states = reference.run(build_pairs(reference))
    expected_logits = reference.create_runner("top")([{"states": states} for states in expected_states])
    outputs = packed.create_chained_runner(packed.create_runner("top"))(build_pairs(packed))
    for actual, expected in zip(zip(*outputs, strict=True), (expected_states, expected_logits), strict=True):
        assert list(map(len, actual)) == list(map(len, expected))
        np.testing.assert_allclose(np.concat(actual), np.concat(expected), atol=0.05)
    assert reference.create_chained_runner(reference.create_runner("top")) is None


@pytest.mark.model
def test_stored_graph_is_valid_and_lacks_only_a_cpu_attention_kernel():
    path = OnnxModel(hub.RERANKER, "reranker", Settings(precision="fp16", device="cpu")).directory / "main.onnx"
    with pytest.raises(ModelError, match=r"NOT_IMPLEMENTED.*PackedMultiHeadAttention"):
        _ = Session(path, "cpu").provider


def test_packing_matches_the_example_in_the_operator_schema():
    feeds = pack_sequences([{"ids": np.array(ids)} for ids in ([0], [4, 5], [8, 9, 10, 11])])
    assert feeds["ids"].tolist() == [[0, 4, 5, 8, 9, 10, 11]]
    assert feeds["token_offset"].tolist() == [[0, 4, 5, 8], [9, 10, 11, 1], [2, 3, 6, 7]]
    assert feeds["sequence_starts"].tolist() == [0, 1, 3, 7]
    assert feeds["positions"].tolist() == [0, 0, 1, 0, 1, 2, 3]


class FakeDevice:
    """Doubles each sequence's first id, fails on a negative one, and has memory for `max_rows` sequences."""

    def __init__(self, max_rows=100):
        self.max_rows, self.batch_sizes = max_rows, []

    def __call__(self, sequences):
        if len(sequences) > self.max_rows:
            raise RuntimeError("BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer")
        if any(feeds["ids"][0] < 0 for feeds in sequences):
            raise ModelError("not finite")
        self.batch_sizes.append(len(sequences))
        return [2 * feeds["ids"][0] for feeds in sequences]


def call_concurrently(batcher, ids, monkeypatch):
    """Call `batcher` from one tracked caller for each of `ids`, and return the futures."""
    monkeypatch.setattr(batching, "MAX_WAIT_SECONDS", 600)
    barrier = Barrier(len(ids), timeout=60)

    @track_caller()
    def call_batcher(first_id):
        barrier.wait()
        return batcher([{"ids": np.array([first_id])}])

    with ThreadPoolExecutor(len(ids)) as pool:
        return [pool.submit(call_batcher, first_id) for first_id in ids]


def test_batch_waits_for_active_callers_only(monkeypatch):
    batcher = DynamicBatcher(device := FakeDevice())
    assert [future.result() for future in call_concurrently(batcher, [1, 2, 3], monkeypatch)] == [[2], [4], [6]]
    assert call_concurrently(batcher, [7], monkeypatch)[0].result() == [14]
    assert device.batch_sizes == [3, 1]


def test_batch_runs_after_wait_window_without_the_other_callers(monkeypatch):
    monkeypatch.setattr(batching, "get_caller_count", lambda: 64)
    assert DynamicBatcher(FakeDevice())([{"ids": np.array([4])}]) == [8]


def test_error_reaches_only_the_caller_that_caused_it(monkeypatch):
    first, failed, last = call_concurrently(DynamicBatcher(FakeDevice()), [1, -1, 3], monkeypatch)
    assert (first.result(), type(failed.exception()), last.result()) == ([2], ModelError, [6])


def test_interrupt_releases_the_other_callers(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    futures = call_concurrently(DynamicBatcher(interrupt), [1, 2], monkeypatch)
    assert {type(future.exception()) for future in futures} == {KeyboardInterrupt, CancelledError}


def test_batches_are_limited_by_token_count(monkeypatch):
    monkeypatch.setattr(batching, "MAX_BATCH_TOKENS", 220)
    results = DynamicBatcher(device := FakeDevice())([{"ids": np.full(n, n)} for n in (5, 200, 9, 300, 30)])
    assert (results, device.batch_sizes) == ([10, 400, 18, 600, 60], [3, 1, 1])


def test_batch_is_halved_when_memory_runs_out():
    batcher, sequences = DynamicBatcher(device := FakeDevice(3)), [{"ids": np.full(32, n)} for n in range(12)]
    assert batcher(sequences) == list(range(0, 24, 2))
    device.max_rows = 100
    batcher(sequences)
    assert device.batch_sizes == [3] * 8


def test_no_memory_for_one_row_is_an_error():
    with pytest.raises(ModelError, match="out of memory"):
        DynamicBatcher(FakeDevice(0))([{"ids": np.arange(4)}])
