// The ε-machine as a graph, and its states as a table.
import { useMemo, useState } from "preact/hooks";
import { clip, percent, plural } from "predinf/format";
import { arrange, labelSize, LINE, RADIUS, READABLE_SCALE } from "predinf/layout";
import { Card, html, Table, useWidth, Waiting } from "predinf/ui";

// More than this is a tangle that nobody can read, and takes seconds to lay out.
const MOST_STATES = 24;
const MOST_ARROWS = 40;
const LABEL_LINES = 3;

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
  all.sort((a, b) => traffic(b) - traffic(a));
  // Each state's main way in and out comes first, so that no circle is left stranded.
  const main = (end) =>
    [
      ...Map.groupBy(
        all.filter(({ from, to }) => from !== to),
        (arrow) => arrow[end],
      ).values(),
    ].map(([first]) => first);
  const needed = new Set([...main("from"), ...main("to")]);
  const arrows = [...new Set([...needed, ...all])].slice(0, Math.max(needed.size, MOST_ARROWS));
  return {
    ids: states.map((state) => state.id).filter((id) => visits.has(id)),
    arrows: arrows.sort((a, b) => a.key.localeCompare(b.key)),
    partial: shown.length < states.length || arrows.length < all.length,
  };
}

function Drawing({ ids, arrows, current, width }) {
  const [enlarged, setEnlarged] = useState(false);
  const shape = JSON.stringify([ids, arrows.map((arrow) => [arrow.key, labelSize(arrow)])]);
  const { states, routes, box, scale } = useMemo(() => arrange(ids, arrows, width), [shape, width]);
  const routed = arrows.map((arrow, i) => ({
    ...arrow,
    ...routes[i],
    lit: arrow.from === current ? "lit" : "",
  }));
  const small = scale < READABLE_SCALE;
  return html`
    <div class="scroll" tabindex=${small && enlarged ? 0 : -1} role="region" aria-label="Graph">
      <svg class="graph" viewBox="${box.x} ${box.y} ${box.width} ${box.height}" role="img"
        aria-label="The machine; the table below lists its states"
        width=${Math.floor(box.width * (small && enlarged ? 1 : scale))}>
        ${["", "lit"].map(
          (lit) => html`
          <marker id="head${lit}" class=${lit} viewBox="0 0 10 10" refX="8" refY="5" orient="auto"
            markerUnits="userSpaceOnUse" markerWidth="9" markerHeight="9"><path d="M0,0L10,5L0,10z" /></marker>`,
        )}
        ${routed.map(
          ({ path, lit, share }) => html`
          <path class="arrow ${lit}" d=${path} stroke-width=${0.6 + 1.6 * share} marker-end="url(#head${lit})" />`,
        )}
        ${routed.map(
          ({ x, y, width, height, lit, lines, edges }) => html`
          <g class="label ${lit}" transform="translate(${x},${y})">
            <title>${edges.map((edge) => `${edge.symbol}: ${percent(edge.probability)}`).join("\n")}</title>
            <rect x=${-width / 2} y=${-height / 2} width=${width} height=${height} />
            ${lines.map(
              ([symbol, chance], i) => html`
              <text y=${LINE * (i + 0.5) - height / 2}>${symbol} <tspan>${chance}</tspan></text>`,
            )}
          </g>`,
        )}
        ${states.map(
          ({ id, x, y }) => html`
          <g class="state ${id === current ? "lit" : ""}" transform="translate(${x},${y})">
            <circle r=${RADIUS} /><text>${id}</text>
          </g>`,
        )}
      </svg>
    </div>
    ${small && html`<button class="zoom" onClick=${() => setEnlarged(!enlarged)}>${enlarged ? "Fit" : "Enlarge"}</button>`}`;
}

export const Words = ({ words, spell }) =>
  words.slice(0, 3).map((symbols) => html`<code>${symbols.length ? spell(symbols) : "anything"}</code> `);

export const Chances = ({ chances }) =>
  chances
    .slice(0, 3)
    .map(([text, p]) => html`<span class="chance"><code>${text}</code> ${percent(p)}</span> `);

function States({ machine, current, spell }) {
  const leaving = Map.groupBy(machine.edges, (edge) => edge.from);
  const next = (id) =>
    (leaving.get(id) ?? []).map((edge) => [edge.symbol, edge.probability]).sort((a, b) => b[1] - a[1]);
  return html`
    <${Table} label="States" head=${[["State"], ["Time in it", "number"], ["Reached after"], ["Then comes"]]}>
      ${machine.states.map(
        (state) => html`
        <tr key=${state.id} class=${state.id === current ? "lit" : ""}>
          <td>${state.id}</td>
          <td class="number">${percent(state.probability)}</td>
          <td><${Words} words=${state.pasts} spell=${spell} /></td>
          <td><${Chances} chances=${next(state.id)} /></td>
        </tr>`,
      )}
    <//>`;
}

export function Machine({ machine, current, spell }) {
  const [listed, setListed] = useState(false);
  const [frame, width] = useWidth();
  const { ids, arrows, partial } = simplify(machine);
  return html`
    <${Card} id="machine" title="The machine"
      about="A circle is a state: all that is worth remembering of the past. An arrow is a symbol that can come next, with its chance. The current state is lit.">
      <div ref=${frame}>
        ${!ids.length && html`<${Waiting}>No machine yet.<//>`}
        ${ids.length > 0 && width > 0 && html`<${Drawing} ids=${ids} arrows=${arrows} current=${current} width=${width} />`}
      </div>
      <details onToggle=${(event) => setListed(event.target.open)}>
        <summary>
          ${plural(machine.states.length, "state")}, and the pasts that lead there${partial && " (only the busiest states and arrows are drawn)"}
        </summary>
        ${listed && html`<${States} machine=${machine} current=${current} spell=${spell} />`}
      </details>
    <//>`;
}
