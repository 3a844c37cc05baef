"""Reads the learner that release 0.1.0 stored."""

import struct
from typing import Any

import msgspec
import numpy as np

from predinf_stream.learn.learner import CHECKPOINT, SavedLearner
from predinf_stream.state.arrays import unpack
from predinf_stream.state.records import pack_fields

# Format 1 stored packed records of these layouts.
_BELIEF = np.dtype(
    {
        "names": ["entries", "doubt", "radix", "span", "future", "recent_rows"],
        "formats": ["i8", "f8", "u4", "u4", "u4", "u8"],
    }
)
_CUSUM = np.dtype(
    {
        "names": ["odds", "run", "context", "seen", "recent"],
        "formats": ["2f8", "2i8", "u4", "32u1", "(32,16)u2"],
    }
)
_NODE = np.dtype(
    {
        "names": ["key", "seen", "count", "total", "kinds", "trust"],
        "formats": ["u4", "f4", "f4", "f4", "f4", "f4"],
    }
)


def _renamed(fields: dict[str, Any], **new_names: str) -> dict[str, Any]:
    return {new_names.get(name, name): value for name, value in fields.items()}


def from_format_1(learner: dict[str, Any]) -> SavedLearner:
    """Takes what was stored under "learner". Raises ValueError if that is damaged."""
    try:
        old = learner["predictor"]
        nodes = unpack(old["tree"]["nodes"], _NODE)
        predictor = old | {
            "stats": _renamed(old["tally"], leaky="underfit"),
            "belief": pack_fields(unpack(old["belief"], _BELIEF, 1)),
            "cusum": pack_fields(unpack(old["challenger"], _CUSUM, 1)),
            "tree": old["tree"] | {"size": len(nodes), "nodes": pack_fields(nodes)},
        }
        schedule = _renamed(learner["schedule"], outlasted="fruitless", leaks="underfits")
        upgraded = _renamed(learner, next_ageing="next_decay")
        curve = b"".join(CHECKPOINT.pack(*point) for point in learner["regime"]["curve"])
        regime = learner["regime"] | {"curve": curve}
        upgraded |= {"predictor": predictor, "schedule": schedule, "regime": regime}
        return msgspec.convert(upgraded, SavedLearner)
    except (KeyError, TypeError, AttributeError, struct.error, msgspec.ValidationError) as error:
        raise ValueError(f"the stored learner is damaged: {error}") from error
