// What arrived and did not become a reading.
import { useState } from "preact/hooks";
import { count } from "predinf/format";
import { every, source } from "predinf/source";
import { Card, html, Table, usePolled, Waiting } from "predinf/ui";

const SHOWN = 200;

export function Skipped() {
  const [search, setSearch] = useState("");
  const { data } = usePolled(source.skipped, every(3), []);
  document.title = "Skipped · predinf";
  if (!data) return html`<${Waiting}>Loading…<//>`;
  const rows = data.skipped.filter(({ name, reason }) =>
    `${name} ${reason}`.toLowerCase().includes(search.toLowerCase()),
  );
  return html`
    <h1 class="hidden">Skipped</h1>
    <${Card} id="skipped" title="Skipped topics and fields"
      about="These arrived but were not learned. The configuration file can include or exclude any name.">
      <div class="controls">
        <input type="search" placeholder="Search names and reasons" aria-label="Search what was skipped"
          value=${search} onInput=${(event) => setSearch(event.target.value)} />
      </div>
      <${Table} label="Skipped" head=${[["Topic or field"], ["Why"], ["Times", "number"]]}>
        ${rows.slice(0, SHOWN).map(
          (row) => html`
          <tr>
            <td class="name">${row.name}</td>
            <td>${row.reason}</td>
            <td class="number">${count(row.count)}</td>
          </tr>`,
        )}
      <//>
      ${!rows.length && html`<${Waiting}>${search ? "Nothing matches." : "Nothing has been skipped."}<//>`}
      ${rows.length > SHOWN && html`<${Waiting}>Search to find the other ${count(rows.length - SHOWN)}.<//>`}
    <//>`;
}
