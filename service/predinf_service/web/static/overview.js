// What is wrong, and then every stream, a page at a time. The daemon searches and sorts.
import { bits, count, measured, plural } from "predinf/format";
import { Attention } from "predinf/incidents";
import { usePolled } from "predinf/polling";
import { changeQuery } from "predinf/route";
import { source } from "predinf/source";
import { ago, period } from "predinf/time";
import { html, Loading, offsetOf, Pager, Search, Status, StreamLink, Table, Waiting } from "predinf/ui";

const PAGE = 50;
const COLUMNS = {
  name: ["Stream", ""],
  attention: ["Status", "status"],
  time: ["Last reading", "number"],
  n: ["Readings", "number roomy"],
  states: ["States", "number roomy", "How many situations its machine tells apart"],
  predictive_information: [
    html`I<sub>pred</sub>, bits`,
    "number roomy",
    "How much its past tells about its future",
  ],
  entropy_rate: ["Entropy rate", "number roomy", "The bits of each reading that cannot be foreseen"],
};

const headings = ({ sort, reverse }) =>
  Object.entries(COLUMNS).map(([key, [text, style, meaning]]) => {
    const choose = () => changeQuery({ sort: key, reverse: key === sort && !reverse });
    const order = (key === "name") === reverse ? "descending" : "ascending";
    return [
      html`<button title=${meaning} onClick=${choose}>${text}</button>`,
      style,
      key === sort ? order : null,
    ];
  });

function Row({ row }) {
  const open = row.incident ?? row.notice;
  const axis = source.axisOf(row.stream);
  return html`
    <tr>
      <td class="name">
        <${StreamLink} name=${row.stream} />
        ${open && html`<small class="roomy">${open.reason}</small>`}
        ${open && axis !== "count" && html`<small class="roomy">${period({ start: open.time, open: true }, axis)}</small>`}
      </td>
      <td class="status"><${Status} stream=${row} /></td>
      <td class="number">
        <span class="value">${measured(row.value, row.unit)}</span>
        <small>${[row.mode !== row.value && row.mode, source.live && ago(row.time)].filter(Boolean).join(" · ")}</small>
      </td>
      <td class="number roomy">${count(row.n)}</td>
      <td class="number roomy">${count(row.states)}</td>
      <td class="number roomy">${bits(row.predictive_information)}</td>
      <td class="number roomy">${bits(row.entropy_rate)}</td>
    </tr>`;
}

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

const Streams = ({ listing: { streams, matched, selection } }) => html`
  <${Table} label="Streams" head=${headings(selection)}>
    ${streams.map((row) => html`<${Row} key=${row.stream} row=${row} />`)}
  <//>
  ${!matched && html`<${Waiting}>No stream matches.<//>`}
  <${Pager} offset=${selection.offset} size=${PAGE} matched=${matched} />`;

export function Overview({ query, status }) {
  const selection = {
    search: query.search ?? "",
    sort: Object.hasOwn(COLUMNS, query.sort) ? query.sort : "attention",
    reverse: Boolean(query.reverse),
    offset: offsetOf(query),
    limit: PAGE,
  };
  // Rows travel with the selection that they answer, so the headings and the pager cannot belie them.
  const load = async () => ({ ...(await source.streams(selection)), selection });
  const { data, error } = usePolled(load, 1, [selection]);
  document.title = data?.incidents && source.live ? `(${data.incidents}) predinf` : "predinf";
  if (data?.total === 0 && source.live && !data.missing?.length)
    return html`<${FirstSteps} status=${status} />`;
  return html`
    <h1 class="hidden">Streams</h1>
    ${data?.missing?.length > 0 && html`<p class="banner">No answer from ${data.missing.join(", ")}, so some streams are missing.</p>`}
    <${Attention} />
    <section class="card" id="streams">
      <div class="controls">
        <h2>${data ? plural(data.total, "stream") : "Streams"}${data?.learning > 0 && `, ${count(data.learning)} still learning`}</h2>
        <${Search} label="Search streams" value=${query.search} />
      </div>
      ${data ? html`<${Streams} listing=${data} />` : html`<${Loading} error=${error} />`}
    </section>`;
}
