"""Generate short answers about a photograph with BLIP on ONNX Runtime."""

import json
import sys
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from askspan.errors import LimitError
from askspan.runtime import graph_cache
from askspan.runtime.batching import UnbatchedRunner
from askspan.runtime.inference import InferenceRequest, InferenceTask
from askspan.runtime.session import Session, load_in_parallel, resolve_device_and_precision
from askspan.runtime.tokenizer import load_tokenizer
from askspan.types import Settings

if TYPE_CHECKING:
    from PIL.Image import Image

ANSWER_COUNT = 3
_CACHED_IMAGE_COUNT = 8

type Array = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class GeneratedAnswer:
    text: str
    probability: float
    """The product of the probabilities of its tokens, including the end token."""


class BlipModel:
    """BLIP's image encoder, question encoder and answer decoder."""

    def __init__(self, name: str, settings: Settings) -> None:
        device, _ = resolve_device_and_precision(settings)

        def build(directory: Path) -> None:
            from askspan.runtime.export import blip_graph

            print(f"askspan: preparing {name}, which happens once.", file=sys.stderr)
            blip_graph.convert_blip_checkpoint(name, directory)

        directory = graph_cache.get_or_build(name, "blip-fp32", build)
        self._metadata: dict[str, int] = json.loads((directory / "model.json").read_bytes())
        self._tokenizer = load_tokenizer(directory)
        sessions = [Session(directory / f"{graph}.onnx", device) for graph in ("vision", "encoder", "decoder")]
        load_in_parallel(*sessions)
        self._vision, self._encoder, self._decoder = map(UnbatchedRunner, sessions)
        self._encode_cached = lru_cache(_CACHED_IMAGE_COUNT)(self._encode_pixels)

    def encode_image(self, image: Image) -> Array:
        """Return the hidden states of an RGB `image`. Those of the most recent images are cached."""
        from PIL.Image import Resampling

        return self._encode_cached(image.resize([self._metadata["image_size"]] * 2, Resampling.BICUBIC).tobytes())

    def generate_answers(self, question: str, image_states: Array) -> InferenceTask[list[GeneratedAnswer]]:
        """Decode greedily from each of the most probable first tokens. The first result is that of greedy search."""
        ids, end_id = self._tokenizer.encode(question).ids, self._metadata["end_id"]
        if len(ids) > (limit := self._metadata["max_question_tokens"]):
            raise LimitError(f"The question has {len(ids):,} tokens, and the limit is {limit:,}.")
        (memory,) = yield InferenceRequest(self._encoder, [{"ids": np.array(ids, np.int64), "memory": image_states}])

        def predict_next_tokens(prefixes: list[list[int]]) -> InferenceTask[Array]:
            feeds = {"ids": np.array([[self._metadata["start_id"], *prefix] for prefix in prefixes], np.int64)}
            return np.asarray((yield InferenceRequest(self._decoder, [feeds | {"memory": memory}]))[0])

        (first_row,) = yield from predict_next_tokens([[]])
        answers = [[int(token_id)] for token_id in np.argsort(-first_row)[:ANSWER_COUNT]]
        log_probabilities = first_row[[answer[0] for answer in answers]]
        for _ in range(self._metadata["max_answer_tokens"] - 1):
            if not (unfinished := [index for index, answer in enumerate(answers) if answer[-1] != end_id]):
                break
            rows = yield from predict_next_tokens([answers[index] for index in unfinished])
            log_probabilities[unfinished] += rows.max(axis=1)
            for index, row in zip(unfinished, rows, strict=True):
                answers[index].append(int(row.argmax()))
        texts = (self._tokenizer.decode(answer) for answer in answers)
        return list(map(GeneratedAnswer, texts, np.exp(log_probabilities).tolist(), strict=True))

    def _encode_pixels(self, pixels: bytes) -> Array:
        size = self._metadata["image_size"]
        return self._vision([{"pixels": np.frombuffer(pixels, np.uint8).reshape(size, size, 3)}])[0]
