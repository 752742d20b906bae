from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from rich.text import Text
from typer import Argument, Option

import askspan
from askspan.cli import options
from askspan.cli.console import stdout
from askspan.cli.output import print_json, sanitize_text

if TYPE_CHECKING:
    from askspan.explain.attribution import Weight
    from askspan.explain.explainer import Explanation

_METHODS = "occlusion; or with torch: gradient, integrated-gradients, smoothgrad, attention, scaled-attention."


@options.with_settings("reader")
def command(
    question: Annotated[str, Argument(description="The question.")],
    context: options.Context,
    method: Annotated[str, Option(metavar="NAME", description=_METHODS)] = "occlusion",
    top_k: Annotated[int, Option(metavar="N", ge=0, description="The number of top-weighted words to list.")] = 10,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Attribute the answer to the words of the question and the context."""
    from askspan.explain.explainer import Explainer

    text = options.read_context(context)
    with askspan.open(**settings) as engine:
        explanation = Explainer(engine).explain(question, text, method=method)
    print_json(explanation) if as_json else _print_explanation(explanation, top_k)


def _print_explanation(explanation: Explanation, top_k: int) -> None:
    words = [(word, "question") for word in explanation.question_words]
    words += [(word, "context") for word in explanation.context_words]
    words.sort(key=lambda pair: -abs(pair[0].weight))
    max_weight = abs(words[0][0].weight) or 1.0
    details = f"  (score {explanation.score:.2f}, by {explanation.method})\n"
    stdout.print(Text.assemble((sanitize_text(explanation.answer), "bold green"), details))
    stdout.print(_highlight_words(explanation.question, explanation.question_words, max_weight))
    stdout.print(_highlight_words(explanation.context, explanation.context_words, max_weight), end="\n\n")
    for word, source in words[:top_k]:
        bar = Text(f"{'█' * round(20 * abs(word.weight) / max_weight):<20}", "green" if word.weight > 0 else "red")
        label = Text.assemble(sanitize_text(word.text), (f"  ({source})", "dim"))
        stdout.print(Text.assemble(f"{word.weight:+9.3f}  ", bar, "  ", label))


def _highlight_words(text: str, words: Sequence[Weight], max_weight: float) -> Text:
    """Highlight positive weights in green and negative weights in red."""
    offset = words[0].start
    highlighted = Text(sanitize_text(text[offset : words[-1].end]))
    for word in words:
        if (ratio := abs(word.weight) / max_weight) >= 0.1:
            lightness = round(240 - 170 * ratio)
            color = f"rgb({lightness},240,{lightness})" if word.weight > 0 else f"rgb(250,{lightness},{lightness})"
            highlighted.stylize(f"black on {color}", word.start - offset, word.end - offset)
    return highlighted
