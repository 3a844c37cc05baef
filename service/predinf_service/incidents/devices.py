"""Which device a stream belongs to, going by its name and its topic."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator

from .records import Place

_WORD = re.compile(r"[^\W_]+")
_QUANTITIES = frozenset(
    _WORD.findall(
        "action active apparent battery brightness co2 consumption contact current distance energy "
        "flow frequency humidity illuminance level linkquality load lux mode moisture motion "
        "occupancy pm10 pm25 position power pressure rain rate reactive rpm rssi setpoint signal "
        "speed state status target temp temperature today torque total value vibration voc voltage "
        "volume weight"
    )
)
_TASMOTA = re.compile(r"(tele|stat)/[^/]+(?=/)")


def parent(name: str) -> str:
    return name.rpartition("/")[0]


def root(name: str) -> str:
    """The first level. Names of one level, such as a table's columns, share the root ""."""
    return name.partition("/")[0] if "/" in name else ""


def prefixes(name: str) -> Iterator[str]:
    """The name, and each run of its leading levels."""
    while name:
        yield name
        name = parent(name)


def words(name: str) -> list[str]:
    return _WORD.findall(name.casefold())


def split_device(name: str, topic: str) -> tuple[str, str]:
    """A stream's device, and its field there. The field is "" if the stream is a whole device.

    >>> split_device("zigbee2mqtt/plug/child_lock", "zigbee2mqtt/plug")
    ('zigbee2mqtt/plug', 'child_lock')
    >>> split_device("fridge/power", "fridge/power"), split_device("home/door", "home/door")
    (('fridge', 'power'), ('home/door', ''))
    """
    if tasmota := _TASMOTA.match(name):
        return tasmota[0], name[tasmota.end() + 1 :]
    above, _, last = name.rpartition("/")
    is_field = last and not f"/{topic}".endswith(f"/{last}")
    is_quantity = words(last) and _QUANTITIES.issuperset(words(last))
    return (above, last) if above and (is_field or is_quantity) else (name, "")


class Devices:
    """The streams of each device."""

    def __init__(self) -> None:
        self._fields: dict[str, set[str]] = {}
        self._streams: dict[str, tuple[str, str]] = {}
        self._peers: Counter[tuple[str, str]] = Counter()
        self._neighbours: Counter[str] = Counter()

    def add(self, name: str, topic: str) -> None:
        self.remove(name)
        device, field = self._streams[name] = split_device(name, topic)
        self._fields.setdefault(device, set()).add(field)
        self._peers[parent(device), _quantity(device, field)] += 1
        self._neighbours[root(name)] += 1

    def remove(self, name: str) -> None:
        if name not in self._streams:
            return
        device, field = self._streams.pop(name)
        self._fields[device].discard(field)
        if not self._fields[device]:
            del self._fields[device]
        peers = parent(device), _quantity(device, field)
        self._peers[peers] -= 1
        if not self._peers[peers]:
            del self._peers[peers]
        self._neighbours[root(name)] -= 1
        if not self._neighbours[root(name)]:
            del self._neighbours[root(name)]

    def place(self, name: str) -> Place:
        device, field = self._streams[name]
        quantity = _quantity(device, field)
        model = zlib.crc32("\0".join(sorted(self._fields[device])).encode())
        peers = self._peers[parent(device), quantity]
        return Place(device, quantity, model, peers, self._neighbours[root(name)])


def _quantity(device: str, field: str) -> str:
    """Devices with no fields measure the same thing if only a number tells them apart."""
    return field or re.sub(r"\d+", "", device.rpartition("/")[2])
