// What arrived and did not become a reading, and what to do about it.
import { count, plural, searcher } from "predinf/format";
import { usePolled } from "predinf/polling";
import { source } from "predinf/source";
import { ago, moment } from "predinf/time";
import { Card, html, Loading, Name, offsetOf, Pager, Search, Waiting } from "predinf/ui";

const PAGE = 50;
const ABOUT = source.live
  ? "These topics and fields arrive, but are not learned."
  : "These columns, fields and cells were not learned. To learn a column, name it with --column.";

// TOML has its plain keys first, each once, and then its tables.
const placeOf = (rule) => (rule.startsWith("[") ? "at the end" : "to the include list at the top");

const Rule = ({ rule }) => html`
  <p>To learn it, add this ${placeOf(rule)} of the <code>--config</code> file, and restart:</p>
  <pre>${rule}</pre>`;

const Row = ({ row, advice }) => html`
  <li>
    <div class="facts">
      <strong><${Name} name=${row.name} /></strong>
      <span class="badge">${row.reason}</span>
      <small title=${row.time && moment(row.time)}>${plural(row.count, "time")}${row.time != null && `, last ${ago(row.time)}`}</small>
    </div>
    ${row.sample != null && html`<p><small>It sent </small><samp>${row.sample}</samp></p>`}
    ${advice && html`<p>${advice}</p>`}
    ${row.rule && html`<${Rule} rule=${row.rule} />`}
  </li>`;

const Rows = ({ rows, advice = {} }) => html`
  <ul class="items">
    ${rows.map((row) => html`<${Row} key="${row.reason} ${row.name}" row=${row} advice=${advice[row.reason]} />`)}
  </ul>`;

export function SkippedView({ query }) {
  const { data, error } = usePolled(source.skipped, 3);
  document.title = "Skipped · predinf";
  if (!data) return html`<${Loading} error=${error} />`;
  const [found, offset] = [searcher(query.search ?? ""), offsetOf(query)];
  const matched = data.skipped.filter(({ name, reason }) => found(`${name} ${reason}`));
  const { whole = [], partly = [] } = Object.groupBy(matched, (row) => (row.learned ? "partly" : "whole"));
  return html`
    <h1 class="hidden">Skipped</h1>
    <${Card} id="skipped" title="Skipped" about=${ABOUT}>
      <div class="controls"><${Search} label="Search names and reasons" value=${query.search} /></div>
      <${Rows} rows=${whole.slice(offset, offset + PAGE)} advice=${data.advice} />
      ${!whole.length && html`<${Waiting}>${query.search ? "Nothing matches." : "Nothing is left out."}<//>`}
      <${Pager} offset=${offset} size=${PAGE} matched=${whole.length} />
      ${
        partly.length > 0 &&
        html`
        <details>
          <summary>${count(partly.length)} more that are learned, apart from some messages</summary>
          <${Rows} rows=${partly.slice(0, PAGE)} advice=${data.advice} />
          ${partly.length > PAGE && html`<${Waiting}>Search to find the others.<//>`}
        </details>`
      }
    <//>
    ${
      data.warnings?.length > 0 &&
      html`<${Card} id="warnings" title="Warnings"><ul class="items">${data.warnings.map((text) => html`<li>${text}</li>`)}</ul><//>`
    }`;
}
