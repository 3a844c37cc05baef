"""Which partition a topic belongs to, and which worker a partition belongs to.

Stored state depends on `Placement`, so its arithmetic can never change.
"""

import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import blake2b
from itertools import product

# A partition is saved in slots, so that an alarm waits for a few streams to be saved, not for all.
SLOTS = 64


@dataclass(frozen=True)
class Placement:
    partitions: int
    direct_prefix: str  # Such as "predinf/in/": that topic and the bare one feed the same stream.

    def locate(self, topic: str) -> tuple[int, int]:
        """The topic's partition, and its slot there."""
        checksum = zlib.crc32(topic.removeprefix(self.direct_prefix).encode())
        # A CRC is linear, so numbered topics share low bits. Multiplying mixes them upwards.
        mixed = (checksum * 0x9E3779B97F4A7C15 & 0xFFFFFFFFFFFFFFFF) >> 32
        rest, partition = divmod(mixed, self.partitions)
        return partition, rest % SLOTS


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


def _affinity(pair: tuple[int, str]) -> bytes:
    return blake2b(f"{pair[0]} {pair[1]}".encode(), digest_size=8).digest()
