// A machine as a graph, cut down to what can be read.
import { useMemo, useState } from "preact/hooks";
import { clip, percent } from "predinf/format";
import { arrange, labelSize, LINE, RADIUS, READABLE_SCALE } from "predinf/layout";
import { html, useWidth, Waiting } from "predinf/ui";

// More than this is a tangle that nobody can read, and takes seconds to lay out.
const MOST_STATES = 24;
const PIXELS_FOR_AN_ARROW = 36;
const [FEWEST_ARROWS, MOST_ARROWS] = [10, 40];
const [LEAST_SHARE, LEAST_NAMED] = [0.03, 0.01];
const OTHERS = "…";
const LABEL_LINES = 3;

const weightOf = (edges) => edges.reduce((sum, edge) => sum + edge.probability, 0);

/** The states visited least become one circle, so that the present state always has one to light. */
function mergeRare({ states, edges }) {
  const rare = states.toSorted((a, b) => b.probability - a.probability).slice(MOST_STATES);
  const ids = new Set(rare.map((state) => state.id));
  return {
    states: [
      ...states.filter(({ id }) => !ids.has(id)),
      ...(rare.length ? [{ id: OTHERS, probability: 0 }] : []),
    ],
    edges: edges
      .filter(({ from }) => !ids.has(from))
      .map((edge) => (ids.has(edge.to) ? { ...edge, to: OTHERS } : edge)),
  };
}

/** One arrow for each pair of states: `most` of them, the busiest first. */
function simplify({ states, edges }, most) {
  const visits = new Map(states.map((state) => [state.id, state.probability]));
  const all = [...Map.groupBy(edges, (edge) => `${edge.from} ${edge.to}`)].map(([key, group]) => {
    group.sort((a, b) => b.probability - a.probability);
    const [{ from, to }] = group;
    const named = group.filter((edge, i) => i === 0 || edge.probability >= LEAST_NAMED);
    const lines = named.map((edge) => [clip(edge.symbol, 16), percent(edge.probability)]);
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
  const likely = all.filter(({ share }) => all.length <= FEWEST_ARROWS || share >= LEAST_SHARE);
  const arrows = [...new Set([...needed, ...likely])].slice(0, Math.max(needed.size, most));
  return {
    ids: states.map((state) => state.id),
    arrows: arrows.sort((a, b) => a.key.localeCompare(b.key)),
    partial: arrows.length < all.length,
  };
}

function Drawing({ ids, arrows, current, width }) {
  const [fitted, setFitted] = useState(false);
  const shape = JSON.stringify([ids, arrows.map((arrow) => [arrow.key, labelSize(arrow)])]);
  const { states, routes, box, scale } = useMemo(() => arrange(ids, arrows, width), [shape, width]);
  const routed = arrows.map((arrow, i) => ({
    ...arrow,
    ...routes[i],
    lit: arrow.from === current ? "lit" : "",
  }));
  const small = scale < READABLE_SCALE;
  return html`
    <div class="scroll" tabindex=${small && !fitted ? 0 : -1} role="region" aria-label="Graph">
      <svg class="graph" viewBox="${box.x} ${box.y} ${box.width} ${box.height}" role="img"
        aria-label="The machine; the table below lists its states"
        width=${Math.floor(box.width * (small && !fitted ? READABLE_SCALE : scale))}>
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
          ({ x, y, width, height, lit, lines, edges, from, to }) => html`
          <g class="label ${lit} ${from === to ? "loop" : ""}" transform="translate(${x},${y})">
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
    ${small && html`<button class="fit" onClick=${() => setFitted(!fitted)}>${fitted ? "Enlarge" : "Shrink to fit"}</button>`}`;
}

export function Graph({ machine, current }) {
  const [frame, width] = useWidth();
  const most = Math.min(Math.max(Math.floor(width / PIXELS_FOR_AN_ARROW), FEWEST_ARROWS), MOST_ARROWS);
  const { ids, arrows, partial } = simplify(mergeRare(machine), most);
  const lit = current && !ids.includes(current) ? OTHERS : current;
  return html`
    <div ref=${frame}>
      ${!ids.length && html`<${Waiting}>No machine yet.<//>`}
      ${ids.length > 0 && width > 0 && html`<${Drawing} ids=${ids} arrows=${arrows} current=${lit} width=${width} />`}
      ${partial && html`<small>Only the busiest arrows are drawn. </small>`}
      ${ids.includes(OTHERS) && html`<small>“${OTHERS}” stands for the ${machine.states.length - MOST_STATES} states visited least.</small>`}
    </div>`;
}
