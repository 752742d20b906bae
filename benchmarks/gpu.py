"""Measure questions a second on a GPU, beside the rerank-then-read baseline in fp16 batches.

python -m benchmarks.gpu DATA INDEX [--questions 1000] [--workers N] [--mode balanced]

Without a GPU, it records the fp16 graphs' outputs on the CPU and replays them in new processes. That measures the
host's ceiling: the rate if inference took no time. The baseline's retrieval is not timed, and askspan's is.
"""

import argparse
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import batched, chain, islice
from pathlib import Path
from threading import Barrier
from time import perf_counter, process_time
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import askspan
from askspan.reader.span_decoding import MAX_SPAN_TOKENS
from askspan.runtime import graph_cache, hub
from askspan.runtime.batching import PackedRunner
from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export import bert
from askspan.runtime.export.graph import GraphBuilder
from askspan.runtime.model import OnnxModel
from askspan.runtime.packing import pack_sequences, unpack_output
from askspan.runtime.session import Feeds, Outputs, Session, resolve_device_and_precision
from askspan.runtime.tokenizer import load_tokenizer
from askspan.skills.classifier import is_yes_no_question
from askspan.system import cpu
from askspan.text.squad_metrics import compute_exact_match
from askspan.types import Hit, Mode, Settings
from fitting.data.splits import load_test_questions

PASSAGES_TO_READ = 3
MAX_SEQUENCE_LENGTH = 384
BASELINE_BATCH_SIZE = 32
WARM_UP_COUNT = 4
FP16 = Settings(precision="fp16")

type Question = tuple[str, list[Hit]]
"""A question, and the passages that were retrieved for the baseline."""
type Recording = dict[tuple[str, bytes], tuple[NDArray[np.float32], ...]]
type System = Callable[[Sequence[Question]], list[str]]


class Measurement(NamedTuple):
    answers: list[str]
    seconds: float
    cpu_seconds: float
    recording: Recording | None


class BatchedBaseline:
    """Reranks ten passages and reads three with the public models, each one packed fp16 graph."""

    def __init__(self) -> None:
        self._reranker = OnnxModel(hub.RERANKER, "reranker", FP16)
        directory = graph_cache.get_or_build(hub.READER, "baseline-fp16", self._build_reader)
        self._reader = PackedRunner(Session(directory / "main.onnx", self._reranker.device, is_packed=True))
        self._reader_tokenizer = load_tokenizer(hub.resolve_model_path(hub.READER))
        for tokenizer in (self._reranker.tokenizer, self._reader_tokenizer):
            tokenizer.enable_truncation(MAX_SEQUENCE_LENGTH)

    def __call__(self, questions: Sequence[Question]) -> list[str]:
        with ThreadPoolExecutor(2) as pool:  # One batch's host code overlaps the other's inference.
            return list(chain(*pool.map(self._answer_batch, batched(questions, BASELINE_BATCH_SIZE, strict=False))))

    @staticmethod
    def _build_reader(directory: Path) -> None:
        checkpoint, graph = Checkpoint(hub.READER), GraphBuilder("fp16")
        builder = bert.BertGraphBuilder(checkpoint, graph)
        x = builder.add_layers(builder.add_embeddings(), range(bert.get_layer_count(checkpoint)))
        graph.add_output("result", graph.add_linear(x, checkpoint["qa_outputs.weight"], checkpoint["qa_outputs.bias"]))
        graph.save(directory / "main.onnx")

    def _answer_batch(self, questions: Sequence[Question]) -> list[str]:
        pairs = [(question, f"{hit.title}. {hit.text}") for question, hits in questions for hit in hits]
        relevances = iter(self._reranker.run(_to_feeds(self._reranker.tokenizer.encode_batch_fast(pairs))))
        reads = [
            (index, relevance, text)
            for index, (_, hits) in enumerate(questions)
            for relevance, text in sorted((next(relevances).item(), hit.text) for hit in hits)[-PASSAGES_TO_READ:]
        ]
        encodings = self._reader_tokenizer.encode_batch([(questions[index][0], text) for index, _, text in reads])
        best = [(-np.inf, "")] * len(questions)
        for (index, relevance, text), encoding, logits in zip(
            reads, encodings, self._reader(_to_feeds(encodings)), strict=True
        ):
            first, offsets = encoding.sequence_ids.index(1), encoding.offsets
            starts, ends = logits[first:-1].T
            ends = np.concat([ends, np.full(MAX_SPAN_TOKENS - 1, -np.inf)])
            scores = starts[:, None] + sliding_window_view(ends, MAX_SPAN_TOKENS)
            start, length = divmod(int(scores.argmax()), MAX_SPAN_TOKENS)
            span_text = text[offsets[first + start][0] : offsets[first + start + length][1]].strip()
            best[index] = max(best[index], (relevance + (scores.max() - logits[0].sum()) / 2, span_text))
        return [span_text for _, span_text in best]


def _to_feeds(encodings: Sequence[Any]) -> list[Feeds]:
    return [{"ids": np.array(item.ids, np.int64), "types": np.array(item.type_ids, np.int64)} for item in encodings]


