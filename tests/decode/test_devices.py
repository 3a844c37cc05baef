"""Messages in the shapes that real devices send."""

import json
import struct
from pathlib import Path

import pytest

from predinf_service.decode import Decoder, Reading, Reason, Rules

CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("payloads.jsonl").read_text("utf-8").splitlines()
]


def decode(topic, payload):
    if not isinstance(payload, bytes):
        payload = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
    return Decoder(Rules()).decode(topic, payload)


def learned(topic, payload):
    """What a message gives, by name relative to its topic."""
    readings = decode(topic, payload).readings
    return {
        r.stream.removeprefix(topic).lstrip("/"): r.value for r in readings if r.value is not None
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_recorded_case(case):
    hexadecimal = case.get("payload_hex")
    payload = bytes.fromhex(hexadecimal) if hexadecimal else case["payload"].encode()
    readings, skips = Decoder(Rules()).decode(case["topic"], payload, case.get("retained", False))
    found = {reading.stream: reading.value for reading in readings if reading.value is not None}
    assert found.items() >= case["readings"].items()
    assert found.keys().isdisjoint(case.get("never", ()))
    if "skipped" in case:
        assert not found
        assert [skip.reason for skip in skips] == [case["skipped"]]


DOCUMENTS = {
    "tasmota_state": (
        "tele/plug/STATE",
        '{"Time":"2026-03-14T09:19:26","Uptime":"0T00:40:09","UptimeSec":2409,"POWER":"ON",'
        '"Wifi":{"SSId":"home","BSSId":"02:91:AB:45:EE:E1","Channel":1,"Downtime":"0T00:00:03"}}',
        {"POWER": "ON"},
    ),
    "tasmota_result": (
        "stat/bulb/RESULT",
        {"POWER": "ON", "Dimmer": 40, "HSBColor": "20,100,40"},
        {"POWER": "ON", "Dimmer": 40},
    ),
    "tasmota_phases_and_failed_probe": (
        "tele/meter/SENSOR",
        '{"ENERGY":{"Power":[12,0,7]},"AM2301":{"Temperature":nan,"State":"no nan"}}',
        {"ENERGY/Power/0": 12, "ENERGY/Power/1": 0, "ENERGY/Power/2": 7, "AM2301/State": "no nan"},
    ),
    "zwave_time_value": (
        "zwave/hall/49/0/Air",
        {"time": 1773480400412, "value": 21.3},
        {"value": 21.3},
    ),
    "zwave_whole_value": (
        "zwave/hall/sensor_multilevel/endpoint_0/Power",
        '{"id":"5-49-0-Power","nodeId":5,"commandClass":49,"commandClassName":"Multilevel Sensor",'
        '"endpoint":0,"property":"Power","type":"number","readable":true,"label":"Power",'
        '"min":0,"max":99,"unit":"W","list":false,"value":4.5,"lastUpdate":1773480400412}',
        {"value": 4.5},
    ),
    "zwave_last_active": ("zwave/hall/lastActive", {"value": 1773480400412}, {}),
    "owntracks": (
        "owntracks/kim/phone",
        '{"_type":"location","tid":"KM","tst":1773480400,"created_at":1773480401,"batt":71,'
        '"lat":52.1,"SSID":"home","inregions":["home"],"_id":"a1b2c3d4"}',
        {"batt": 71, "lat": 52.1},
    ),
    "frigate_event": (
        "frigate/events",
        '{"before":{"label":"car"},"after":{"id":"1607123955.4-mxklsc","label":"person",'
        '"frame_time":1607123961.8,"start_time":1607123955.4,"end_time":null}}',
        {"after/label": "person"},
    ),
    "ruuvi_gateway": (
        "ruuvi/02:25:2D:8E:9C:2C/02:1F:0C:28:CB:D6",
        '{"gw_mac":"02:25:2D:8E:9C:2C","aoa":[],"gwts":"1773480400","ts":"1773480400",'
        '"data":"0201061BFF99040515AE4C6DC6D7000CFFF803F4ADB6","measurementSequenceNumber":7,'
        '"dataFormat":5,"id":"02:1F:0C:28:CB:D6","temperature":27.75,"coords":""}',
        {"temperature": 27.75},
    ),
    "ebusd_json": (
        "ebusd/bai/Status01",
        {"0": {"name": "temp1", "value": 41.5}, "1": {"name": "pumpstate", "value": "off"}},
        {"0/value": 41.5, "1/value": "off"},
    ),
    "ebusd_text": ("ebusd/bai/Status01", "41.5;38.0;off", {"0": 41.5, "1": 38, "2": "off"}),
    "aws_shadow": (
        "$aws/things/pump/shadow/update",
        {"state": {"reported": {"flow": 3.5}, "desired": {"flow": 4}}, "version": 12},
        {"state/reported/flow": 3.5},
    ),
    "azure": (
        "devices/pump-7/messages/events",
        {"deviceId": "pump-7", "messageId": 812, "flow": 3.5},
        {"flow": 3.5},
    ),
    "one_device_so_far": ("sensors/data", {"device_id": "attic", "temp": 9}, {"temp": 9}),
    "short_id_in_topic": ("sensors/node_12", {"sensor_id": 12, "temp": 9}, {"temp": 9}),
    "id_that_is_part_of_a_level": (
        "rtl_433/loft/events",
        {"model": "Nexus-TH", "id": 433, "humidity": 9},
        {"Nexus-TH/433/humidity": 9},
    ),
    "domoticz": (
        "domoticz/out",
        {"idx": 5, "name": "Hall", "svalue1": "21.5"},
        {"svalue1": 21.5},
    ),
    "one_named_value": ("hub/events", {"name": "co2", "value": 600}, {"value": 600}),
    "name_value_list": (
        "plant/line1",
        {
            "metrics": [
                {"name": "rpm", "value": 900, "unit": "1/min"},
                {"name": "on", "value": True},
            ]
        },
        {"metrics/rpm/value": 900, "metrics/on/value": "true"},
    ),
    "kepware_list": (
        "iotgateway",
        {"values": [{"id": "PLC.Flow", "v": 3, "t": 1773480400412}]},
        {"values/PLC.Flow/v": 3},
    ),
    "unnamed_list": (
        "shelly/status",
        {"emeters": [{"power": 1}, {"power": 2}]},
        {"emeters/0/power": 1, "emeters/1/power": 2},
    ),
    "list_whose_hints_repeat": (
        "probe",
        [{"type": "temp", "value": 1}, {"type": "temp", "value": 2}],
        {"0/value": 1, "1/value": 2},
    ),
    "spectrum": ("motor", {"fft": [0.5] * 64, "rms": 2}, {"rms": 2}),
    "telegraf": (
        "telegraf",
        {"fields": {"idle": 91}, "name": "cpu", "tags": {"host": "a"}, "timestamp": 1773480400},
        {"cpu/a/idle": 91},
    ),
    "senml_base_value": ("s", [{"bn": "dev/", "bv": 20, "n": "t", "v": 1.5}], {"dev/t": 21.5}),
    "durations_are_readings": (
        "press",
        {"cycle_time": 12.5, "start_time": 1773480400, "total": 1773480400, "diversion": 3},
        {"cycle_time": 12.5, "total": 1773480400, "diversion": 3},
    ),
    "tallies_as_large_as_a_date": (
        "router",
        {"sent": 1773480400, "bytes_sent": 1773480400, "energy_received": 1773480400},
        {"bytes_sent": 1773480400, "energy_received": 1773480400},
    ),
    "opc_ua_writers": (
        "opc",
        [{"DataSetWriterId": writer, "Timestamp": 0, "Temp": writer} for writer in (1, 2)],
        {"1/Temp": 1, "2/Temp": 2},
    ),
    "lone_pair": ("diy", "temperature: 21.5", {"temperature": 21.5}),
    "event_named_by_type": ("door", {"type": "opened", "ts": 1773480400}, {"type": "opened"}),
    "type_beside_a_reading": ("ble", {"type": "THB", "tempc": 4}, {"tempc": 4}),
    "switch_named_like_a_label": (
        "home",
        {"ac_unit": "ON", "mac": "off"},
        {"ac_unit": "ON", "mac": "off"},
    ),
    "query_string": ("channel/update", "field1=21.5&field2=on", {"field1": 21.5, "field2": "on"}),
    "colon_pairs": ("diy", "T: 21.5, H: 40%", {"T": 21.5, "H": 40}),
    "comma_list": ("diy", "21.5,40,1013", {"0": 21.5, "1": 40, "2": 1013}),
    "line_protocol_escapes": (
        "m",
        'a\\ b,k=x\\,y v=1u,s="p \\"q\\""',
        {"a b/x,y/v": 1, "a b/x,y/s": 'p "q"'},
    ),
    "c_string": ("diy", b'{"t":1}\x00', {"t": 1}),
    "latin_1_json": ("diy", b'{"t":1,"unit":"\xb0C"}', {"t": 1}),
}


@pytest.mark.parametrize(("topic", "payload", "expected"), DOCUMENTS.values(), ids=DOCUMENTS)
def test_document_gives_exactly_its_readings(topic, payload, expected):
    assert learned(topic, payload) == expected


@pytest.mark.parametrize(
    ("payload", "value"),
    [
        ("0", 0),
        ("-.5", -0.5),
        ("1e3", 1000),
        ("001234.567", 1234.567),
        ("0,384", 0.384),
        ("1,234.5", 1234.5),
        ("1.234,5 kWh", 1234.5),
        ("45%", 45),
        ("12 µg/m³", 12),
        (b"21.5 \xb0C", 21.5),
        (b"\xef\xbb\xbf7\x00", 7),
        (b"\xcb" + struct.pack(">d", 2.5), 2.5),
        ('"21.5"', 21.5),
        ('"eco"', "eco"),
        *[(state, state) for state in ("true", "none", "5G", "1_single", "N2", "-", "_", "a,b")],
        *[(state, state) for state in ("zone:2", "#FFA000", "not home", "[", "geöffnet", "E5")],
    ],
)
def test_bare_value(payload, value):
    assert learned("diy/thing", payload) == {"": value}


@pytest.mark.parametrize(
    ("topic", "payload", "reason"),
    [
        ("shed/status", "online", Reason.AVAILABILITY),
        ("frigate/available", "offline", Reason.AVAILABILITY),
        ("shellies/plug/online", "true", Reason.AVAILABILITY),
        ("shed/debug", "\x1b[0;36m[D][sensor:094]: Sending state 21.5\x1b[0m", Reason.TEXT),
        ("shed/sensor/uptime/state", "8123", Reason.TIMESTAMP),
        ("shed/sensor/esphome_version/state", "2026.2", Reason.METADATA),
        ("shed/switch/pump/command", "ON", Reason.COMMAND),
        ("solar/1141/device/fwbuildversion", "10016", Reason.METADATA),
        ("solar/1141/device/hwpartnumber", "269565952", Reason.IDENTIFIER),
        ("solar/1141/status/last_update", "1773480400", Reason.TIMESTAMP),
        ("solar/1141/name", "HM-800", Reason.METADATA),
        ("solar/dtu/gateway", "192.0.2.1", Reason.IDENTIFIER),
        ("evcc/updated", "1773480400", Reason.TIMESTAMP),
        ("wled/desk/v", '<?xml version="1.0" ?><vs><ac>128</ac></vs>', Reason.TEXT),
        ("zwave/_CLIENTS/ZWAVE_GATEWAY-a/status", '{"value":true}', Reason.BRIDGE),
        ("tasmota/discovery/02AB/sensors", '{"t":1}', Reason.DISCOVERY),
        ("W/02c5e81b7d34/vebus/276/Mode", '{"value":3}', Reason.COMMAND),
        ("diy/meter", "1,234", Reason.AMBIGUOUS),
        ("diy/meter", "inf", Reason.MISSING),
        ("diy/meter", "1e308", Reason.MISSING),
        ("diy/meter", "{}", Reason.EMPTY),
        ("diy/clock", "Sat Mar 14 09:26:40 2026", Reason.TIMESTAMP),
    ],
)
def test_skipped_with_its_reason(topic, payload, reason):
    assert not learned(topic, payload)
    assert [skip.reason for skip in decode(topic, payload).skips] == [reason]


@pytest.mark.parametrize(
    "topic",
    [
        *("city/bridge/strain", "host/memory/available", "evcc/loadpoints/1/connected"),
        *("lab/sequence", "net/down", "room/setpoint", "plant/grid", "hvac/unit/state"),
    ],
)
def test_topic_that_only_resembles_a_skipped_one(topic):
    assert learned(topic, "1") == {"": 1}


def test_a_missing_value_is_a_gap_in_its_stream():
    assert decode("t", {"a": None}).readings == [Reading("t/a", None)]


def test_samples_in_one_batch_are_successive_and_never_merged():
    batch = [{"ts": 1773480400 + second, "values": {"flow": 3}} for second in range(3)]
    samples = [Reading("t/values/flow", 3, None, False, each["ts"]) for each in batch]
    assert decode("t", batch).readings == samples
    assert decode("t", {"flow": 3}).readings == [Reading("t/flow", 3, None, True)]


def test_sparkplug_metrics():
    metrics = [
        b"\x0a\x04Flow\x20\x09\x65" + struct.pack("<f", 2.5),
        b"\x0a\x04Temp\x20\x02\x50\xfe\xff\x03",  # Int16 -2
        b"\x0a\x03Big\x20\x07\x50\xff\xff\xff\xff\x0f",  # UInt32
        b"\x10\x07\x70\x01",  # only an alias
        b"\x0a\x03Old\x28\x01\x50\x01",  # historical
        b"\x0a\x04Gone\x38\x01",  # null
    ]
    payload = b"\x08\x01" + b"".join(b"\x12" + bytes([len(m)]) + m for m in metrics) + b"\x18\x05"
    expected = {"Flow": 2.5, "Temp": -2, "Big": 2**32 - 1, "alias-7": "true"}
    assert learned("spBv1.0/plant/DDATA/node/pump", payload) == expected
    assert not learned("spBv1.0/plant/DCMD/node/pump", payload)


@pytest.mark.parametrize(
    ("message", "name"),
    [
        (lambda sender: {"device_id": sender, "temp": 9}, "t/{}/temp"),
        (lambda sender: {"idx": sender, "svalue1": "9"}, "t/{}/svalue1"),
        (lambda sender: {"name": sender, "value": 9}, "t/{}/value"),
        (lambda sender: {"from": sender, "to": 0, "sender": "!gw", "lux": 9}, "t/{}/lux"),
    ],
)
def test_senders_that_share_a_topic_are_never_mixed(message, name):
    def names(decoder, senders):
        payloads = (json.dumps(message(sender)).encode() for sender in senders)
        return [r.stream for payload in payloads for r in decoder.decode("t", payload).readings]

    alone, a, b = name.replace("/{}", ""), name.format("a"), name.format("b")
    assert names(Decoder(Rules()), "aabab") == [alone, alone, b, a, b]
    assert names(Decoder(Rules(), streams={alone, a, b}), "ba") == [b, a]  # after a restart
