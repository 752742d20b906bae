"""Route each question about an image to its text, to its visual content, or to both."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from askspan import limits
from askspan.answering.executor import run_tasks
from askspan.answering.request import RequestConfig, normalize_question
from askspan.errors import InputError
from askspan.registry import ModelRegistry
from askspan.runtime.inference import InferenceTask
from askspan.runtime.session import resolve_device_and_precision
from askspan.skills.question_type import is_yes_no
from askspan.skills.visual.image_input import ImageSource, load_image
from askspan.skills.visual.page import RecognizedText, recognize_text
from askspan.skills.visual.photograph import answer_from_photograph
from askspan.system.stopwatch import Stopwatch
from askspan.types import Answer, ImageKind

MIN_READABLE_WORDS = 2
"""The text in a photograph, such as a sign or a label, is read if it has this many words."""

type ContextReader = Callable[[str, str, RequestConfig], InferenceTask[Answer]]


def answer_from_image(
    models: ModelRegistry,
    read_context: ContextReader,
    questions: Sequence[str],
    source: ImageSource,
    request: RequestConfig,
    image_kind: ImageKind | None = None,
) -> list[Answer]:
    """Answer `questions` about one image, which is decoded, recognized and encoded once.

    Without `image_kind`, a page is only read, and a photograph with some text gets the more confident of both answers.
    """
    queries = [normalize_question(question) for question in questions]
    limits.check_choice("image_kind", image_kind or "photo", ImageKind)
    if request.filters:
        raise InputError("Filters select documents of an index. Pass either `filters` or `image`, not both.")
    stopwatch, text, image_states = Stopwatch(), None, None
    with stopwatch.measure("decode"):
        decoded = load_image(source)
    if not questions:
        return []
    if image_kind != "photo":
        with stopwatch.measure("ocr"):
            text = recognize_text(decoded.image, expect_text=image_kind == "page")
    if image_kind != "page" and not (text and text.is_page):
        with stopwatch.measure("encode"):
            image_states = models.get_blip().encode_image(decoded.image)
    image_timings_ms = stopwatch.get_timings_ms()

    def answer_question(question: str, query: str) -> InferenceTask[Answer]:
        answers = []
        if image_states is not None:
            answers.append((yield from answer_from_photograph(models, query, image_states, request)))
        if text and (not answers or (text.word_count >= MIN_READABLE_WORDS and not is_yes_no(query))):
            answers.append(_add_boxes((yield from read_context(question, text.text, request)), text, decoded.scale))
        timings_ms = dict(image_timings_ms)
        for stage, milliseconds in (item for answer in answers for item in answer.timings_ms.items()):
            timings_ms[stage] = round(timings_ms.get(stage, 0) + milliseconds, 3)
        return replace(max(answers, key=lambda answer: answer.confidence), question=question, timings_ms=timings_ms)

    device, _ = resolve_device_and_precision(models.settings)
    return run_tasks(map(answer_question, questions, queries, strict=True), device)


def _add_boxes(answer: Answer, text: RecognizedText, scale: float) -> Answer:
    candidates = (replace(item, box=text.compute_box(item.start, item.end, scale)) for item in answer.candidates)
    reason = answer.reason if text.text else "the image has no readable text"
    return replace(answer, candidates=tuple(candidates), reason=reason)
