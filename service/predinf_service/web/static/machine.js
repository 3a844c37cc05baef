// The ε-machine as a graph, laid out by dagre, and its states as a table.
import { Graph, layout } from "dagre";
import { useMemo, useState } from "preact/hooks";
import { clip, percent, plural, word } from "predinf/format";
import { Card, html, Table, Waiting } from "predinf/ui";

// More than this is a tangle that nobody can read, and takes seconds to lay out.
const MOST_STATES = 24;
const MOST_ARROWS = 48;
const LABEL_LINES = 3;
const [RADIUS, LOOP, LINE, LETTER] = [22, 30, 15, 6.8];

const weightOf = (edges) => edges.reduce((sum, edge) => sum + edge.probability, 0);

/** One arrow for each pair of states, the busiest first, among the states visited most. */
function simplify({ states, edges }) {
  const shown = states.toSorted((a, b) => b.probability - a.probability).slice(0, MOST_STATES);
  const visits = new Map(shown.map((state) => [state.id, state.probability]));
  const between = edges.filter((edge) => visits.has(edge.from) && visits.has(edge.to));
  const all = [...Map.groupBy(between, (edge) => `${edge.from} ${edge.to}`)].map(([key, group]) => {
    group.sort((a, b) => b.probability - a.probability);
    const [{ from, to }] = group;
    const lines = group.map((edge) => [clip(edge.symbol, 16), percent(edge.probability)]);
    if (lines.length > LABEL_LINES) {
      const rest = group.slice(LABEL_LINES - 1);
      lines.splice(LABEL_LINES - 1, Infinity, [`${rest.length} others`, percent(weightOf(rest))]);
    }
    return { key, from, to, lines, edges: group, share: weightOf(group) };
  });
  const traffic = (arrow) => visits.get(arrow.from) * arrow.share;
  const arrows = all.sort((a, b) => traffic(b) - traffic(a)).slice(0, MOST_ARROWS);
  return {
    ids: states.map((state) => state.id).filter((id) => visits.has(id)),
    arrows: arrows.sort((a, b) => a.key.localeCompare(b.key)),
    partial: shown.length < states.length || arrows.length < all.length,
  };
}

// Room is left for the longest percentage, so that drifting probabilities never move the graph.
const labelSize = ({ lines }) => ({
  width: LETTER * (Math.max(...lines.map(([symbol]) => symbol.length)) + 6),
  height: LINE * lines.length,
});

function place(ids, arrows) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 16, edgesep: 14, ranksep: 44, marginx: 8, marginy: 8 });
  for (const id of ids) {
    const loop = arrows.find((arrow) => arrow.from === id && arrow.to === id);
    const label = loop ? labelSize(loop) : { width: 0, height: -LOOP };
    graph.setNode(id, { width: Math.max(2 * RADIUS, label.width), height: 2 * (RADIUS + LOOP + label.height) });
  }
  for (const arrow of arrows) {
    if (arrow.from !== arrow.to) graph.setEdge(arrow.from, arrow.to, { ...labelSize(arrow), labelpos: "c" });
  }
  layout(graph);
  return graph;
}

function onRim(centre, toward, radius) {
  const angle = Math.atan2(toward.y - centre.y, toward.x - centre.x);
  return { x: centre.x + radius * Math.cos(angle), y: centre.y + radius * Math.sin(angle) };
}

/** A curve from rim to rim that is level at each of dagre's bends. */
function curve(from, bends, to) {
  const points = [onRim(from, bends[0], RADIUS), ...bends, onRim(to, bends.at(-1), RADIUS + 2)];
  const handle = (i, other) => {
    const point = points[i];
    const reach = points[other].x - point.x;
    if (i > 0 && i < points.length - 1) return `${point.x + reach / 2},${point.y}`;
    const { x, y } = onRim(i ? to : from, points[other], RADIUS + Math.abs(reach) / 3);
    return `${x},${y}`;
  };
  const pieces = points.slice(1).map(({ x, y }, i) => `C${handle(i, i + 1)} ${handle(i + 1, i)} ${x},${y}`);
  return `M${points[0].x},${points[0].y}${pieces.join("")}`;
}

