"""The window gives back the last codes, however they are held."""

import sys

import numpy as np
import pytest

from predinf_stream.machine.limits import WINDOW
from predinf_stream.predict.window import Window


def filled(codes, in_bulk):
    """`in_bulk` is asked at each pause, with the number of codes so far."""
    stats = np.zeros(1, [("filled", "i8")])[0]
    window = Window(stats)
    for count, code in enumerate(codes.tolist(), 1):
        window.tail[stats["filled"]] = code
        stats["filled"] += 1
        window.make_room(in_bulk(count))
    return window


@pytest.mark.parametrize("length", [0, 63, 1500, 2 * WINDOW + 77])
@pytest.mark.parametrize(
    "in_bulk", [lambda _: False, lambda _: True, lambda count: 9_000 < count < 20_000]
)
def test_the_recent_codes_are_the_last_ones(length, in_bulk):
    codes = np.random.default_rng(0).integers(0, 300, length).astype(np.uint16)
    window = filled(codes, in_bulk)
    for count in (0, 1, 64, 65, 1000, 5000, WINDOW, 2 * WINDOW):
        recent = window.recent(count)
        np.testing.assert_array_equal(recent, codes[max(length - min(count, WINDOW), 0) :])
        assert recent.flags.writeable


def test_codes_that_come_singly_take_little_memory():
    window = filled(np.random.default_rng(0).integers(0, 2, 3 * WINDOW), lambda _: False)
    held = window.tail.nbytes + sum(sys.getsizeof(block) for _, block in window._blocks)
    assert held < 2 * WINDOW / 3
