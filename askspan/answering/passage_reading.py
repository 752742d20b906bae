"""Read one passage, verify the reader's spans, and map their offsets back to the original text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np

from askspan.answering.answer_types import complete_date
from askspan.answering.sentence_selector import select_sentences
from askspan.answering.structure import filter_table_rows, remove_label
from askspan.modes import ReadConfig
from askspan.reader.output import TokenTags
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.inference import InferenceTask
from askspan.system.stopwatch import Stopwatch
from askspan.types import Candidate, Link
from askspan.verification.verifier import VerifiedSpan, Verifier


@dataclass(frozen=True, slots=True)
class PassageSpan:
    """A verified span and its passage."""

    passage: PreparedPassage
    verified: VerifiedSpan
    tags: Sequence[TokenTags] = ()

    @property
    def text(self) -> str:
        return self.passage.text[self.verified.span.start : self.verified.span.end]

    def get_tag_features(self) -> dict[str, float]:
        """Return the mean logits of the tagging heads over the span's tokens, if the reader has such heads."""
        span = self.verified.span
        for tags in self.tags:
            first, stop = np.searchsorted(tags.offsets[:, 1], (span.start, span.end), "right")
            if first < stop:
                evidence, item = (logits[first:stop].tolist() for logits in (tags.evidence_logits, tags.item_logits))
                return {"evidence tag": fmean(evidence) / 2, "item tag": fmean(item) / 2}
        return {}

    def to_candidate(self, confidence: float) -> Candidate:
        span, alignment = self.verified.span, self.verified.alignment
        alignment = alignment and replace(alignment, links=tuple(map(self._map_link, alignment.links)))
        return self.passage.build_candidate((span.start, span.end), span.sentence, confidence, alignment=alignment)

    def _map_link(self, link: Link) -> Link:
        if link.start is None or link.end is None:
            return link
        support, start, end = self.passage.get_original_span(link.start, link.end)
        return replace(link, support=support, start=start, end=end)


def read_and_verify(
    verifier: Verifier, question: str, passage: PreparedPassage, config: ReadConfig, stopwatch: Stopwatch
) -> InferenceTask[list[PassageSpan]]:
    """Return the passage's verified spans for a normalized `question`, best first."""
    with stopwatch.measure("read"):
        filter_ratio = config.sentence_filter_ratio
        indices = select_sentences(question, passage, filter_ratio) if filter_ratio else None
        output = yield from verifier.reader.read(
            question,
            passage.text,
            title=passage.title,
            sentences=passage.sentences,
            sentence_indices=filter_table_rows(question, passage, indices),
            pruning_ratio=config.sentence_pruning_ratio,
            use_pruned_layers=config.use_pruned_layers,
        )
    with stopwatch.measure("verify"):
        trim_span = partial(remove_label, question, passage)
        output = replace(output, spans=list(filter(None, map(trim_span, output.spans))))
        verified = yield from verifier.verify(output, config.escalation_threshold)
    # A later reader pass may have added a span.
    return [
        PassageSpan(passage, replace(row, span=complete_date(question, passage.text, span)), output.tags)
        for row in verified
        if (span := trim_span(row.span))
    ]
