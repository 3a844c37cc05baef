"""A graph as SVG, with its states on a circle, or for Graphviz or networkx."""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx

Arrow = tuple[str, str, float, str]  # from, label, probability, to

_RADIUS, _SPACING, _MARGIN = 20, 150, 150
_BEND = 0.13
_LABELS, _LABEL_LENGTH = 3, 14
_ALONG = (0.45, 0.3, 0.6, 0.2, 0.75)
# With more arrows than this, the rarest go unlabelled.
_MOST_LABELLED = 48


def svg(states: Sequence[str], edges: Iterable[Arrow]) -> str:
    """Edges between the same two states share an arrow, which is as thick as they are likely."""
    arrows: dict[tuple[str, str], list[tuple[float, str]]] = defaultdict(list)
    for state, label, probability, target in sorted(edges, key=lambda edge: -edge[2]):
        arrows[state, target].append((probability, label))
    order = _walk_order(states, arrows)
    ring = max(_SPACING * 0.7, len(order) * _SPACING / math.tau) * (len(order) > 1)
    outward = {s: -cmath.rect(1, math.tau * i / len(order)) for i, s in enumerate(order)}
    lines, labels = [], []
    taken = [ring * direction for direction in outward.values()]
    for rank, ((state, target), choices) in enumerate(arrows.items()):
        path, places = _curve(ring * outward[state], ring * outward[target], outward[state])
        width = 0.6 + 2 * sum(probability for probability, _ in choices)
        lines.append(f'<path d="{path}" stroke-width="{width:.1f}" marker-end="url(#arrowhead)"/>')
        texts = [f"{_short(label)} | {probability:.2g}" for probability, label in choices]
        if rank < _MOST_LABELLED:
            taken.append(max(places, key=lambda place: _room(place, taken)))
            labels.append(_text(taken[-1], texts[:_LABELS] + ["…"] * (len(texts) > _LABELS)))
    for state in order:
        at = ring * outward[state]
        lines.append(f'<circle cx="{at.real:.0f}" cy="{at.imag:.0f}" r="{_RADIUS}" fill="#fff"/>')
        labels.append(_text(at, [_short(state)]))
    half_width = ring + _MARGIN
    half_height = (ring if len(order) > 2 else 0) + _MARGIN * 0.7
    x, y, w, h = (round(v) for v in (-half_width, -half_height, 2 * half_width, 2 * half_height))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{x} {y} {w} {h}" width="{min(w, 900)}">'
        '<marker id="arrowhead" viewBox="0 0 10 10" refX="9" refY="5" orient="auto"'
        ' markerUnits="userSpaceOnUse" markerWidth="10" markerHeight="10">'
        '<path d="M0 1L10 5L0 9z" fill="#567"/></marker>'
        f'<rect x="{x}" y="{y}" width="{w}" height="{h}" fill="#fff"/>'
        f'<g fill="none" stroke="#567">{"".join(lines)}</g>'
        '<g font-family="sans-serif" font-size="12" text-anchor="middle" fill="#111"'
        ' stroke="#fff" stroke-width="6" stroke-linejoin="round" paint-order="stroke">'
        f"{''.join(labels)}</g></svg>"
    )


def dot(states: Sequence[str], edges: Iterable[Arrow]) -> str:
    node = {state: f"n{s}" for s, state in enumerate(states)}
    lines = ["digraph machine {", "  rankdir=LR;", "  node [shape=circle];"]
    lines += [f"  {node[state]} [label={_dot_text(state)}];" for state in states]
    for state, label, probability, target in edges:
        text = _dot_text(f"{label} | {probability:.3g}")
        lines.append(f"  {node[state]} -> {node[target]} [label={text}];")
    return "\n".join([*lines, "}", ""])


def _dot_text(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities even inside quotes."""
    escaped = visible(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'


def to_networkx(
    shares: Mapping[str, float], pasts: Mapping[str, object], edges: Iterable[Arrow]
) -> "networkx.MultiDiGraph":
    import networkx

    graph = networkx.MultiDiGraph()
    for state, share in shares.items():
        graph.add_node(state, probability=share, pasts=pasts[state])
    for state, symbol, probability, target in edges:
        graph.add_edge(state, target, symbol, symbol=symbol, probability=probability)
    return graph


def visible(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _walk_order(states: Sequence[str], arrows: Iterable[tuple[str, str]]) -> list[str]:
    """Depth first along the likeliest arrows, so that they join neighbours."""
    targets = defaultdict(list)
    for state, target in arrows:
        targets[state].append(target)
    order: dict[str, None] = {}
    pending = list(states)[::-1]
    while pending:
        if (state := pending.pop()) not in order:
            order[state] = None
            pending += targets[state][::-1]
    return list(order)


def _curve(start: complex, end: complex, outward: complex) -> tuple[str, list[complex]]:
    """An arrow's path, and the places for its label, best first."""
    if start == end:
        loop = [(1, -0.5), (3.6, -0.6), (3.6, 0.6), (1, 0.5)]
        points = [start + outward * cmath.rect(r * _RADIUS, turn) for r, turn in loop]
        return "M{} C{} {} {}".format(*map(_point, points)), [start + outward * 4.2 * _RADIUS]
    control = (start + end) / 2 - 1j * _BEND * (end - start)
    start, end = (at + _RADIUS * (control - at) / abs(control - at) for at in (start, end))
    places = [(1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end for t in _ALONG]
    return "M{} Q{} {}".format(*map(_point, (start, control, end))), places


def _room(place: complex, taken: list[complex]) -> float:
    """1 if a label there is clear of the others. Labels are wider than they are tall."""
    gaps = (place - other for other in taken)
    return min(1.0, *(max(abs(gap.real) / 60, abs(gap.imag) / 24) for gap in gaps))


def _point(at: complex) -> str:
    return f"{at.real:.1f} {at.imag:.1f}"


def _short(text: str) -> str:
    text = visible(text)
    return text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "…"


def _text(at: complex, lines: list[str]) -> str:
    top = at.imag + 11 - 7 * len(lines)
    return "".join(
        f'<text x="{at.real:.0f}" y="{top + 14 * i:.0f}">{escape(line)}</text>'
        for i, line in enumerate(lines)
    )
