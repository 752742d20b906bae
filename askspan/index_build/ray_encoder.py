"""Embed passages on a Ray cluster. The nodes need askspan and the encoder, but no access to the index."""

import logging
import os
import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from askspan.errors import AskspanError, InputError, ModelError, UnavailableError, require_extra
from askspan.index_build.indexer import EMBED_BATCH_SIZE, PACKED_BATCH_SIZE
from askspan.retriever.encoder import Encoder
from askspan.runtime import hub
from askspan.runtime.session import get_cuda_error
from askspan.types import Device, Passage, Precision, Settings

type Vectors = NDArray[np.float32]

TASK_RESOURCES = {"cpu": ("CPU", 1.0), "cuda": ("GPU", 0.25)}
"""What one task reserves. Four processes share a GPU, because one cannot tokenize fast enough for it."""
QUEUED_BATCHES_PER_SLOT = 3
MAX_RETRIES = 10
"""How often Ray reruns a task whose process or node has died."""
MIN_PROBE_COSINE = 0.99
_PROBE = Passage(document_id="", title="Pottery", text="Oda Brenn lit the first kiln in 1887.", start=0)


@contextmanager
def connect_cluster(address: str) -> Iterator[None]:
    """Connect to the running Ray cluster at `address`: HOST:PORT, ray://HOST:PORT or auto."""
    require_extra("ray", "ray", "--ray")
    if address in ("", "local"):  # Ray would start a cluster of its own.
        raise InputError(f"--ray must be the HOST:PORT of a running Ray cluster, or auto; got {address!r}.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    with redirect_stdout(sys.stderr):  # Ray prints its warnings, such as that of a dead node, until it has shut down.
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ImportError, ray.exceptions.RayError) as error:
            raise UnavailableError(f"Cannot connect to the Ray cluster at {address}: {error}") from None
        try:
            yield
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), AskspanError):
                raise ModelError(f"On a Ray node: {cause}") from None
            hint = "Each node needs this version of askspan. Run the same command again to resume."
            raise UnavailableError(f"The Ray cluster at {address} failed: {cause or error}\n{hint}") from None
        finally:
            ray.shutdown()


class RayEncoder:
    """An encoder whose batches run as tasks on the connected cluster. `auto` selects its GPUs if CUDA works there."""

    def __init__(self, name: str, device: Device = "auto", precision: Precision | None = None) -> None:
        import ray

        name = hub.get_canonical_name(name)  # A worker has another working directory.
        if device == "auto":
            has_cuda = _count_slots("cuda") and not ray.get(_create_task(_get_cuda_error, "cuda").remote())
            device = "cuda" if has_cuda else "cpu"
        if not _count_slots(device):
            raise InputError(f"The device is {device}, but the Ray cluster has no {TASK_RESOURCES[device][0]}.")
        self._settings = Settings(device=device, precision=precision)
        self._task = _create_task(_embed_passages, device)
        self.batch_size = PACKED_BATCH_SIZE if device == "cuda" else EMBED_BATCH_SIZE
        description = ray.get(_create_task(_describe_encoder, device).remote(name, self._settings))
        self.name: str = description[0]
        self.pooling: str | None = description[1]
        self._probe_vector: Vectors = description[2]
        self.dimension = len(self._probe_vector)

    def embed_passages(self, passages: Sequence[Passage]) -> Vectors:
        (vectors,) = self.embed_batches([passages])
        return vectors

    def embed_batches(self, batches: Iterable[Sequence[Passage]]) -> Generator[Vectors]:
        """Yield the vectors of each batch in order. The number in flight follows the size of the cluster."""
        import ray

        in_flight: deque[Any] = deque()
        max_in_flight = 0
        for index, batch in enumerate(batches):
            if index % max(1, max_in_flight) == 0:
                max_in_flight = QUEUED_BATCHES_PER_SLOT * _count_slots(self._settings.device)
            in_flight.append(self._task.remote(self.name, self._settings, self._probe_vector, batch))
            while len(in_flight) > max_in_flight:
                yield ray.get(in_flight.popleft())
        while in_flight:
            yield ray.get(in_flight.popleft())


def _count_slots(device: str) -> int:
    """Return how many tasks the cluster can run at once on `device`."""
    import ray

    resource, amount = TASK_RESOURCES[device]
    return int(ray.cluster_resources().get(resource, 0) / amount)


def _create_task(function: Any, device: str) -> Any:
    """Wrap `function` as a Ray task. `max_calls=0` keeps a GPU worker alive, and with it the loaded encoder."""
    import ray

    resource, amount = TASK_RESOURCES[device]
    resources = {"num_cpus": 0, f"num_{resource.lower()}s": amount}
    return ray.remote(**resources, max_calls=0, max_retries=MAX_RETRIES)(function)


def _get_cuda_error() -> str | None:
    return get_cuda_error()


@cache
def _load_encoder(name: str, settings: Settings) -> tuple[Encoder, Vectors]:
    """Load the encoder in a Ray worker, and embed `_PROBE`."""
    os.environ["ASKSPAN_THREADS"] = "1"
    encoder = Encoder(name, settings)
    return encoder, encoder.embed_passages([_PROBE])[0]


def _describe_encoder(name: str, settings: Settings) -> tuple[str, str | None, Vectors]:
    encoder, probe_vector = _load_encoder(name, settings)
    return encoder.name, encoder.pooling, probe_vector


def _embed_passages(name: str, settings: Settings, expected_probe: Vectors, passages: Sequence[Passage]) -> Vectors:
    """Embed `passages`, unless this node has different weights under the same `name`."""
    encoder, probe_vector = _load_encoder(name, settings)
    if probe_vector.shape != expected_probe.shape or probe_vector @ expected_probe < MIN_PROBE_COSINE:
        raise ModelError(f"The encoder {name} differs between nodes. Give every node the same files.")
    return encoder.embed_passages(passages)
