"""The bi-encoder, which embeds queries and passages as unit vectors."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from askspan.runtime import hub
from askspan.runtime.inference import InferenceRequest, InferenceTask
from askspan.runtime.model import OnnxModel
from askspan.runtime.pooling import check_pooling, load_pooling_head
from askspan.runtime.session import Feeds
from askspan.store.protocol import Store
from askspan.text.normalization import normalize_unicode
from askspan.types import Passage, Settings

BATCH_SIZE = 256


def format_passage(passage: Passage) -> str:
    """Join the title, the section and the text, normalized, as input for the encoder or the reranker."""
    title = passage.full_title
    return normalize_unicode(f"{title}. {passage.text}" if title else passage.text).text


class Encoder:
    def __init__(self, name: str | None, settings: Settings) -> None:
        self.name = hub.get_canonical_name(name or hub.ENCODER)
        self.model = OnnxModel(self.name, "encoder", settings)
        hidden_size = self.model.metadata["width"]
        is_cased = self.model.tokenize("A") != self.model.tokenize("a")
        self._head = load_pooling_head(self.name, hidden_size, is_cased=is_cased)
        self.pooling = self._head.signature
        self.dimension = len(self._head(np.ones((1, hidden_size), np.float32)))

    def check_index(self, store: Store) -> None:
        """Raise StoreError if the vectors in `store` were computed without this encoder's modules."""
        if self.pooling is not None:
            check_pooling(self.name, self.pooling, store.info().get("pooling"))

    def embed_query(self, query: str) -> InferenceTask[NDArray[np.float32]]:
        prefix = self.model.metadata["query_prefix"]
        (states,) = yield InferenceRequest(self.model.run, self._build_feeds([prefix + normalize_unicode(query).text]))
        return self._head(states, self._count_prompt_tokens(prefix))

    def embed_passages(self, passages: Sequence[Passage]) -> NDArray[np.float32]:
        """Embed passages for an index. They are already a batch, so this runs the model directly."""
        prefix = self.model.metadata["passage_prefix"]
        prompt_length = self._count_prompt_tokens(prefix)
        batches = map(
            self._build_feeds, batched((prefix + format_passage(p) for p in passages), BATCH_SIZE, strict=False)
        )
        vectors = [self._head(states, prompt_length) for batch in batches for states in self.model.run(batch)]
        return np.array(vectors, np.float32).reshape(len(passages), self.dimension)

    def _build_feeds(self, texts: Sequence[str]) -> list[Feeds]:
        return [self.model.template(ids[: self.model.max_content_tokens])[0] for ids in self._tokenize(texts)]

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenize in one call, which releases the GIL and computes no offsets."""
        texts = [text.lower() if self._head.lowercase else text for text in texts]
        return [encoding.ids for encoding in self.model.tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    def _count_prompt_tokens(self, prefix: str) -> int:
        """Return the number of leading tokens to exclude from pooling: `prefix`, and the special tokens before it."""
        if self._head.include_prompt or not prefix:
            return 0
        _, (prompt_slice,) = self.model.template(*self._tokenize([prefix]))
        return int(prompt_slice.stop)
