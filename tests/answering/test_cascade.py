"""The cascade's policy, with no model."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askspan.answering.cascade import Action, select_next_action
from askspan.answering.passage_scorer import PassageState
from askspan.modes import MODE_CONFIGS

UNREAD = PassageState(hit=None, passage=None, features={})
RERANKED = replace(UNREAD, relevance=1.0)
READ = UNREAD.with_spans(["span"])
BALANCED = MODE_CONFIGS["balanced"].cascade


@pytest.mark.parametrize(
    ("states", "logits", "expected"),
    [
        pytest.param([], [], None, id="no passages"),
        pytest.param([UNREAD] * 3, [0, 4, 0], Action("read", [1]), id="dominant passage skips reranking"),
        pytest.param([UNREAD] * 4, [0.8, 1, -9, 0.9], Action("rerank", [1, 3]), id="top two of a tie are reranked"),
        pytest.param(
            [RERANKED, UNREAD, RERANKED], [1, 0.9, 0.8], Action("rerank", [1]), id="a passage is reranked once"
        ),
        pytest.param([RERANKED] * 2, [0.9, 1], Action("read", [1]), id="reranked tie reads the best"),
        pytest.param([READ, RERANKED], [5, 0], None, id="confident span exits early"),
        pytest.param([READ, RERANKED], [0, 0], Action("read", [1]), id="uncertain span reads the next"),
        pytest.param([READ, RERANKED], [-9, -5], None, id="unanswerable question exits early"),
        pytest.param([UNREAD.with_spans([]), RERANKED], [-99, -5], Action("read", [1]), id="empty read is not counted"),
        pytest.param([READ] * 5 + [RERANKED], [-9] * 5 + [9], None, id="read budget is exhausted"),
    ],
)
def test_select_next_action(states, logits, expected):
    assert select_next_action(states, logits, BALANCED) == expected


def test_wide_action_takes_every_passage_above_its_threshold():
    assert select_next_action([UNREAD] * 4, [0.8, 1, -9, 0.9], BALANCED, is_wide=True) == Action("rerank", [1, 3, 0])
    assert select_next_action([RERANKED] * 3, [0.9, -9, 1], BALANCED, is_wide=True) == Action("read", [2, 0])


@given(st.sampled_from(list(MODE_CONFIGS)), st.lists(st.floats(-9, 9), min_size=1, max_size=10), st.data())
def test_cascade_terminates_within_budget_and_repeats_no_work(mode, logits, data):
    states, config, completed = [UNREAD] * len(logits), MODE_CONFIGS[mode].cascade, []
    is_wide = data.draw(st.booleans())
    while action := select_next_action(states, logits, config, is_wide=is_wide):
        for index in action.indices:
            assert (action.kind, index) not in completed
            completed.append((action.kind, index))
            states[index] = RERANKED if action.kind == "rerank" else READ
            logits[index] = data.draw(st.floats(-9, 9))
    assert 1 <= states.count(READ) <= config.max_passages_read
    assert mode != "fast" or all(kind == "read" for kind, _ in completed)
