"""From MQTT messages to readings. No I/O and no clock."""

from predinf_service.common.filters import matches

from .decoder import Decoder
from .limits import MAX_NAME_BYTES, MAX_PAYLOAD_BYTES
from .results import Decoded, Reading, Reason, Skip, Value
from .rules import Rules, StreamRule

__all__ = [
    "MAX_NAME_BYTES",
    "MAX_PAYLOAD_BYTES",
    "Decoded",
    "Decoder",
    "Reading",
    "Reason",
    "Rules",
    "Skip",
    "StreamRule",
    "Value",
    "matches",
]
