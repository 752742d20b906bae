"""Baseline systems. Each answers a question from passages that were already retrieved."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from numpy.typing import NDArray
from onnxruntime import quantization

from askspan.reader.span_decoding import MAX_SPAN_TOKENS
from askspan.runtime import graph_cache, hub, tokenizer
from askspan.system import cpu
from askspan.types import Passage

type Baseline = Callable[[str, Sequence[Passage]], str]

PASSAGES_TO_READ = 3
MAX_SEQUENCE_LENGTH = 384


class TransformersBaseline:
    """A transformers model on torch or, with `int8`, exported by torch.onnx and quantized by ONNX Runtime."""

    def __init__(self, name: str, *, int8: bool) -> None:
        directory = hub.resolve_model_path(name)
        head = "SequenceClassification" if name == hub.RERANKER else "QuestionAnswering"
        attention = "eager" if int8 else "sdpa"
        self._model = getattr(transformers, f"AutoModelFor{head}").from_pretrained(
            directory, attn_implementation=attention
        )
        self._model.config.return_dict = False
        onnx_path = graph_cache.get_cache_root() / "baselines" / f"{Path(name).name}.onnx"
        self._session = self._load_int8_session(onnx_path) if int8 else None
        self._tokenizer = tokenizer.load_tokenizer(directory)
        self._tokenizer.enable_truncation(MAX_SEQUENCE_LENGTH)

    def score_relevance(self, question: str, text: str) -> float:
        return float(self._run(self._tokenizer.encode(question, text))[0].item())

    def find_best_span(self, question: str, text: str) -> tuple[float, str]:
        """Return the best span's margin over the null answer, and its text."""
        encoding = self._tokenizer.encode(question, text)
        starts, ends = (logits[0] for logits in self._run(encoding))
        context_indices = np.flatnonzero(np.array(encoding.sequence_ids) == 1)
        end_indices = np.minimum(context_indices[:, None] + np.arange(MAX_SPAN_TOKENS), context_indices[-1])
        scores = starts[context_indices, None] + ends[end_indices]
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        offsets = encoding.offsets
        span_text = text[offsets[context_indices[row]][0] : offsets[end_indices[row, column]][1]].strip()
        return float(scores[row, column] - starts[0] - ends[0]), span_text

    def _run(self, encoding: Any) -> list[NDArray[np.float32]]:
        feeds = {"input_ids": np.array([encoding.ids]), "token_type_ids": np.array([encoding.type_ids])}
        if self._session:
            return list(self._session.run(None, feeds))
        with torch.inference_mode():
            return [output.numpy() for output in self._model(**{k: torch.from_numpy(v) for k, v in feeds.items()})]

    def _load_int8_session(self, path: Path) -> Any:
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            fp32_path, names = path.with_suffix(".fp32"), ["input_ids", "token_type_ids"]
            sample = {name: torch.zeros((1, 8), dtype=torch.long) for name in names}
            axes = {name: {1: "tokens"} for name in names}
            torch.onnx.export(
                self._model, (), fp32_path, kwargs=sample, input_names=names, dynamic_axes=axes, dynamo=False
            )
            quantization.quantize_dynamic(fp32_path, path, ["MatMul"], per_channel=True, reduce_range=True)
            fp32_path.unlink()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cpu.get_thread_count()
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(path, options)


def create_int8_baseline() -> Baseline:
    """Create a rerank-then-read pipeline with tuned Haystack's models, on int8 ONNX Runtime without padding."""
    reranker, reader = TransformersBaseline(hub.RERANKER, int8=True), TransformersBaseline(hub.READER, int8=True)

    def answer(question: str, passages: Sequence[Passage]) -> str:
        relevances = {
            passage.text: reranker.score_relevance(question, f"{passage.title}. {passage.text}") for passage in passages
        }
        scores = {}
        for text in sorted(relevances, key=relevances.__getitem__)[-PASSAGES_TO_READ:]:
            margin, span_text = reader.find_best_span(question, text)
            scores[relevances[text] + margin / 2] = span_text
        return scores[max(scores)]

    return answer


def create_haystack_baseline(*, tuned: bool) -> Baseline:
    """Create a Haystack pipeline: roberta-base on every passage or, if `tuned`, tinyroberta on the reranked top 3."""
    os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
    from haystack import Document
    from haystack_integrations.components.rankers.sentence_transformers import SentenceTransformersSimilarityRanker
    from haystack_integrations.components.readers.transformers import TransformersExtractiveReader

    reader = TransformersExtractiveReader(
        str(hub.resolve_model_path(hub.READER if tuned else hub.LARGE_READER)), no_answer=False
    )
    ranker = SentenceTransformersSimilarityRanker(
        model=str(hub.resolve_model_path(hub.RERANKER)), top_k=PASSAGES_TO_READ, meta_fields_to_embed=["title"]
    )
    for component in [reader, ranker] if tuned else [reader]:
        component.warm_up()

    def answer(question: str, passages: Sequence[Passage]) -> str:
        documents = [Document(content=passage.text, meta={"title": passage.title}) for passage in passages]
        documents = ranker.run(query=question, documents=documents)["documents"] if tuned else documents
        answers = reader.run(query=question, documents=documents, top_k=1)["answers"]
        return str(answers[0].data) if answers else ""

    return answer
