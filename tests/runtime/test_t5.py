import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askspan.errors import ModelError
from askspan.runtime import hub
from askspan.runtime.t5 import T5Scorer, score_prefix_trie
from askspan.types import Settings

# Longer than relative_attention_max_distance, so that every bucket is used.
PROMPT = "Rain fell all day. " * 30 + "Oda Brenn lit the kiln. Who lit the kiln?"
ANSWERS = ["Oda Brenn", "Oda Voss", "Oda", "the rain " * 10 + "did", "the rain " * 10 + "did not"]


def compute_reference_scores(model, tokenize):
    import torch

    def compute_logits(prefixes, token_ids):
        with torch.inference_mode():
            encoder_outputs = model.encoder(torch.tensor([tokenize(PROMPT)]))
            rows = {}
            for answer in map(tokenize, ANSWERS):
                ids = torch.tensor([[0, *answer]])
                (logits,) = model(encoder_outputs=encoder_outputs, decoder_input_ids=ids).logits
                rows |= {answer[:end]: row[token_ids].numpy() for end, row in enumerate(logits)}
        return np.stack([rows[prefix] for prefix in prefixes])

    return score_prefix_trie(list(map(tokenize, ANSWERS)), compute_logits)


@pytest.mark.model
@pytest.mark.parametrize("feed_forward", ["relu", "gated-gelu"])
def test_fp32_graphs_match_transformers(feed_forward, tmp_path, temporary_cache):
    """Cover T5 1.0 and gated T5 1.1, with num_heads * d_kv != d_model and unequal encoder and decoder depths."""
    transformers = pytest.importorskip("transformers")
    transformers.set_seed(0)
    config = transformers.T5Config(
        d_model=40, d_kv=16, d_ff=48, num_heads=3, num_layers=2, num_decoder_layers=3,
        feed_forward_proj=feed_forward, tie_word_embeddings=feed_forward == "relu", decoder_start_token_id=0,
    )  # fmt: skip
    model = transformers.T5ForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path / "t5")
    shutil.copy(hub.resolve_model_path(hub.SKILLS_MODEL) / "tokenizer.json", tmp_path / "t5")
    scorer = T5Scorer(str(tmp_path / "t5"), Settings(precision="fp32"))
    assert scorer.score(PROMPT, ANSWERS) == pytest.approx(compute_reference_scores(model, scorer.tokenize), abs=1e-3)
    states, output, token_ids = scorer.encode(PROMPT), scorer.tokenize(ANSWERS[-1]), [1, 5, 900]
    expected = scorer.decode(states, [output[:length] for length in range(len(output) + 1)], token_ids)
    _, cache = scorer.decode_incrementally(states, (*output[:4], 7, 7), scorer.empty_cache)
    logits, _ = scorer.decode_incrementally(states, output, cache[:, :5])
    assert logits[:, token_ids] == pytest.approx(expected[5:], abs=1e-3)


@pytest.mark.model
def test_default_model_int8_scores_are_close_to_transformers():
    transformers = pytest.importorskip("transformers")
    model = transformers.T5ForConditionalGeneration.from_pretrained(hub.resolve_model_path(hub.SKILLS_MODEL))
    scorer = T5Scorer(hub.SKILLS_MODEL, Settings(precision="int8"))
    assert scorer.score(PROMPT, ANSWERS) == pytest.approx(
        compute_reference_scores(model, scorer.tokenize), rel=0.1, abs=0.1
    )


@pytest.mark.model
def test_non_t5_model_raises():
    with pytest.raises(ModelError, match="RobertaForQuestionAnswering, and must be a T5"):
        T5Scorer(hub.READER, Settings())


@given(st.sets(st.lists(st.integers(2, 4), max_size=4).map(lambda tokens: (*tokens, 1)), min_size=1, max_size=8))
def test_trie_probabilities_sum_to_one_and_ignore_answer_order(answers):
    def compute_logits(prefixes, token_ids):
        assert all(prefix[:-1] in prefixes for prefix in prefixes)
        return np.array([[math.sin(hash((prefix, token)) % 97) for token in token_ids] for prefix in prefixes])

    answers = sorted(answers)
    scores = score_prefix_trie(answers, compute_logits)
    assert sum(map(math.exp, scores)) == pytest.approx(1)
    assert score_prefix_trie(answers[::-1], compute_logits) == scores[::-1]
