"""Learn a stream's ε-machine, predict it, and measure its predictive information."""

from predinf_stream.detect.incidents import AlarmEvent
from predinf_stream.fitting import FittedModel, compare, fit
from predinf_stream.forecast.prediction import Prediction
from predinf_stream.links.model import Link
from predinf_stream.links.search import links
from predinf_stream.machine.epsilon import Edge, EpsilonMachine
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.machine.transducer import Transducer
from predinf_stream.modes.forecast import Wait
from predinf_stream.modes.outlook import Mode
from predinf_stream.refit.job import Fit, RefitJob
from predinf_stream.stream.api import Stream
from predinf_stream.stream.steps import Step, Steps

__all__ = [
    "AlarmEvent",
    "Edge",
    "EpsilonMachine",
    "Fit",
    "FittedModel",
    "Link",
    "Mode",
    "Prediction",
    "RefitJob",
    "Snapshot",
    "Step",
    "Steps",
    "Stream",
    "Transducer",
    "Wait",
    "compare",
    "fit",
    "links",
]
