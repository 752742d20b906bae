"""Choose how to answer a question: as a comparison, over two hops, as yes or no, or with a span."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from askspan.answering.comparison.comparer import answer_comparison
from askspan.answering.multi_hop.tasks import answer_with_hops
from askspan.answering.request import RequestConfig
from askspan.answering.tasks import Trace, answer_from_context, answer_from_index
from askspan.errors import ModelError
from askspan.modes import MODE_CONFIGS
from askspan.registry import ModelRegistry
from askspan.rewriting.rewriter import QueryRewriter
from askspan.runtime.inference import InferenceTask
from askspan.skills import classifier
from askspan.skills.aggregation import build_yes_no_answer
from askspan.skills.experts import ExpertRegistry
from askspan.skills.outputs import ClassificationResult, YesNo
from askspan.skills.selector import Selector
from askspan.skills.task import Task
from askspan.store.protocol import Store
from askspan.types import Answer


@dataclass(frozen=True, slots=True)
class QuestionRouter:
    """Builds the inference task for one question. The engine runs such tasks in batches."""

    models: ModelRegistry
    experts: ExpertRegistry
    selector: Selector | None
    rewriter: QueryRewriter

    def ask(self, question: str, store: Store, info: Mapping[str, Any], request: RequestConfig) -> InferenceTask[Trace]:
        """Answer `question` from `store`, whose `info()` is `info`."""
        language, settings = info.get("language", "en"), self.models.settings
        if language != "en" and not (settings.reader and settings.reranker):
            raise ModelError(
                f"The index's language is {language}, and the default models are English. "
                "Name a --reader and a --reranker that support it."
            )
        corrected = self.rewriter.rewrite(store, question, request.filters, language)
        query, ask_single_hop = corrected or question, partial(self._ask_single_hop, store, info)
        if language != "en":
            trace = yield from ask_single_hop(query, request)
        else:
            trace = yield from answer_with_hops(self.models, store, query, request, ask_single_hop)
            is_confident = trace.answer.confidence >= MODE_CONFIGS[request.mode].ask_threshold
            if not is_confident and (abbreviated := self.rewriter.abbreviate(store, query, request.filters)):
                retry = yield from answer_with_hops(self.models, store, abbreviated, request, ask_single_hop)
                timings_ms = Counter(trace.answer.timings_ms) + Counter(retry.answer.timings_ms)
                if retry.answer.confidence > trace.answer.confidence:
                    trace, corrected = retry, abbreviated
                trace = replace(trace, answer=replace(trace.answer, timings_ms=dict(timings_ms)))
        return replace(trace, answer=replace(trace.answer, question=question, corrected_question=corrected))

    def read(self, question: str, context: str, request: RequestConfig) -> InferenceTask[Answer]:
        """Answer `question` from `context`."""
        read_directly = partial(self._read_directly, context=context, request=request)
        return answer_comparison(self.models, question, context, request, read_directly)

    def classify(self, task: Task, source: Store | str, request: RequestConfig) -> InferenceTask[ClassificationResult]:
        """Answer a yes/no, choice or claim `task` from `source`, an index or a context."""
        task.validate()
        if not isinstance(source, str) and (
            query := self.rewriter.apply_synonyms(source, task.question, request.filters)
        ):
            task = replace(task, question=query)
        return classifier.classify(self.experts, self.selector, task, source, request)

    def _ask_single_hop(
        self, store: Store, info: Mapping[str, Any], question: str, request: RequestConfig
    ) -> InferenceTask[Trace]:
        # The language matters: German "Was ist ...?" starts like an English yes/no question.
        if info.get("language", "en") == "en" and request.kind != "span" and classifier.is_yes_no_question(question):
            return Trace((yield from self._answer_yes_no(question, store, request)), [], [])
        trace = yield from answer_from_index(self.models, store, info, question, request)
        threshold = MODE_CONFIGS[request.mode].ask_threshold
        answer = classifier.select_span(self.experts, self.selector, trace.answer, None, request, threshold)
        return replace(trace, answer=answer)

    def _read_directly(self, question: str, context: str, request: RequestConfig) -> InferenceTask[Answer]:
        if request.kind != "span" and classifier.is_yes_no_question(question) and context.strip():
            return (yield from self._answer_yes_no(question, context, request))
        answer = yield from answer_from_context(self.models, question, context, request)
        threshold = MODE_CONFIGS[request.mode].read_threshold
        return classifier.select_span(self.experts, self.selector, answer, context, request, threshold)

    def _answer_yes_no(self, question: str, source: Store | str, request: RequestConfig) -> InferenceTask[Answer]:
        (task := Task("yes-no", question)).validate()
        result = yield from classifier.classify(self.experts, self.selector, task, source, request)
        store = None if isinstance(source, str) else source
        return build_yes_no_answer(question, cast(YesNo, result), request.top_k, store)
