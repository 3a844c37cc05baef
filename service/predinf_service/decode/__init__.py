"""From MQTT messages to readings. No I/O and no clock."""

from .decoder import Decoder
from .results import Decoded, Reading, Reason, Skip, Value
from .rules import Rules, StreamRule

__all__ = ["Decoded", "Decoder", "Reading", "Reason", "Rules", "Skip", "StreamRule", "Value"]
