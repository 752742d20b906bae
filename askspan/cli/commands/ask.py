import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

import askspan
from askspan.cli import options
from askspan.cli.output import check_index, print_error, print_json, print_notice
from askspan.errors import InputError
from askspan.types import ImageKind


@options.with_settings(*options.ASK_SETTINGS)
def command(
    question: Annotated[str | None, Argument(description="Omit it for an interactive prompt.")] = None,
    index: options.OptionalIndex = None,
    image: Annotated[
        Path | None, Option(metavar="FILE", description="A photograph or a picture of a page, instead of the index.")
    ] = None,
    image_kind: Annotated[ImageKind | None, Option(description="What the image is. Default: detected.")] = None,
    force: options.Force = False,
    mode: options.Mode = "balanced",
    filter_pairs: options.Filter = None,
    top_k: options.TopK = 3,
    threshold: options.Threshold = None,
    kind: options.Kind = None,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Answer a question from an index or an image."""
    from askspan.cli.formatting import print_answer

    if image is None and (index is None or image_kind):
        raise BadParameter("--image-kind requires --image." if image_kind else "Pass --index or --image.")
    if image and filter_pairs:
        raise BadParameter("--filter selects documents of an index, and cannot be combined with --image.")
    filters = options.parse_filters(filter_pairs)
    with askspan.open(None if image else index, **settings) as engine:
        if image:
            ask = partial(engine.ask_image, image=image, image_kind=image_kind)
        else:
            check_index(engine.info(), str(index))
            ask = partial(engine.ask, filters=filters)

        def answer_question(text: str) -> None:
            answer = ask(text, top_k=top_k, force=force, mode=mode, threshold=threshold, kind=kind)
            print_json(answer) if as_json else print_answer(answer)

        if question is not None:
            answer_question(question)
            return
        if not image:
            engine.warm(mode)
        _run_repl(answer_question)


def _run_repl(answer_question: Callable[[str], None]) -> None:
    """Answer each line of standard input until EOF."""
    if interactive := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (enables history and line editing in `input`)
        print_notice("Enter a question, or Ctrl-D to exit.")
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            with options.convert_decoding_errors():
                line = input("? " if interactive else "").strip()
            if line:
                try:
                    answer_question(line)
                except InputError as error:
                    if not interactive:
                        raise
                    print_error(error)
                if interactive:
                    print()
