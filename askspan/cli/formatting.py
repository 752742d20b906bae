"""Human-readable output of answers, classification results and search hits."""

import re
from collections.abc import Iterable
from itertools import count

from rich.text import Text

from askspan.cli.console import print_indented, stdout
from askspan.cli.output import sanitize_text
from askspan.skills.outputs import Choice, ClassificationResult, Evidence
from askspan.types import Answer, Candidate, ComparedValue, ConflictingAnswer, Hit, Passage

type Source = Candidate | ComparedValue | Evidence | Passage

MIN_DISPLAYED_CONFIDENCE = 0.01
MIN_GUESS_CONFIDENCE = 0.25
"""An abstention names its best candidate only from this confidence. Below it, only the passage is shown."""


def print_answer(answer: Answer) -> None:
    """Print the answer or the abstention reason, then the evidence and the other candidates."""
    if answer.corrected_question:
        stdout.print(Text(f"Searched for: {_format_line(answer.corrected_question)}"), style="dim")
    if answer.answer is not None:
        _print_prediction(_format_answer(answer), answer.confidence, answer.calibrated)
    else:
        _print_abstention("No answer", answer.reason or "")
    if answer.conflicts:
        sides = ((side.candidate.text, _format_conflict_source(side)) for side in answer.conflicts)
        _print_rows("The documents disagree:", sides)
    if answer.compared:
        _print_rows("Compared:", ((f"{value.name}: {value.text}", format_source(value)) for value in answer.compared))
    if answer.candidates:
        _print_candidates(answer)
    if not (answer.calibrated or answer.compared or any(candidate.hops for candidate in answer.candidates)):
        stdout.print(
            "Confidence has not been fitted for this model or language: see `askspan eval --calibrate`.", style="dim"
        )


def print_classification(result: ClassificationResult, abstention_label: str) -> None:
    """Print the predicted option or the abstention reason, then the evidence and each option's probability."""
    if abstained := result.reason is not None:
        _print_abstention(abstention_label, result.reason or "")
    if result.forced or not abstained:
        _print_prediction(sanitize_text(result.forced or ""), result.confidence, result.calibrated, forced=abstained)
    for index, evidence in enumerate(result.evidence):
        label = "Via: " if evidence.is_hop else "Disagrees: " if index else ""
        _print_evidence(Text.assemble((label, "dim"), sanitize_text(evidence.text)), evidence)
    if isinstance(result, Choice) and (paths := [path for path in result.paths if path.option == result.forced]):
        lines = ("; ".join(f"{edge.head} -{edge.relation}-> {edge.tail}" for edge in path.edges) for path in paths)
        _print_rows("Paths in the graph:", ((line, "") for line in lines))
    if result.scores:
        labels = (f"{sanitize_text(option)} ({probability:.2f})" for option, probability in result.scores.items())
        stdout.print(f"\nProbabilities: {', '.join(labels)}", style="dim")


def print_hits(hits: list[Hit]) -> None:
    if not hits:
        stdout.print("No passage matches.")
    for rank, hit in enumerate(hits, 1):
        heading = Text.assemble((f"{rank}. {format_source(hit)}", "cyan"), (f"  {hit.score:.3f}", "dim"))
        stdout.print(heading, soft_wrap=True)
        print_indented(Text(_format_line(hit.text)), 3)
        stdout.print()


def format_source(source: Source) -> str:
    name = f"{source.title} ({source.document_id})" if source.title else source.document_id
    section = " > ".join(heading for heading in source.section if heading != source.title)
    page = f"page {source.page}" if source.page else None
    return _format_line(", ".join(filter(None, [name, section, page, source.url])))


def _print_candidates(answer: Answer) -> None:
    best, *others = answer.candidates
    if answer.answer is None and best.confidence < MIN_GUESS_CONFIDENCE:
        if best.evidence and not (answer.conflicts or answer.compared):
            _print_evidence(Text.assemble(("Nearest passage: ", "dim"), sanitize_text(best.evidence)), best)
        return
    if answer.answer is None:
        _print_prediction(_format_line(best.text), best.confidence, answer.calibrated, forced=True)
    for hop in best.hops:
        start = hop.text.find(hop.bridge) if hop.bridge else -1
        span = (start, start + len(hop.bridge or "")) if start >= 0 else None
        _print_evidence(Text.assemble(("Via: ", "dim"), _highlight_span(hop.text, span)), hop)
    if best.evidence:
        span = best.start - best.evidence_start, best.end - best.evidence_start
        _print_evidence(_highlight_span(best.evidence, span), best)
    if box := best.box:
        stdout.print(f"  Box: left {box.left}, top {box.top}, right {box.right}, bottom {box.bottom}", style="cyan")
    others = [candidate for candidate in others if candidate.confidence >= MIN_DISPLAYED_CONFIDENCE]
    if others and answer.kind in ("span", "yes-no", "visual") and not (answer.conflicts or answer.compared):
        labels = (f"{_format_line(candidate.text)} ({candidate.confidence:.2f})" for candidate in others)
        stdout.print(f"\nAlso considered: {', '.join(labels)}", style="dim")


def _print_rows(title: str, rows: Iterable[tuple[str, str]]) -> None:
    """Print each (text, source) row on its own line."""
    stdout.print(f"\n{title}", style="bold")
    for text, source in rows:
        stdout.print(
            Text.assemble(f"  {_format_line(text)}", (f"  {_format_line(source)}".rstrip(), "cyan")), soft_wrap=True
        )


def _format_conflict_source(side: ConflictingAnswer) -> str:
    date = side.date and re.sub(r"(?<=^\d{4}-\d\d-\d\d)T.*", "", side.date)
    return ", ".join(filter(None, [side.file or format_source(side.candidate), date]))


def _print_prediction(text: str, confidence: float, calibrated: bool, *, forced: bool = False) -> None:
    label = f"The best guess, which --force would give: {text}" if forced else (text, "bold green")
    stdout.print(Text.assemble(label, f"  ({'confidence' if calibrated else 'uncalibrated score'} {confidence:.2f})"))


def _print_abstention(label: str, reason: str) -> None:
    stdout.print(Text.assemble((label, "bold yellow"), f": {sanitize_text(reason)}."))


def _print_evidence(text: Text, source: Source) -> None:
    stdout.print()
    print_indented(text)
    if source.document_id:
        stdout.print(f"  {format_source(source)}", style="cyan", soft_wrap=True)


def _highlight_span(text: str, span: tuple[int, int] | None) -> Text:
    """Style `span` in `text`. Add brackets if standard output is not a terminal, which drops styles."""
    text = sanitize_text(text)
    if span is None:
        return Text(text)
    start, end = span
    highlighted = text[start:end] if stdout.is_terminal else f"[{text[start:end]}]"
    return Text.assemble(text[:start], (highlighted, "bold black on yellow"), text[end:])


def _format_answer(answer: Answer) -> str:
    """Put each item or step on its own line."""
    if items := answer.candidates[0].items if answer.candidates else ():
        markers = (f"{number}." if answer.kind == "passage" else "-" for number in count(1))
        return "\n".join(f"{marker} {_format_line(item.text)}" for item, marker in zip(items, markers, strict=False))
    return _format_line(answer.answer or "")


def _format_line(text: str) -> str:
    return " ".join(sanitize_text(text).split())
