"""The reader, through `Engine.read`."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

import askspan
from askspan.errors import InputError, LimitError
from askspan.reader import span_decoding
from askspan.reader.windows import WINDOW_OVERLAP, split_into_windows
from askspan.runtime import hub
from askspan.runtime.checkpoint import Checkpoint

MODES = ["fast", "balanced", "accurate"]
IRREGULAR_CASES = [
    ("When did the cafe open?", "🦉🦉 Log\r\n\r\n   Cafe\u0301 opened in 1931.", "1931"),
    ("Who lit the kiln?", "The kiln was lit by  Oda Brenn", "Oda Brenn"),
    ("Who lit the kiln?", "The kiln was\r\nlit by\tOda\nBrenn, the potter.", "Oda\nBrenn"),
]


def check_offsets(answer, context):
    for candidate in answer.candidates:
        assert context[candidate.start : candidate.end] == candidate.text == candidate.text.strip() != ""
        assert context.startswith(candidate.evidence, candidate.evidence_start)
        assert candidate.evidence_start <= candidate.start
        assert candidate.end <= candidate.evidence_start + len(candidate.evidence)


@pytest.fixture(scope="module")
def wordpiece():
    return askspan.open(reader="distilbert/distilbert-base-cased-distilled-squad")


@pytest.fixture(scope="module")
def sentencepiece(tmp_path_factory):
    """A small slice of the default reader, with a SentencePiece-style tokenizer. Only its offsets are meaningful."""
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
    trainer = trainers.UnigramTrainer(special_tokens=["<s>", "<pad>", "</s>", "<unk>"], unk_token="<unk>")
    tokenizer.train_from_iterator([context for _, context, _ in IRREGULAR_CASES], trainer)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), trim_offsets=False)
    model_directory = tmp_path_factory.mktemp("sentencepiece")
    tokenizer.save(str(model_directory / "tokenizer.json"))
    source = Checkpoint(hub.READER)
    sizes = {"hidden_size": 24, "intermediate_size": 48, "vocab_size": tokenizer.get_vocab_size()}
    (model_directory / "config.json").write_text(json.dumps(source.config | sizes))
    slices = {source.config[name]: slice(size) for name, size in sizes.items()}
    weights = {
        name: tensor[tuple(slices.get(size, slice(None)) for size in tensor.shape)].copy()
        for name, tensor in load_file(source.directory / "model.safetensors").items()
    }
    save_file(weights, model_directory / "model.safetensors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASKSPAN_CACHE", str(tmp_path_factory.mktemp("cache")))
        engine = askspan.open(reader=str(model_directory))
        engine.warm()
    return engine


@pytest.mark.parametrize(("question", "context", "expected"), IRREGULAR_CASES)
def test_offsets_index_original_context(question, context, expected, engine, wordpiece, sentencepiece):
    for tested_engine in (engine, wordpiece, sentencepiece):
        answer = tested_engine.read(question, context, force=True, top_k=10)
        check_offsets(answer, context)
        assert answer.answer == expected or (tested_engine is sentencepiece and answer.answer)


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([*" \n.\u200b\ud83e🦉é\u0301\x00水", "Oda", "lit", "1931", "</s>", "Оda"]), max_size=20)
)
def test_offsets_hold_for_any_text(engine, pieces):
    context = "".join(pieces)
    check_offsets(engine.read("who rang \ud83e the bell", context, force=True, top_k=25), context)


@pytest.mark.parametrize("mode", MODES)
def test_answer_in_last_window_outranks_empty_windows(engine, mode):
    context = "Rain fell all day. " * 300 + "The gate code is 5182."
    assert engine.read("What is the gate code?", context, mode=mode).answer == "5182"


@pytest.mark.parametrize("before", [34, 38, 42, 46])
def test_answer_in_window_overlap_appears_once(engine, before):
    context = "Rain fell all day. " * before + "The gate code is 5182. " + "Rain fell all day. " * (80 - before)
    rankings = [
        [candidate.text for candidate in engine.read("What is the gate code?", context, top_k=k).candidates]
        for k in (1, 2, 9)
    ]
    assert sum("5182" in text for text in rankings[2]) == 1
    assert (rankings[0], rankings[1]) == (["5182"], rankings[2][:2])


@given(st.integers(0, 3000), st.integers(2 * WINDOW_OVERLAP, 400))
def test_windows_cover_every_token_and_overlap(token_count, max_tokens):
    windows = [range(token_count)[window] for window in split_into_windows(token_count, max_tokens)]
    assert {token for window in windows for token in window} == set(range(token_count))
    assert all(len(window) <= max_tokens for window in windows)
    assert all(windows[index - 1].stop - windows[index].start == WINDOW_OVERLAP for index in range(1, len(windows)))


@pytest.mark.parametrize("question", ["word " * 600, "a " * 400])
def test_long_question_error_names_limit(engine, question):
    with pytest.raises(LimitError, match=r"the limit is \d"):
        engine.read(question, "Oslo")


@pytest.mark.parametrize("question", ["", " \n", "\u200b"])
def test_blank_question_is_rejected(engine, question):
    with pytest.raises(InputError, match="blank"):
        engine.read(question, "Oslo")


@pytest.mark.parametrize(("context", "expected"), [("Oslo", ["Oslo"]), ("", []), (" \n", []), ("\u200b", [])])
def test_empty_and_single_word_contexts(engine, context, expected):
    answer = engine.read("What is the capital of Norway?", context, top_k=25, force=True)
    assert [candidate.text for candidate in answer.candidates] == expected
    assert expected or (answer.answer, answer.confidence) == (None, 0)


def test_abstaining_keeps_the_candidates_that_force_returns(engine):
    question, context = "Who painted the ceiling?", "The bell was cast in Aarau."
    abstained, forced = engine.read(question, context), engine.read(question, context, force=True)
    assert abstained.answer is None
    assert abstained.reason
    assert (forced.answer, forced.reason) == (abstained.candidates[0].text, None)


def test_span_expands_to_word_boundary_except_in_text_without_spaces():
    assert span_decoding.adjust_span_boundaries("by Oda Brenn.", 4, 10) == (3, 12)
    assert span_decoding.adjust_span_boundaries("thegatecodeisknowntothekeeperandtonobodyelseatall", 23, 29) == (23, 29)
    assert span_decoding.adjust_span_boundaries("門の暗証番号は5182です", 7, 11) == (7, 11)


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ("1931.", "1931"),
        ("Sillmouth. ", "Sillmouth"),
        ("Oda,", "Oda"),
        ("- iron tongs", "iron tongs"),
        ("- 5 degrees", "- 5 degrees"),
        ("Acme Corp.", "Acme Corp."),
        ("U.S.", "U.S."),
        ("Tomas Lind.", "Tomas Lind"),
        ("long.", "long"),
        ("NASA.", "NASA"),
        ("Lind Jr.", "Lind Jr."),
        ("clay, etc.", "clay, etc."),
    ],
)
def test_final_punctuation_is_trimmed_except_in_abbreviations(predicted, expected):
    assert predicted[slice(*span_decoding.adjust_span_boundaries(predicted, 0, len(predicted)))] == expected


def test_no_span_crosses_dropped_tokens():
    logits = np.array([[9, 0], [0, 1], [0, 9]], np.float32)
    assert span_decoding.find_best_ends(logits, np.array([0, 1, 2]))[0][0] == 2
    assert span_decoding.find_best_ends(logits, np.array([0, 1, 7]))[0][0] == 1


def test_sixteen_threads_give_the_serial_results(engine):
    def read(case):
        return engine.read(*case[:2]).candidates

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(read, IRREGULAR_CASES * 8)) == list(map(read, IRREGULAR_CASES)) * 8
