"""The one place where models load."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from askspan.linear.calibration import load_calibrators
from askspan.reader.reader import Reader
from askspan.retriever.encoder import Encoder
from askspan.retriever.reranker import Reranker
from askspan.runtime import hub
from askspan.runtime.static_embedder import StaticEmbedder
from askspan.runtime.t5 import T5Scorer
from askspan.system.lazy_cache import LazyCache
from askspan.types import Settings
from askspan.verification.verifier import Verifier

if TYPE_CHECKING:
    from askspan.runtime.blip import BlipModel
    from askspan.runtime.nli import NliModel
    from askspan.runtime.torch_reader import TorchReader


class ModelRegistry:
    """Loads each model once, at its first use. Thread-safe."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.calibrators = load_calibrators(Path(self.settings.calibration)) if self.settings.calibration else {}
        self._cache = LazyCache()

    def with_reader(self, name: str) -> Self:
        """Return a registry that shares these models and uses the reader `name`."""
        registry = copy(self)
        registry.settings = replace(self.settings, reader=name)
        return registry

    def get_reader_name(self) -> str:
        return self.settings.reader or hub.READER

    def get_reader(self, name: str | None = None) -> Reader:
        name = name or self.get_reader_name()
        return self._cache.get((Reader, name), lambda: Reader(name, self.settings))

    def get_verifier(self) -> Verifier:
        return Verifier(self.get_reader())

    def get_reranker(self, name: str | None = None) -> Reranker:
        name = name or self.settings.reranker or hub.RERANKER
        return self._cache.get((Reranker, name), lambda: Reranker(name, self.settings))

    def get_encoder(self, name: str) -> Encoder:
        return self._cache.get((Encoder, name), lambda: Encoder(name, self.settings))

    def get_t5(self, name: str) -> T5Scorer:
        return self._cache.get((T5Scorer, name), lambda: T5Scorer(name, self.settings))

    def get_static_embedder(self) -> StaticEmbedder:
        return self._cache.get(StaticEmbedder, StaticEmbedder)

    def get_nli_model(self, name: str = hub.NLI_MODEL) -> NliModel:
        """Return an entailment model. Requires the torch extra."""
        from askspan.runtime.nli import NliModel

        return self._cache.get((NliModel, name), lambda: NliModel(name))

    def get_blip(self) -> BlipModel:
        """Return the model for questions about photographs. Requires the vision extra."""
        from askspan.runtime.blip import BlipModel

        return self._cache.get(BlipModel, lambda: BlipModel(hub.VISION_MODEL, self.settings))

    def get_torch_reader(self, reader: Reader) -> TorchReader:
        """Return a frozen torch copy of `reader`, for gradients. Requires the torch extra."""
        from askspan.runtime.torch_reader import TorchReader

        def load_reader() -> TorchReader:
            torch_reader = TorchReader(reader.name, self.settings.device)
            if reader.is_adapted:
                torch_reader.merge_adapter()
            return torch_reader

        return self._cache.get((TorchReader, reader.name, reader.is_adapted), load_reader)
