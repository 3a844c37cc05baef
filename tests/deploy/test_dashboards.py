"""The dashboards against Grafana's schema, as its Foundation SDK publishes it in Python types."""

import enum
import importlib
import itertools
import json
import re
import typing
import warnings
from pathlib import Path

import pytest
import yaml

# The SDK prefers its newer format, but provisioning from files reads the classic one.
with warnings.catch_warnings(action="ignore"):
    from grafana_foundation_sdk.models import dashboard, prometheus

GRAFANA = Path(__file__).parents[2] / "deploy" / "grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in GRAFANA.glob("dashboards/*.json")}


def fits(value, shape):
    """Whether JSON has only fields that the schema knows, each of its type."""
    origin, parts = typing.get_origin(shape), typing.get_args(shape)
    if origin is typing.Union:
        return any(fits(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin is list:
        return isinstance(value, list) and all(fits(item, parts[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, parts[1]) for item in value.values())
    if issubclass(shape, enum.Enum):
        return value in [member.value for member in shape]
    if shape.__name__ == "Dataquery":
        shape = prometheus.Dataquery
    if not hasattr(shape, "from_json"):
        return isinstance(value, (int, float) if shape is float else shape)
    fields = {
        name.removesuffix("_val").replace("_", ""): hint
        for name, hint in typing.get_type_hints(shape).items()
    }
    return isinstance(value, dict) and all(
        key.lower() in fields and fits(item, fields[key.lower()]) for key, item in value.items()
    )


@pytest.mark.parametrize("name", ["fleet", "stream"])
def test_a_dashboard_fits_the_schema(name):
    board = DASHBOARDS[name]
    for panel in board["panels"]:
        plugin = importlib.import_module(f"grafana_foundation_sdk.models.{panel['type']}")
        assert fits(panel, dashboard.Panel), panel["title"]
        assert fits(panel["options"], plugin.Options), panel["title"]
        if custom := panel["fieldConfig"]["defaults"].get("custom"):
            assert fits(custom, plugin.FieldConfig), panel["title"]
    assert fits(board, dashboard.Dashboard)


@pytest.mark.parametrize("fault", [{"titel": "x"}, {"graphTooltip": 7}, {"panels": [{"id": "1"}]}])
def test_the_schema_check_can_fail(fault):
    assert not fits(DASHBOARDS["fleet"] | fault, dashboard.Dashboard)


@pytest.mark.parametrize("name", ["fleet", "stream"])
def test_panels_do_not_overlap(name):
    cells = [
        cell
        for box in (panel["gridPos"] for panel in DASHBOARDS[name]["panels"])
        for cell in itertools.product(
            range(box["x"], box["x"] + box["w"]), range(box["y"], box["y"] + box["h"])
        )
    ]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) == 23


def test_provisioning_and_links_lead_somewhere():
    compose = yaml.safe_load((GRAFANA.parents[1] / "docker-compose.yml").read_text())
    (provider,) = yaml.safe_load((GRAFANA / "provisioning/dashboards/predinf.yml").read_text())[
        "providers"
    ]
    mount = f"./deploy/grafana/dashboards:{provider['options']['path']}:ro"
    assert mount in compose["services"]["grafana"]["volumes"]
    linked = set(re.findall(r"/d/([\w-]+)", json.dumps(DASHBOARDS)))
    assert linked == {DASHBOARDS["stream"]["uid"]}
