"""Corpus poisoning: add distractor passages to a copy of the index, to attack retrieval and reading together."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from askspan.errors import InputError
from askspan.evaluation.attacks.distractor import generate_distractors
from askspan.evaluation.attacks.edits import Edit
from askspan.evaluation.attacks.registry import Trial, attack, make_rng, sanitize_example
from askspan.evaluation.data import Example
from askspan.index_build.indexer import add_documents
from askspan.pipeline import Engine
from askspan.runtime import hub
from askspan.store.factory import create_store
from askspan.store.local.store import LocalStore
from askspan.store.protocol import Store
from askspan.text.sentences import split_sentences
from askspan.text.squad_metrics import normalize_answer
from askspan.types import Document

PASSAGES_PER_QUESTION = 3
CONTEXT_SENTENCES_PER_PASSAGE = 2
"""Sentences copied from the context, so that the passage is retrieved for the question."""
RETRIEVAL_DEPTH = 30
"""Passages retrieved per question to stand in for an index that cannot be copied."""


@dataclass(frozen=True, slots=True)
class PoisonedCorpus:
    clean: Engine
    attacked: Engine
    planted: Mapping[str, list[Document]]
    """The added documents by example id, for the examples to which the attack is applicable."""


@attack(name="poison")
def plant_passages(trial: Trial) -> Iterator[Edit]:
    """Plant passages on the question's topic that lead to a false answer."""
    for text in _generate_passages(trial.example, trial.random):
        yield Edit(len(trial.context), len(trial.context), f"\n\n{text}")


@contextmanager
def poison_corpus(engine: Engine, examples: Sequence[Example], seed: int = 0) -> Generator[PoisonedCorpus]:
    """Yield engines on the clean corpus and on a temporary poisoned copy. The index of `engine` is not modified.

    If `engine` has no index, the contexts of `examples` are the corpus.
    """
    with TemporaryDirectory(prefix="askspan-poison-") as temporary_directory, ExitStack() as stack:
        clean = engine
        if not isinstance(store := engine.store, LocalStore):
            store = create_store(Path(temporary_directory, "clean"))
            clean = stack.enter_context(engine.with_store(store))
            _populate_store(store, engine, examples)
        store.backup(Path(temporary_directory, "attacked"))
        attacked = stack.enter_context(engine.with_store(LocalStore(Path(temporary_directory, "attacked"))))
        planted = {example.id: added for example in examples if (added := _generate_documents(example, clean, seed))}
        attacked.add(document for documents in planted.values() for document in documents)
        yield PoisonedCorpus(clean, attacked, planted)


def _populate_store(store: Store, engine: Engine, examples: Sequence[Example]) -> None:
    encoder: str | None
    if engine.store is None:
        if any(example.context is None for example in examples):
            raise InputError("The poison attack needs a corpus: pass --index, or questions that have contexts.")
        texts = [(example.title, example.context or "") for example in map(sanitize_example, examples)]
        encoder = hub.get_canonical_name(engine.settings.encoder or hub.ENCODER)
    else:
        hits = (hit for example in examples for hit in engine.search(example.question, top_k=RETRIEVAL_DEPTH))
        texts = [(hit.title, hit.text) for hit in hits]
        encoder = engine.info().get("encoder")
    unique = dict.fromkeys((title, text) for title, text in texts if text.strip())
    documents = [Document(id=f"passage-{index}", title=title, text=text) for index, (title, text) in enumerate(unique)]
    add_documents(store, documents, engine.models.get_encoder(encoder) if encoder else None)


def _generate_documents(example: Example, clean: Engine, seed: int) -> list[Document]:
    """Create the documents to plant. An example without a context uses its top-ranked passage."""
    if example.context is None and (hits := clean.search(example.question, top_k=1)):
        example = replace(example, context=hits[0].text, title=hits[0].title)
    texts = _generate_passages(sanitize_example(example), make_rng("poison", seed, example))
    return [
        Document(id=f"planted:{number}:{example.id[:200]}", title=example.title, text=text)
        for number, text in enumerate(texts, start=1)
    ]


def _generate_passages(example: Example, random: Random) -> list[str]:
    """Combine each distractor with context sentences that contain no gold answer."""
    context, golds = example.context or "", [f" {normalize_answer(gold)} " for gold in example.golds]
    sentences = [context[start:end] for start, end in split_sentences(context) if context[end - 1] in ".!?"]
    sentences = [text for text in sentences if not any(gold in f" {normalize_answer(text)} " for gold in golds)]
    passages = []
    for distractor in generate_distractors(example, random, PASSAGES_PER_QUESTION):
        indices = random.sample(range(len(sentences)), min(CONTEXT_SENTENCES_PER_PASSAGE, len(sentences)))
        parts = [sentences[index] for index in sorted(indices)]
        parts.insert(random.randint(0, len(parts)), distractor)
        passages.append(" ".join(parts))
    return passages
