"""Which partition a topic belongs to, and which worker a partition belongs to.

Stored state depends on `Placement`, so its arithmetic can never change.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import blake2b
from itertools import product

from predinf_service.decode.topics import data_topic

from .settings import GUESS_LEVELS

# A partition is saved in slots, so that an alarm waits for a few streams to be saved, not for all.
SLOTS = 64
_DIGITS_OF_AN_ID = 3  # `co2` and `pm25` are measurements, and `meter104` is a device.


@dataclass(frozen=True)
class Placement:
    partitions: int
    direct_prefix: str  # Such as "predinf/in/": that topic and the bare one feed the same stream.
    device_levels: int = GUESS_LEVELS

    def locate(self, topic: str) -> tuple[int, int]:
        """The topic's partition, and its slot there. A device's topics share both."""
        digest = _hash(self._device(data_topic(topic).removeprefix(self.direct_prefix)))
        rest, partition = divmod(digest, self.partitions)
        return partition, rest % SLOTS

    def _device(self, topic: str) -> str:
        if self.device_levels != GUESS_LEVELS:
            return "/".join(topic.split("/")[: self.device_levels])
        # Large fleets number their devices, so this never puts one in a single partition.
        parent, _, last = topic.rpartition("/")
        digits = sum(map(last.count, "0123456789"))
        return topic if not parent or digits >= min(len(last), _DIGITS_OF_AN_ID) else parent


def assign(partitions: int, workers: Collection[str]) -> dict[int, str]:
    """Share the partitions evenly, moving few of them when a worker joins or leaves.

    This is rendezvous hashing with bounded loads. Every worker computes the same answer.
    """
    if not workers:
        return {}
    share, spare = divmod(partitions, len(workers))
    owners: dict[int, str] = {}
    load: Counter[str] = Counter()
    for partition, worker in sorted(product(range(partitions), workers), key=_affinity):
        if partition in owners or load[worker] >= share + (spare > 0):
            continue
        if load[worker] == share:
            spare -= 1
        owners[partition] = worker
        load[worker] += 1
    return owners


def _affinity(pair: tuple[int, str]) -> int:
    return _hash(f"{pair[0]} {pair[1]}")


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")
