// The ε-machine: as it is, as it was before the last incident, and its states as a table.
import { useState } from "preact/hooks";
import { percent, plural } from "predinf/format";
import { Graph } from "predinf/graph";
import { usePolled } from "predinf/polling";
import { source } from "predinf/source";
import { moment } from "predinf/time";
import { Card, html, Table } from "predinf/ui";

// Chances that have moved by less than this are the same machine, measured again.
const LEAST_CHANGE = 0.15;

const Words = ({ words, spell }) =>
  words.slice(0, 3).map((symbols) => html`<code>${symbols.length ? spell(symbols) : "anything"}</code> `);

export const Chances = ({ chances }) =>
  chances
    .slice(0, 3)
    .map(([text, p]) => html`<span class="chance"><code>${text}</code> ${percent(p)}</span> `);

/** A small machine's state may give one symbol on its way to several others. */
function nextSymbols(edges) {
  const totals = [...Map.groupBy(edges, (edge) => edge.symbol)].map(([symbol, same]) => [
    symbol,
    same.reduce((sum, edge) => sum + edge.probability, 0),
  ]);
  return totals.sort((a, b) => b[1] - a[1]);
}

export function States({ machine, current, spell }) {
  const leaving = Map.groupBy(machine.edges, (edge) => edge.from);
  return html`
    <${Table} label="States" head=${[["State"], ["Time in it", "number"], ["Reached after"], ["Then comes"]]}>
      ${machine.states.map(
        (state) => html`
        <tr key=${state.id} class=${state.id === current ? "lit" : ""}>
          <td>${state.id}</td>
          <td class="number">${percent(state.probability)}</td>
          <td><${Words} words=${state.pasts} spell=${spell} /></td>
          <td><${Chances} chances=${nextSymbols(leaving.get(state.id) ?? [])} /></td>
        </tr>`,
      )}
    <//>`;
}

function differ(one, other) {
  const chances = ({ edges }) =>
    new Map(edges.map(({ from, symbol, to, probability }) => [`${from} ${to} ${symbol}`, probability]));
  const [ours, theirs] = [one, other].map(chances);
  return [...ours.keys(), ...theirs.keys()].some(
    (key) => Math.abs((ours.get(key) ?? 0) - (theirs.get(key) ?? 0)) > LEAST_CHANGE,
  );
}

/** The incident that began the stream's last alarming event, with the machine of that moment. */
function useEarlier(incidents) {
  const judged = incidents.filter(({ kind }) => kind !== "silent");
  const group = (judged.find(({ severity }) => severity === "alarm") ?? judged[0])?.group;
  const id = judged.findLast((each) => each.group === group)?.id;
  return usePolled(async () => id && source.incident(id), 60, [id]).data;
}

function SizeChoice({ small, full, inFull, choose }) {
  const sentence = inFull
    ? `The full machine has ${full.states.length} states.`
    : `Simplified from ${full.states.length} states to ${small.states.length}, which keep ${percent(small.efficiency)} ` +
      `of what a memory of ${plural(small.past, "reading")} can predict.`;
  return html`
    <p class="actions">
      <small>${sentence}</small>
      <button onClick=${() => choose(!inFull)}>Show the ${inFull ? "small" : "full"} machine</button>
    </p>`;
}

export function Machine({ stream, incidents, spell, named }) {
  const [listed, setListed] = useState(false);
  const [inFull, setInFull] = useState(false);
  const earlier = useEarlier(incidents);
  const { machine: full, small_machine: small } = stream;
  const [machine, current] = small && !inFull ? [named(small), small.state] : [named(full), stream.state];
  const changed = earlier?.machine && differ(earlier.machine, full);
  const symbol = stream.kind === "number" ? "a range of values" : "a symbol";
  const reached = machine.states.find(({ id }) => id === current)?.pasts ?? [];
  const present = html`It is in ${current}, which is reached after <${Words} words=${reached.slice(0, 1)} spell=${spell} />`;
  return html`
    <${Card} id="machine" title="The machine"
      about="A circle is a state: all that is worth remembering of the past. An arrow is ${symbol} that can come next, with its chance. The present state is lit.">
      ${small && html`<${SizeChoice} small=${small} full=${full} inFull=${inFull} choose=${setInFull} />`}
      <div class=${changed ? "halves" : ""}>
        ${
          changed &&
          html`
          <div id="machine-before">
            <h3>Before the incident at ${moment(earlier.start, source.axisOf(stream.stream))}</h3>
            <${Graph} machine=${earlier.machine} />
          </div>`
        }
        <div id="machine-now">
          ${changed && html`<h3>${source.live ? "Now" : "At the end of the file"}</h3>`}
          <${Graph} machine=${machine} current=${current} />
        </div>
      </div>
      <p class="present">${current ? present : "Its present state is not known yet."}</p>
      <details onToggle=${(event) => setListed(event.target.open)}>
        <summary>${plural(machine.states.length, "state")}, and the pasts that lead there</summary>
        ${listed && html`<${States} machine=${machine} current=${current} spell=${spell} />`}
      </details>
    <//>`;
}