def create_askspan(index: str, mode: Mode) -> System:
    engine = askspan.open(index, precision="fp16")
    engine.device = "cuda"  # Selects the GPU's batch size, in a replay too.

    def answer_questions(questions: Sequence[Question]) -> list[str]:
        answers = engine.ask_many([question for question, _ in questions], mode=mode, force=True)
        return [answer.answer or "" for answer in answers]

    return answer_questions


def install_replay(recording: Recording, *, is_recording: bool) -> None:
    """Make packed graphs return each sequence's recorded outputs. With `is_recording`, compute those that are new."""
    run_chain = Session.run_chain

    def replay_chain(self: Session, feeds: Feeds, later_graphs: Sequence[Session]) -> Outputs:
        graph_names = " ".join(str(graph.path) for graph in (self, *later_graphs))
        names = [name for name in ("ids", "types", "states") if name in feeds]
        columns = [np.split(feeds[name][0], feeds["sequence_starts"][1:-1]) for name in names]
        rows = []
        for values in zip(*columns, strict=True):
            if (key := (graph_names, values[0].tobytes())) not in recording and is_recording:
                packed = pack_sequences([dict(zip(names, values, strict=True))])
                outputs = run_chain(self, packed, later_graphs)
                recording[key] = tuple(unpack_output(output, packed["sequence_starts"])[0] for output in outputs)
            rows.append(recording[key])
        return self._check_finite([np.concat(column)[None] for column in zip(*rows, strict=True)])

    Session.run_chain = replay_chain  # type: ignore[method-assign]


def run_worker(
    create_system: Callable[[], System], questions: list[Question], recording: Recording | None, barrier: Barrier
) -> Measurement:
    """Warm up on the first questions, and time the rest. An empty `recording` is filled, and a full one replayed."""
    is_recording = recording == {}
    try:
        if recording is not None:
            install_replay(recording, is_recording=is_recording)
        system = create_system()
        system(questions[:WARM_UP_COUNT])
    finally:
        barrier.wait()
    start_time, start_cpu_time = perf_counter(), process_time()
    answers = system(questions[WARM_UP_COUNT:])
    seconds, cpu_seconds = perf_counter() - start_time, process_time() - start_cpu_time
    return Measurement(answers, seconds, cpu_seconds, recording if is_recording else None)


def run_workers(
    create_system: Callable[[], System], shards: list[list[Question]], recordings: Sequence[Recording | None]
) -> list[Measurement]:
    """Run one new process for each shard, and start their timers together."""
    context, count = multiprocessing.get_context("spawn"), len(shards)
    with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
        barriers = [manager.Barrier(count)] * count
        return list(pool.map(run_worker, [create_system] * count, shards, recordings, barriers))


def main(data: Path, index: str, questions: int, workers: int, mode: Mode) -> None:
    has_gpu = resolve_device_and_precision(FP16)[0] == "cuda"
    datasets = zip(*(load_test_questions(data, name) for name in ("squad", "nq")), strict=False)
    span_examples = (example for example in chain(*datasets) if not is_yes_no_question(example.question))
    examples = list(islice(span_examples, WARM_UP_COUNT + (questions or (1_000 if has_gpu else 100))))
    with askspan.open(index, device="cpu") as engine:
        retrieved = [(example.question, engine.search(example.question, top_k=10)) for example in examples]
        examples = examples[WARM_UP_COUNT:]
        cpu_answers = engine.ask_many([example.question for example in examples], mode=mode, force=True)
    shards = [retrieved[:WARM_UP_COUNT] + retrieved[WARM_UP_COUNT + shard :: workers] for shard in range(workers)]
    os.environ["ASKSPAN_THREADS"] = os.environ["RAYON_NUM_THREADS"] = str(max(1, cpu.get_thread_count() // workers))

    def format_exact_match(answers: Sequence[str]) -> str:
        pairs = zip(answers, examples, strict=True)
        return f"EM {100 * np.mean([compute_exact_match(answer, example.golds) for answer, example in pairs]):.1f}"

    print("On the GPU." if has_gpu else "NO GPU: the host's ceiling, from replayed model outputs. Not a GPU's rate.")
    print(f"{len(examples)} questions, {mode}, workers: {workers}")
    print(f"{'askspan, CPU int8':22}{format_exact_match([answer.answer or '' for answer in cpu_answers])}")
    for name, create_system in (("askspan", partial(create_askspan, index, mode)), ("baseline", BatchedBaseline)):
        recordings: list[Recording | None] = [None] * workers
        if not has_gpu:
            recordings = [result.recording for result in run_workers(create_system, shards, [{} for _ in shards])]
        results = run_workers(create_system, shards, recordings)
        answers = [results[position % workers].answers[position // workers] for position in range(len(examples))]
        rate = len(examples) / max(result.seconds for result in results)
        host_ms = 1000 * sum(result.cpu_seconds for result in results) / len(examples)
        summary = f"{format_exact_match(answers)}  {rate:7.1f} questions/s  {host_ms:5.1f} ms of host CPU each"
        print(f"{name + ', fp16':22}{summary}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("index")
    parser.add_argument("--questions", type=int, default=0, help="default: 1,000 on a GPU, and 100 in a replay")
    parser.add_argument(
        "--workers", type=int, default=min(16, cpu.get_thread_count()), help="default: one a core, up to 16"
    )
    parser.add_argument("--mode", choices=get_args(Mode), default="balanced")
    main(**vars(parser.parse_args()))
