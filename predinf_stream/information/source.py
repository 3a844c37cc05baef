"""What the measures read from a learner."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from predinf_stream.kernel import Codes
from predinf_stream.machine import EpsilonMachine


class Snapshot(Protocol):
    @property
    def symbols(self) -> Sequence[str]: ...
    @property
    def window(self) -> Codes: ...
    @property
    def machine(self) -> EpsilonMachine: ...
    @property
    def edge_counts(self) -> Mapping[tuple[str, str], float]: ...
    @property
    def curve_n(self) -> Any: ...
    @property
    def curve_bits(self) -> Any: ...
    @property
    def rates(self) -> Any: ...
