"""The later reader passes of verification, with the default reader."""

import pytest

from askspan.answering.executor import run_task
from askspan.reader.reader import Reader
from askspan.verification.sentence_ablation import SentenceSubset, read_subsets
from askspan.verification.state import VerificationState

QUESTION = "Who sold the mill in 1742?"
DISTRACTOR, GOLD_SENTENCE = "Anton Reeve sold the mill in 1851.", "Oda Brenn parted with it in 1742."
TEXT = f"The mill stands on the Lenn.\n\n{GOLD_SENTENCE} {DISTRACTOR} It now houses a museum."


@pytest.fixture
def reader(engine):
    return engine.models.get_reader()


@pytest.fixture
def texts_read(monkeypatch):
    """Record the texts passed to the readers, with single spaces."""
    texts, read = [], Reader.read

    def record_text(self, question, text, **options):
        texts.append(" ".join(text.split()))
        return read(self, question, text, **options)

    monkeypatch.setattr(Reader, "read", record_text)
    return texts


def test_subset_keeps_offsets_and_sentences_of_whole_text(reader):
    output = run_task(reader.read(QUESTION, TEXT))
    subset = SentenceSubset.from_window(output, 0).remove_overlapping([output.sentences[2]])
    spans = run_task(read_subsets(reader, output, [subset])).spans
    assert (TEXT[spans[0].start : spans[0].end], TEXT[slice(*spans[0].sentence)]) == ("Oda Brenn", GOLD_SENTENCE)
    assert not any(DISTRACTOR in TEXT[slice(*span.sentence)] for span in spans)


def test_filtered_sentence_is_not_read_in_later_pass(reader):
    output = run_task(reader.read(QUESTION, TEXT, sentence_indices=[0, 2]))
    assert SentenceSubset.from_window(output, 0).sentences == (output.sentences[0], output.sentences[2])


def test_ablation_removes_distractor_and_reads_competing_sentences_alone(reader, texts_read):
    state = VerificationState.from_output(run_task(reader.read(QUESTION, TEXT)))
    state = run_task(state.run_ablation(reader))
    assert f"The mill stands on the Lenn. {GOLD_SENTENCE} It now houses a museum." in texts_read
    assert GOLD_SENTENCE in texts_read
    assert "Oda Brenn" in [candidate.text for candidate in state.candidates]


def test_later_passes_are_bounded_for_long_text_without_full_stops(reader, texts_read):
    output = run_task(reader.read(QUESTION, "rain fell all day " * 400 + f"{DISTRACTOR} {GOLD_SENTENCE}"))
    run_task(VerificationState.from_output(output).run_ablation(reader))
    assert max(map(len, texts_read[1:])) < 2_000


@pytest.mark.parametrize("mode", ["fast", "balanced"])
def test_unambiguous_context_is_read_once(engine, texts_read, mode):
    assert (
        engine.read(QUESTION, TEXT.replace(DISTRACTOR, "").replace("parted with it", "sold the mill"), mode=mode).answer
        == "Oda Brenn"
    )
    assert len(texts_read) == 1
