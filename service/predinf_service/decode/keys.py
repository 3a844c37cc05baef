"""What a field is, judged by its name."""

import re
from enum import Enum, auto

from .results import Reason


class Role(Enum):
    """What a name says about its values."""

    READING = auto()
    IDENTIFIER = auto()
    CLOCK = auto()
    METADATA = auto()
    LABEL = auto()
    """Text here describes the device, but a number is a reading: `name`, `TempUnit`."""
    MAYBE_TIME = auto()
    """A date or a duration, which only the size of the number tells: `start_time`, `run_time`."""


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")

# Each pattern sees the key in snake case, and must match whole words at its end.
_ENDINGS = {
    Role.CLOCK: r"time_?stamp|date_?time|[a-z]*uptime(_[a-z]+)?|up_time|last_?seen"
    r"|^(time|date|ts|tst|epoch"
    r"|millis|(local|utc|unix|system)_?time|time_(ms|us|ns|s|utc|unix))",
    Role.IDENTIFIER: r"ids?|idx|[ugpt]id|[ug]uid|eui|mac|ip|addr|(ip|mac)?address|serial|sn|imei"
    r"|imsi|iccid|b?ssid|token|password|secret|api_?key|hash|crc|checksum|url|uri|host(name)?"
    r"|(device|dev|client|msg|message|node|sensor|chip|gateway|station)id|deveui|ip_?v_?[46]"
    r"|[a-z]*(serial|meter|part|seq|sequence|packet|frame|message|msg)_?(number|num|no|nr)"
    r"|seq|sequence|f_?cnt|(frame|packet|message|msg)_?(counter|cnt)|nonce|^(src|dst|port|sender)",
    Role.METADATA: r"[a-z]*(?<!con)(?<!in)(?<!di)version(_.*)?|ver|revision"
    r"|(cfg|hw|sw|fw)_rev|date_code|firmware|fw|build"
    r"|f_?port|frm_payload|mac_type|data_?(type|format)|unit_of_meas[a-z]*|(device|state)_class"
    r"|supported_features|time_?zone|^(endpoint|channel|protocol|qos|tz|schema)",
    Role.LABEL: r"[a-z]*name|model|brand|manufacturer|vendor|units?|uom|title|desc|description"
    r"|icon|attribution|topic|(?<!event_)(?<!action_)(?<!alarm_)type|^(method|device|mic|component|u)",
    Role.MAYBE_TIME: r"[a-z]*(time|ts|tst)|at|date|updated?|changed|created|modified|received"
    r"|sent|published|measured|sampled|logged|now|clock|stamp|tm|lc"
    r"|since|start(ed)?|end|utc|t|dt|boot|heartbeat|sunrise|sunset|expires|(last|time|epoch|unix)_.*",
}
_ROLES = [(role, re.compile(f"(^|_)({endings})$")) for role, endings in _ENDINGS.items()]

# Whatever lies under one of these describes the device, the radio link or another moment.
_SECTIONS = re.compile(
    r"(rx_)?meta(data)?|config(uration)?|settings|(device|rx|tx)_info|(.*_)?ids|versions?|update"
    r"|before|previous|old_state|desired|forecasts?|available_updates"
)
_TALLY = re.compile(r"bytes|bits|octets|packets|energy|total|count")  # may grow as large as a date
_WRAPPERS = ("value", "val")
_SWITCH_STATES = frozenset({"on", "off", "true", "false", "open", "closed"})
_REASONS = {
    Role.IDENTIFIER: Reason.IDENTIFIER,
    Role.CLOCK: Reason.TIMESTAMP,
    Role.METADATA: Reason.METADATA,
}
# Epoch counts from 2014 to 2100, in any unit. A duration seldom falls in so narrow a band.
_DATES = [(1.4e9 * unit, 4.1e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]


def snake_case(key: str) -> str:
    """ "TotalStartTime", "total-start-time" and "Total start time" as "total_start_time"."""
    return "_".join(_WORD.findall(key)).lower()


def key_role(key: str) -> Role:
    """The role of one key or column heading."""
    if key.startswith("$"):
        return Role.METADATA
    words = snake_case(key)
    role = next((role for role, pattern in _ROLES if pattern.search(words)), Role.READING)
    return Role.READING if role is Role.MAYBE_TIME and _TALLY.search(words) else role


def role_of(topic: str, name: str) -> Role:
    """The role of the stream `name`, which is `topic` itself or a field under it."""
    *sections, _ = name[len(topic) :].split("/")
    if any(_SECTIONS.fullmatch(snake_case(section)) for section in sections):
        return Role.METADATA
    *_, parent, key = f"/{name}".split("/")
    bare = name == topic
    if key.lower() in _WRAPPERS or (bare and key == "state"):
        # The level above may name the quantity, but just as well a device: "ac unit".
        role = key_role(parent)
        return Role.READING if role is Role.LABEL else role
    if bare and key.lower() in ("seq", "sequence"):
        return Role.READING  # a counter only numbers the message that it travels in
    return key_role(key)


def objection(role: Role, value: float | str) -> Reason | None:
    """Why a value that looks like a reading is not one under this role, if it is not."""
    if isinstance(value, str):
        if role in (Role.LABEL, Role.IDENTIFIER) and value.lower() in _SWITCH_STATES:
            return None  # a switch called "office mac"
        if role is Role.LABEL:
            return Reason.METADATA
    elif role is Role.MAYBE_TIME and any(low <= value < high for low, high in _DATES):
        return Reason.TIMESTAMP
    return _REASONS.get(role)
