from contextlib import ExitStack, closing
from functools import partial
from typing import Annotated

from typer import Option

from askspan.cli import options, progress
from askspan.cli.output import print_json, print_text
from askspan.types import Settings

RayAddress = Annotated[
    str | None, Option("--ray", metavar="ADDRESS", description="Embed on this Ray cluster: HOST:PORT, or auto.")
]


def command(
    index: options.Index,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
    precision: options.Precision = None,
    ray_address: RayAddress = None,
    as_json: options.Json = False,
) -> None:
    """Embed the passages that have no vector. With a different --encoder, replace all vectors."""
    from askspan.index_build import ray_encoder
    from askspan.index_build.indexer import EncoderLoader
    from askspan.index_build.ingest import embed_index
    from askspan.registry import ModelRegistry
    from askspan.store import open_store

    load_encoder: EncoderLoader = ModelRegistry(Settings(device=device, precision=precision)).get_encoder
    with closing(open_store(index)) as store, ExitStack() as stack:
        if ray_address is not None:
            stack.enter_context(ray_encoder.connect_cluster(ray_address))
            load_encoder = partial(ray_encoder.RayEncoder, device=device, precision=precision)
        with progress.show_progress("passages") as report_progress:
            encoder, embedded_count = embed_index(store, load_encoder, encoder, report_progress)
    if as_json:
        print_json({"embedded": embedded_count, "encoder": encoder})
    else:
        print_text(f"Passages embedded by {encoder}: {embedded_count:,}.")
