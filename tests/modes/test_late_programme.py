"""A programme's steps are found as soon when thousands of idle readings lie between its runs."""

import pytest

from predinf_stream import Stream
from tests.support import appliances


@pytest.mark.parametrize("seed", range(10))
def test_a_polled_washer_has_its_steps_as_modes_after_five_runs(seed):
    stays = appliances.programme(appliances.WASHER, 6, seed)[: -len(appliances.WASHER)]
    stream = Stream(auto_refit=False)
    stream.extend(*appliances.report(stays, 30, False, seed=seed))
    assert len(stream.modes) == len(appliances.WASHER) + 1
