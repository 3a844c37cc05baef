"""From MQTT messages to readings. No I/O and no clock."""

from predinf_service.common.filters import matches

from .decoder import Decoder
from .limits import MAX_NAME_BYTES, MAX_PAYLOAD_BYTES
from .own import is_own_topic
from .reception import Outcome, Reception, Sample, receive
from .results import Decoded, Moved, Reading, Reason, Separated, Skip, Value
from .rules import Rules, StreamRule

__all__ = [
    "MAX_NAME_BYTES",
    "MAX_PAYLOAD_BYTES",
    "Decoded",
    "Decoder",
    "Moved",
    "Outcome",
    "Reading",
    "Reason",
    "Reception",
    "Rules",
    "Sample",
    "Separated",
    "Skip",
    "StreamRule",
    "Value",
    "is_own_topic",
    "matches",
    "receive",
]
