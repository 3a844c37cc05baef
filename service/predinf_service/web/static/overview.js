// Every stream, a page at a time. The daemon searches and sorts, so 10,000 cost no more than 50.
import { useEffect, useRef, useState } from "preact/hooks";
import { ago, bits, count, reading } from "predinf/format";
import { every, source } from "predinf/source";
import { html, Meter, Name, Status, streamLink, Table, Tile, usePolled, Waiting } from "predinf/ui";

const PAGE = 50;
const SORTS = {
  attention: "Needs attention",
  name: "Name",
  n: "Readings",
  states: "States",
  predictive_information: "Predictive information",
  entropy_rate: "Entropy rate",
};
const HEAD = [
  ["Stream"],
  ["Status", "status"],
  ["Last value", "number"],
  ["Readings", "number roomy"],
  ["States", "number roomy"],
  [html`I<sub>pred</sub>, bits`, "number roomy"],
  ["Entropy rate", "number roomy"],
  ["Anomaly", "roomy"],
];

// Coming back from a stream finds the list as it was left.
let lastQuery = { search: "", sort: "attention", offset: 0, limit: PAGE };

const Row = ({ row }) => html`
  <tr>
    <td class="name">
      <a href=${streamLink(row.stream)}><${Name} name=${row.stream} /></a>
      ${row.incident && html`<small>${row.incident.reason}</small>`}
    </td>
    <td class="status"><${Status} stream=${row} /></td>
    <td class="number">
      <span class="value" title=${row.value}>${reading(row.value, 7)}</span>
      ${source.live && html`<small>${ago(row.time)}</small>`}
    </td>
    <td class="number roomy">${count(row.n)}</td>
    <td class="number roomy">${count(row.states)}</td>
    <td class="number roomy">${bits(row.predictive_information)}</td>
    <td class="number roomy">${bits(row.entropy_rate)}</td>
    <td class="roomy">
      <${Meter} share=${row.anomaly_score} label="Anomaly score" tone=${row.incident ? "bad" : ""} />
    </td>
  </tr>`;

const FirstSteps = ({ status }) => html`
  <section class="card narrow" id="first-steps">
    <h1>No readings yet</h1>
    <p>A stream appears here with its first reading. Retained messages are old news and do not count.</p>
    <p>To try it, publish a few readings to the broker:</p>
    <pre>mosquitto_pub -t ${status?.prefix ?? "predinf"}/in/door -m '["open", "shut", "open", "shut"]'</pre>
    <p>If your sensors are publishing already, see <a href="#/skipped">what was skipped and why</a>, and check
      the daemon's <code>--broker</code> and <code>--subscribe</code>. With no sensors at hand,
      run <code>predinf demo</code>.</p>
  </section>`;

function Pager({ offset, matched, move }) {
  if (matched <= PAGE && !offset) return null;
  const last = Math.min(offset + PAGE, matched);
  return html`
    <div class="pager">
      <button disabled=${!offset} onClick=${() => move(Math.max(0, offset - PAGE))}>Previous</button>
      <span>${count(Math.min(offset + 1, last))}–${count(last)} of ${count(matched)}</span>
      <button disabled=${last >= matched} onClick=${() => move(offset + PAGE)}>Next</button>
    </div>`;
}

function useSlashToFocus() {
  const field = useRef();
  useEffect(() => {
    function focus(event) {
      if (event.key !== "/" || event.target === field.current) return;
      event.preventDefault();
      field.current?.focus();
    }
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  return field;
}

export function Overview({ status }) {
  const [query, setQuery] = useState(lastQuery);
  const change = (part) => setQuery((lastQuery = { ...lastQuery, offset: 0, ...part }));
  const { data } = usePolled(() => source.streams(query), every(1), [query]);
  const searchField = useSlashToFocus();
  document.title = data?.incidents ? `(${data.incidents}) predinf` : "predinf";
  if (!data) return html`<${Waiting}>Loading…<//>`;
  if (!data.total && source.live) return html`<${FirstSteps} status=${status} />`;
  return html`
    <h1 class="hidden">Streams</h1>
    <dl class="tiles">
      <${Tile} label="Streams" value=${count(data.total)} />
      <${Tile} label="Open incidents" value=${count(data.incidents)} tone=${data.incidents ? "bad" : ""} />
      <${Tile} label="Still learning" value=${count(data.learning)} />
    </dl>
    <section class="card" id="streams">
      <div class="controls">
        <input type="search" ref=${searchField} placeholder="Search streams (/)" aria-label="Search streams"
          value=${query.search} onInput=${(event) => change({ search: event.target.value })} />
        <label>Sort by
          <select value=${query.sort} onChange=${(event) => change({ sort: event.target.value })}>
            ${Object.entries(SORTS).map(([key, text]) => html`<option value=${key}>${text}</option>`)}
          </select>
        </label>
      </div>
      <${Table} label="Streams" head=${HEAD}>
        ${data.streams.map((row) => html`<${Row} key=${row.stream} row=${row} />`)}
      <//>
      ${!data.matched && html`<${Waiting}>No stream matches.<//>`}
      <${Pager} offset=${query.offset} matched=${data.matched} move=${(offset) => change({ offset })} />
    </section>`;
}
