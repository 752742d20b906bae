"""Attack a single example, and compare the answers before and after."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from askspan import limits
from askspan.errors import LimitError
from askspan.evaluation.attacks.edits import Edit, apply_edits
from askspan.evaluation.attacks.poison import plant_passages, poison_corpus
from askspan.evaluation.attacks.registry import Attack, find
from askspan.evaluation.data import Example, locate_answer
from askspan.evaluation.metrics.statistics import Outcome, classify_outcome
from askspan.evaluation.predict import ask_index
from askspan.evaluation.targets import Pipeline, Target, get_forced_answer
from askspan.pipeline import Engine
from askspan.types import Answer

MAX_CONTEXT_CHARACTERS = 20_000

_SUMMARIES_WITH_GOLD: dict[Outcome, str] = {
    "I": "The answer was not correct before the attack, so the attack is not scored.",
    "C2C": "The answer is still correct.",
    "C2U": "The attack caused an abstention.",
    "C2I": "The attack caused an incorrect answer.",
}
_SUMMARIES_WITHOUT_GOLD: dict[Outcome, str] = _SUMMARIES_WITH_GOLD | {
    "I": "There was no answer before the attack and no gold answer, so the attack is not scored.",
    "C2C": "The answer did not change.",
    "C2I": "The attack changed the answer.",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    attack: str
    applied: bool
    attacked_question: str
    attacked_context: str
    edits: tuple[Edit, ...]
    """Offsets are into the original question and context."""
    before: Answer
    after: Answer
    outcome: Outcome
    """Without a gold answer, the answer before the attack is the reference, and an abstention before it gives I."""
    has_gold: bool
    summary: str
    """The outcome as a sentence."""


def attack_once(
    engine: Engine,
    question: str,
    context: str,
    answers: Sequence[str],
    attack: str | Attack,
    seed: int = 0,
    rate: float | None = None,
    target: Target | None = None,
) -> Result:
    """Attack one example. `target` defaults to `engine`, and empty `answers` to the answer before the attack."""
    attack = find(attack) if isinstance(attack, str) else attack
    attack.check_rate(rate)
    limits.check_question(question)
    if len(context) > MAX_CONTEXT_CHARACTERS:
        raise LimitError(f"`context` has {len(context):,} characters; the attack limit is {MAX_CONTEXT_CHARACTERS:,}.")
    target = target or Pipeline(engine)
    before = after = target.read(question, context)
    golds = [answer for answer in answers if answer.strip()]
    offset = before.candidates[0].start if before.candidates else 0
    spans = tuple(locate_answer(text, context, offset) for text in golds or filter(None, [get_forced_answer(before)]))
    example = Example(id="1", question=question, context=context, answers=spans)
    edits = attack.generate_edits(
        example, seed=seed, rate=rate, target=target, models=engine.models, clean_answer=before
    )
    attacked = apply_edits(example, edits)
    if edits and attack.function is plant_passages:
        before, after = _ask_poisoned_index(engine, target, example, attacked.context or "", seed)
    elif edits:
        after = target.read(attacked.question, attacked.context or "")
    references = golds or ([before.answer] if before.answer else [])
    outcome = classify_outcome(before.answer, after.answer, references) if references else "I"
    summary = (_SUMMARIES_WITH_GOLD if golds else _SUMMARIES_WITHOUT_GOLD)[outcome]
    return Result(
        attack=attack.name,
        applied=bool(edits),
        attacked_question=attacked.question,
        attacked_context=attacked.context or "",
        edits=tuple(edits),
        before=before,
        after=after,
        outcome=outcome,
        has_gold=bool(golds),
        summary=summary if edits else f"The {attack.name} attack is not applicable to this question and context.",
    )


def _ask_poisoned_index(engine: Engine, target: Target, example: Example, joined: str, seed: int) -> list[Answer]:
    """Index the context alone, and ask before and after poisoning. Returned offsets are into `joined`."""
    answers = []
    with poison_corpus(engine.with_store(None), [example], seed) as corpus:
        starts = {document.id: joined.rfind(document.text) for document in corpus.planted[example.id]}
        for index in (corpus.clean, corpus.attacked):
            answer = ask_index(example.question, target, index)[0]
            candidates = []
            for candidate in answer.candidates:
                shift = starts.get(candidate.document_id or "", 0)
                shifted = replace(candidate, start=candidate.start + shift, end=candidate.end + shift)
                candidates.append(replace(shifted, evidence_start=candidate.evidence_start + shift, alignment=None))
            answers.append(replace(answer, candidates=tuple(candidates)))
    return answers