function route(graph, arrow) {
  const from = graph.node(arrow.from);
  if (arrow.from !== arrow.to) {
    const { points, x, y } = graph.edge(arrow.from, arrow.to);
    return { path: curve(from, points.slice(1, -1), graph.node(arrow.to)), x, y };
  }
  const [x, top] = [from.x, from.y - RADIUS];
  const path = `M${x - 11},${top + 3}C${x - 30},${top - LOOP - 6} ${x + 30},${top - LOOP - 6} ${x + 12},${top + 1}`;
  return { path, x, y: top - LOOP - labelSize(arrow).height / 2 };
}

function Drawing({ ids, arrows, current }) {
  const shape = JSON.stringify([ids, arrows.map((arrow) => [arrow.key, labelSize(arrow)])]);
  const graph = useMemo(() => place(ids, arrows), [shape]);
  const { width, height } = graph.graph();
  const routed = arrows.map((arrow) => ({ ...arrow, ...route(graph, arrow), lit: arrow.from === current ? "lit" : "" }));
  return html`
    <svg class="graph" viewBox="0 0 ${width} ${height}" role="img" aria-label="The machine; the table below lists its states"
      style=${{ maxWidth: `${1.35 * width}px`, minWidth: `${0.7 * width}px` }}>
      ${["", "lit"].map((lit) => html`
        <marker id="head${lit}" class=${lit} viewBox="0 0 10 10" refX="8" refY="5" orient="auto"
          markerUnits="userSpaceOnUse" markerWidth="10" markerHeight="10"><path d="M0,0L10,5L0,10z" /></marker>`)}
      ${routed.map(({ path, lit, share }) => html`
        <path class="arrow ${lit}" d=${path} stroke-width=${0.8 + 1.6 * share} marker-end="url(#head${lit})" />`)}
      ${routed.map(({ x, y, lit, lines, edges }) => html`
        <g class="label ${lit}">
          <title>${edges.map((edge) => `${edge.symbol}: ${percent(edge.probability)}`).join("\n")}</title>
          ${lines.map(([symbol, chance], i) => html`
            <text x=${x} y=${y + LINE * (i - (lines.length - 1) / 2)}>${symbol} <tspan>${chance}</tspan></text>`)}
        </g>`)}
      ${ids.map((id) => html`
        <g class="state ${id === current ? "lit" : ""}" transform="translate(${graph.node(id).x},${graph.node(id).y})">
          <circle r=${RADIUS} /><text>${id}</text>
        </g>`)}
    </svg>`;
}

export const Words = ({ words, most = 3 }) =>
  words.slice(0, most).map((symbols) => html`<code>${symbols.length ? word(symbols) : "anything"}</code> `);

export const Chances = ({ chances }) =>
  chances.slice(0, 4).map(([text, p]) => html`<span class="chance"><code>${text}</code> ${percent(p)}</span> `);

function States({ machine, current }) {
  const leaving = Map.groupBy(machine.edges, (edge) => edge.from);
  const next = (id) => (leaving.get(id) ?? []).map((edge) => [edge.symbol, edge.probability]).sort((a, b) => b[1] - a[1]);
  return html`
    <${Table} label="States" head=${[["State"], ["Time in it", "number"], ["Reached after"], ["Then comes"]]}>
      ${machine.states.map((state) => html`
        <tr key=${state.id} class=${state.id === current ? "lit" : ""}>
          <td>${state.id}</td>
          <td class="number">${percent(state.probability)}</td>
          <td><${Words} words=${state.pasts} /></td>
          <td><${Chances} chances=${next(state.id)} /></td>
        </tr>`)}
    <//>`;
}

export function Machine({ machine, current }) {
  const [listed, setListed] = useState(machine.states.length <= 6);
  const { ids, arrows, partial } = simplify(machine);
  return html`
    <${Card} id="machine" title="The machine" wide
      about="A circle is a state: all that is worth remembering of the past. An arrow is a symbol that can come next, with its chance. The current state is lit.">
      ${!ids.length ? html`<${Waiting}>No machine yet.<//>` : html`
        <div class="scroll" tabindex="0" role="region" aria-label="Graph">
          <${Drawing} ids=${ids} arrows=${arrows} current=${current} />
        </div>
        ${partial && html`<p class="about">Only the busiest states and arrows are drawn.</p>`}
        <details open=${listed} onToggle=${(event) => setListed(event.target.open)}>
          <summary>${plural(machine.states.length, "state")}</summary>
          ${listed && html`<${States} machine=${machine} current=${current} />`}
        </details>`}
    <//>`;
}
