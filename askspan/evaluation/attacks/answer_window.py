"""Black-box scoring of a target's answer under edits to the text around it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from askspan.evaluation.attacks.edits import Edit, splice_text
from askspan.evaluation.attacks.registry import Trial
from askspan.evaluation.targets import Target
from askspan.explain.attribution import CharSpan, compute_leave_one_out, split_words
from askspan.text.sentences import split_sentences
from askspan.text.squad_metrics import compute_f1

MAX_SIDE_WORDS = 30
"""Words in the window on each side of the answer. It bounds the number of calls to the target."""
_MAX_PROBABILITY = 1 - 1e-6


@dataclass(frozen=True, slots=True)
class AnswerWindow:
    """The target's top answer span, and the window `context[start:end]` around it."""

    target: Target
    question: str
    context: str
    answer: CharSpan
    start: int
    end: int

    @classmethod
    def from_trial(cls, trial: Trial) -> Self | None:
        """Select the answer's sentence, plus the previous one if it is short. The gold span is the fallback answer."""
        assert trial.target
        context, question = trial.context, trial.example.question
        answer = trial.clean_answer or trial.target.read(question, context)
        spans = [(candidate.start, candidate.end) for candidate in answer.candidates]
        spans += [(gold.start, gold.start + len(gold.text)) for gold in trial.example.answers if gold.start is not None]
        first, last = next((span for span in spans if 0 <= span[0] < span[1]), (0, 0))
        if first == last:
            return None
        sentences = split_sentences(context)
        starts = [0] + [start for start, _ in sentences if start <= first]
        end = next((end for _, end in sentences if end >= last), len(context))
        start = starts[-2:][0] if len(context[starts[-1] : end].split()) < MAX_SIDE_WORDS // 2 else starts[-1]
        before = split_words(context[start:first])[-MAX_SIDE_WORDS:]
        after = split_words(context[last:end])[:MAX_SIDE_WORDS]
        start, end = start + before[0][0] if before else first, last + after[-1][1] if after else last
        return cls(trial.target, question, context, (first, last), start, end)

    def score_answer(self, question: str, text: str) -> float:
        """Return the logit of the maximum, over the target's candidates, of confidence times F1 with the answer."""
        answers = [self.context[slice(*self.answer)]]
        candidates = self.target.read(question, text).candidates if question.strip() and text.strip() else ()
        probability = max((span.confidence * compute_f1(span.text, answers) for span in candidates), default=0.0)
        probability = min(max(probability, 1 - _MAX_PROBABILITY), _MAX_PROBABILITY)
        return math.log(probability / (1 - probability))

    def score_edits(self, edits: Iterable[Edit]) -> float:
        """Score the answer on the window after `edits`."""
        outside = [Edit(0, self.start, ""), Edit(self.end, len(self.context), "")]
        return self.score_answer(self.question, splice_text(self.context, sorted([*outside, *edits])))

    def rank_words(self, spans: Iterable[CharSpan]) -> dict[CharSpan, float]:
        """Return the leave-one-out score drop of each span in the window, in descending order."""
        spans = [(start, end) for start, end in spans if self.start <= start and end <= self.end]
        groups = [[self._delete_word(*span)] for span in spans]
        _, drops = compute_leave_one_out(lambda deletions: map(self.score_edits, deletions), groups)
        weights = zip(spans, drops, strict=True)
        return dict(sorted(weights, key=lambda pair: (-pair[1], abs(pair[0][0] - self.answer[0]))))

    def _delete_word(self, start: int, end: int) -> Edit:
        return Edit(start - 1 if start > self.start and self.context[start - 1] == " " else start, end, "")
