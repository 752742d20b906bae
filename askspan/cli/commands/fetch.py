from typing import Annotated, Any

from typer import Option

import askspan
from askspan.cli import options
from askspan.cli.output import print_text


@options.with_settings("reader", "reranker", "encoder", "skills_model", "graph")
def command(
    fetch_all: Annotated[bool, Option("--all", description="Also the model for yes/no, choices and claims.")] = False,
    vision: Annotated[bool, Option("--vision", description="Also the model for photographs (vision extra).")] = False,
    **settings: Any,
) -> None:
    """Download and build the models for offline use."""
    from askspan.runtime import graph_cache, hub

    engine = askspan.open(**settings)
    model_names = [engine.models.get_reader().name, engine.models.get_reranker().name]
    model_names.append(engine.models.get_encoder(engine.settings.encoder or hub.ENCODER).name)
    if fetch_all:
        model_names.append(engine.settings.skills_model or hub.SKILLS_MODEL)
        engine.warm_skills()
    if vision:
        engine.models.get_blip()
        model_names.append(hub.VISION_MODEL)
    print_text(f"Ready: {', '.join(dict.fromkeys(model_names))}")
    cache_root = graph_cache.get_cache_root()
    print_text(f"For an offline machine, copy {cache_root} there and set ASKSPAN_CACHE to it.")
    if not set(model_names) <= hub.REVISIONS.keys():
        print_text("A non-default model also needs its directory, or the Hugging Face cache (HF_HOME).")
