// Which stream predicts which, as a graph and as a table.
import { Graph, layout } from "dagre";
import { useMemo } from "preact/hooks";
import { bits, count } from "predinf/format";
import { usePolled } from "predinf/polling";
import { streamLink } from "predinf/route";
import { source } from "predinf/source";
import { duration } from "predinf/time";
import { Card, html, Loading, offsetOf, Pager, StreamLink, Table, Waiting } from "predinf/ui";

const PAGE = 30;
const [LETTER, BOX_HEIGHT, LONGEST_NAME] = [7.6, 30, 28];
const ABOUT =
  "An arrow says that one stream helps to predict another, beyond that one's own past and the time of day. " +
  "Links are predictive, not causal: both streams may follow something else.";

const lagOf = ({ lag, target }) =>
  source.axisOf(target) === "count" ? `${count(lag)} readings` : duration(lag);

/** A name's end tells it from its neighbours. */
const shortened = (name) =>
  [...name].length > LONGEST_NAME ? `…${[...name].slice(1 - LONGEST_NAME).join("")}` : name;

/** The sets of links that share no stream. Each is drawn by itself, so that they can wrap. */
function families(links) {
  let found = [];
  for (const link of links) {
    const touches = (family) =>
      family.some((each) =>
        [each.source, each.target].some((name) => name === link.source || name === link.target),
      );
    found = [...found.filter((family) => !touches(family)), [...found.filter(touches).flat(), link]];
  }
  return found.sort((a, b) => b.length - a.length || a[0].target.localeCompare(b[0].target));
}

function place(links) {
  const names = [...new Set(links.flatMap((link) => [link.source, link.target]))];
  const graph = new Graph();
  graph.setGraph({ nodesep: 14, ranksep: 44, marginx: 4, marginy: 4 });
  // dagre keeps its nodes in a plain object, where some names would clash with JavaScript's own.
  const id = (name) => `n${names.indexOf(name)}`;
  for (const name of names)
    graph.setNode(id(name), { name, width: 20 + LETTER * shortened(name).length, height: BOX_HEIGHT });
  const edges = links.map((link) => ({ width: 60, height: 15, labelpos: "c", link }));
  for (const edge of edges) graph.setEdge(id(edge.link.source), id(edge.link.target), edge);
  layout(graph);
  return { ...graph.graph(), nodes: names.map((name) => graph.node(id(name))), edges };
}

function Family({ links, current }) {
  const { width, height, nodes, edges } = useMemo(() => place(links), [JSON.stringify(links)]);
  return html`
    <div class="scroll">
      <svg class="graph" width=${width} height=${height} role="group" aria-label="Links; the table lists them">
        <marker id="link-head" viewBox="0 0 10 10" refX="9" refY="5" orient="auto" markerUnits="userSpaceOnUse"
          markerWidth="10" markerHeight="10"><path d="M0,0L10,5L0,10z" /></marker>
        ${edges.map(
          ({ points, link }) => html`
          <polyline class="arrow ${link.broken ? "broken" : ""}" points=${points.map(({ x, y }) => `${x},${y}`).join(" ")}
            stroke-width=${1 + 2 * Math.min(1, link.bits)} marker-end="url(#link-head)" />`,
        )}
        ${edges.map(
          ({ x, y, link }) => html`
          <g class="label" transform="translate(${x},${y})"><rect x="-30" y="-8" width="60" height="16" /><text>${lagOf(link)}</text></g>`,
        )}
        ${nodes.map(
          ({ name, x, y, width }) => html`
          <a class="node ${name === current ? "lit" : ""}" href=${streamLink(name)} transform="translate(${x},${y})">
            <title>${name}</title>
            <rect x=${-width / 2} y=${-BOX_HEIGHT / 2} width=${width} height=${BOX_HEIGHT} rx="8" /><text>${shortened(name)}</text>
          </a>`,
        )}
      </svg>
    </div>`;
}

const byName = (a, b) => a.target.localeCompare(b.target) || a.source.localeCompare(b.source);

const Links = ({ links, current }) => html`
  <div class="families">
    ${families(links.toSorted(byName)).map((family) => html`<${Family} links=${family} current=${current} />`)}
  </div>
  <${Table} label="Links" head=${[["This stream"], ["helps to predict"], ["Lag", "number"], ["Bits", "number"]]}>
    ${links.map(
      (link) => html`
      <tr>
        <td class="name"><${StreamLink} name=${link.source} /></td>
        <td class="name"><${StreamLink} name=${link.target} /> ${link.broken && html`<span class="badge alarm">broken</span>`}</td>
        <td class="number">${lagOf(link)}</td>
        <td class="number">${bits(link.bits)}</td>
      </tr>`,
    )}
  <//>
  <p class="about">The lag is how much later the second stream follows. The bits are how much less each of its readings surprises.</p>`;

export function StreamLinks({ name }) {
  const { data } = usePolled(() => source.links(name), 10, [name]);
  if (!data?.links.length) return null;
  return html`<${Card} id="links" title="Linked streams" about=${ABOUT}><${Links} links=${data.links.slice(0, PAGE)} current=${name} /><//>`;
}

export function LinksView({ query }) {
  const { data, error } = usePolled(() => source.links(), 5);
  const offset = offsetOf(query);
  document.title = "Links · predinf";
  const none = source.live
    ? "No link has been found yet. It takes some hundreds of readings of both streams."
    : "No link was found.";
  return html`
    <h1 class="hidden">Links</h1>
    <${Card} id="links" title="Links" about=${ABOUT}>
      ${!data && html`<${Loading} error=${error} />`}
      ${data?.links.length === 0 && html`<${Waiting}>${none}<//>`}
      ${data?.links.length > 0 && html`<${Links} links=${data.links.slice(offset, offset + PAGE)} />`}
      ${data && html`<${Pager} offset=${offset} size=${PAGE} matched=${data.links.length} />`}
    <//>`;
}
