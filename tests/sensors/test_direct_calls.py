"""A direct call checks no types, so nothing may pass it an array of another."""

import gc
from collections import defaultdict

import numba
import numpy as np

from predinf_stream import Stream, processes
from predinf_stream.kernel import Direct
from tests.support import appliances


def exercise(values, times, given=None):
    stream = Stream()
    for part in np.array_split(np.arange(len(values) - 3), 4):
        stream.extend([values[i] for i in part], times[part], given=given and given[: len(part)])
        stream = Stream.from_bytes(stream.to_bytes())
        stream.update(values[part[-1] + 1], times[part[-1] + 1], merge_repeats=None)
        stream.update(None)
        _ = stream.predict(), stream.state, stream.silent_at


def test_each_direct_kernel_gets_arrays_of_one_type(monkeypatch):
    directs, seen = [each for each in gc.get_objects() if type(each) is Direct], defaultdict(set)
    for direct in directs:

        def call(*arguments, kernel=direct._kernel):
            seen[kernel].add(tuple(numba.typeof(a) for a in arguments if isinstance(a, np.ndarray)))
            return kernel(*arguments)

        monkeypatch.setattr(direct, "call", call)
    minutes, rng = 60.0 * np.arange(4000), np.random.default_rng(0)
    exercise(*appliances.report(appliances.fridge(30), 60))
    exercise(rng.normal(size=3000).cumsum().tolist(), minutes)
    exercise(rng.random(1000).cumsum().tolist(), minutes)
    exercise(processes.even().sample(3000), minutes, given=["a", "b"] * 400)
    exercise([f"id{i // 5}" for i in range(7000)], 60.0 * np.arange(7000))
    assert len(seen) == len(directs) > 0
    assert {kernel.__name__ for kernel, types in seen.items() if len(types) > 1} == set()


def test_a_first_call_with_whole_numbers_does_not_round_later_ones():
    @numba.njit
    def halve(value: float) -> float:
        return value / 2

    direct = Direct(halve)
    assert (direct.call(3), direct.call(0.5)) == (1.5, 0.25)
