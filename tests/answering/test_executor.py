import pytest
from hypothesis import given
from hypothesis import strategies as st

from askspan.answering.executor import BATCH_SIZES, run_task, run_tasks
from askspan.runtime.inference import InferenceRequest, gather_tasks


class MultiplyingRunner:
    def __init__(self, factor):
        self.factor, self.batch_sizes = factor, []

    def __call__(self, sequences):
        self.batch_sizes.append(len(sequences))
        return [value * self.factor for value in sequences]


def request_each(steps):
    outputs = []
    for runner, values in steps:
        outputs.append((yield InferenceRequest(runner, values)))
    return outputs


@given(
    st.lists(st.lists(st.tuples(st.sampled_from([2, 3]), st.lists(st.integers(), max_size=3)), max_size=4), max_size=50)
)
def test_each_task_receives_its_own_outputs(plans):
    runners = {factor: MultiplyingRunner(factor) for factor in (2, 3)}
    results = run_tasks(request_each([(runners[factor], values) for factor, values in plan]) for plan in plans)
    gathered = run_task(gather_tasks(request_each([(runners[f], values) for f, values in plan]) for plan in plans))
    assert results == gathered == [[[value * factor for value in values] for factor, values in plan] for plan in plans]


@pytest.mark.parametrize("device", BATCH_SIZES)
def test_requests_are_grouped_by_model_up_to_batch_size(device):
    runners, batch_size = [MultiplyingRunner(2), MultiplyingRunner(3)], BATCH_SIZES[device]
    run_tasks((request_each([(runners[index % 2], [index])]) for index in range(4 * batch_size)), device)
    assert [runner.batch_sizes for runner in runners] == [[batch_size // 2] * 4] * 2


def test_gathered_tasks_share_requests():
    runner = MultiplyingRunner(2)
    run_task(gather_tasks(request_each([(runner, [index])] * index) for index in range(4)))
    assert runner.batch_sizes == [3, 2, 1]


def test_exception_propagates_and_closes_other_tasks():
    closed = []

    def run_until_closed(index):
        try:
            yield InferenceRequest(MultiplyingRunner(1), [index])
            if index == 0:
                raise ValueError("first task")
            yield InferenceRequest(MultiplyingRunner(1), [index])
        finally:
            closed.append(index)

    tasks = [run_until_closed(index) for index in range(4)]
    with pytest.raises(ValueError, match="first task"):
        run_tasks(tasks)
    assert sorted(closed) == [0, 1, 2, 3]
