"""The names that a file's streams have when they are live."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from predinf_service.common.errors import UserError
from predinf_service.decode import Rules
from predinf_service.files import Series
from predinf_service.incidents.devices import words

_ENTITY = re.compile(r"sensor\.([a-z0-9]+(?:_[a-z0-9]+)+)")


def live_names(
    streams: Sequence[Series],
    renames: Mapping[str, str],
    under: str | None,
    live: Mapping[str, str],
) -> list[Series]:
    """`live` gives the kind of each stream that the daemon has."""
    for old in renames:
        if not any(f"{each.name}/".startswith(f"{old}/") for each in streams):
            names = ", ".join(each.name for each in streams[:20])
            raise UserError(f"--as {old}: no such stream among {names}")
    try:
        rules = Rules(rename=dict(renames))
    except ValueError as error:
        raise UserError(str(error)) from None
    slugs = {name: "_" + "_".join(words(name)) for name, kind in live.items() if kind == "number"}
    named: dict[str, Series] = {}
    for series in streams:
        name, topic = rules.renamed(series.name), series.topic
        if name != series.name:
            topic = topic and rules.renamed(topic)
        elif under:
            name, topic = f"{under}/{name}", under
        elif name not in live and not isinstance(series.values, list):
            name = _entity_stream(name, slugs) or name
        if name in named:
            raise UserError(f"two of the file's streams would both be {name}; see --as")
        named[name] = replace(series, name=name, topic=topic or name)
    return list(named.values())


def _entity_stream(name: str, slugs: Mapping[str, str]) -> str | None:
    """The one live stream that Home Assistant would know by this entity id.

    Only numbers: it rewrites symbols, so that a contact's "true" becomes "off".
    """
    if not (entity := _ENTITY.fullmatch(name)):
        return None
    found = [stream for stream, slug in slugs.items() if slug.endswith(f"_{entity[1]}")]
    return found[0] if len(found) == 1 else None
