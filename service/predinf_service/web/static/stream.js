// One stream: its headline figures, what comes next, its incidents, and the cards of the other modules.
import { useState } from "preact/hooks";
import { InformationHistory, Learning, Subextensive } from "predinf/curves";
import {
  ago,
  bits,
  count,
  duration,
  estimate,
  isClock,
  moment,
  percent,
  reading,
  speller,
} from "predinf/format";
import { Hierarchy } from "predinf/hierarchy";
import { Machine } from "predinf/machine";
import { Readings } from "predinf/readings";
import { every, source } from "predinf/source";
import { Card, html, kindOf, Meter, Name, Status, Tile, usePolled, Waiting } from "predinf/ui";

const LIKELIEST = 6;

/** Start and end events, paired. An incident whose start is forgotten has only an end. */
function incidentsOf(alarms) {
  return [...Map.groupBy(alarms, (alarm) => alarm.id).values()].map((events) => {
    const [start, end] = ["start", "end"].map((name) => events.find(({ event }) => event === name));
    return { ...(start ?? end), start, end };
  });
}

function Figures({ stream }) {
  const { information } = stream;
  const [low, high] = information.interval;
  return html`
    <dl class="tiles">
      <${Tile} label="Last reading" value=${reading(stream.value, 7)}
        note="${count(stream.n)} learned${source.live ? `, ${ago(stream.time)}` : ""}" />
      <${Tile} label="Predictive information" value=${bits(information.predictive_information)} unit="bits"
        note="95%: ${bits(low)} to ${bits(high)}${information.lower_bound ? ", or more" : ""}" />
      <${Tile} label="Entropy rate" value=${bits(information.entropy_rate)} unit="bits"
        note="of each reading cannot be foreseen" />
      <${Tile} label="States" value=${count(stream.machine.states.length)}
        note="capture ${percent(information.representation_efficiency)} of what is predictable" />
    </dl>`;
}

function Next({ prediction: { next, new_symbol: fresh, expected, interval } }) {
  const chances = Object.entries(next)
    .sort((a, b) => b[1] - a[1])
    .slice(0, LIKELIEST);
  const rest = 1 - fresh - chances.reduce((sum, [, p]) => sum + p, 0);
  const row = (text, p, style) => html`
    <li key=${text + style} class=${style}>
      <span title=${text}>${text}</span><${Meter} share=${p} label=${text} /><span>${percent(p)}</span>
    </li>`;
  return html`
    <${Card} id="next" title="What comes next" about="The forecast for the next reading.">
      ${
        expected != null &&
        interval &&
        html`
        <p class="forecast"><strong>${estimate(expected, interval)}</strong>
          <span>90%: ${estimate(interval[0], interval)} to ${estimate(interval[1], interval)}</span></p>`
      }
      <ul class="chances">
        ${chances.map(([symbol, p]) => row(symbol, p, ""))}
        ${rest > 0.005 && row("another", rest, "aside")}
        ${row("something new", fresh, "aside")}
      </ul>
    <//>`;
}

function period({ start, end }) {
  const when = (event) => moment(event.time ?? event.n);
  if (!start) return `until ${when(end)}`;
  if (!end) return `${when(start)}, still open`;
  return isClock(start.time)
    ? `${when(start)}, for ${duration(end.time - start.time)}`
    : `${when(start)} to ${when(end)}`;
}

const Incidents = ({ incidents, learning }) => html`
  <${Card} id="incidents" title="Incidents${incidents.length > 1 ? ` (${incidents.length})` : ""}"
    about="When the pattern broke, newest first.">
    ${!incidents.length && html`<${Waiting}>${learning ? "No alarm is raised while learning." : "None so far."}<//>`}
    <ol class="incidents" tabindex=${incidents.length > 1 ? 0 : -1}>
      ${incidents.toReversed().map(
        (incident) => html`
        <li key=${incident.id}>
          <span class="badge ${incident.end ? "" : "bad"}">${kindOf(incident)}</span>
          <small>${period(incident)}</small>
          <p>${incident.reason}</p>
        </li>`,
      )}
    </ol>
  <//>`;

function Forget({ name }) {
  const [failure, setFailure] = useState();
  function forget() {
    if (!confirm(`Forget all that was learned about ${name}? This cannot be undone.`)) return;
    source.forget(name).then(
      () => (location.hash = "#/"),
      (error) => setFailure(error.message),
    );
  }
  return html`<button id="forget" onClick=${forget}>Forget…</button>
    ${failure && html`<span class="badge bad" role="alert">${failure}</span>`}`;
}

export function StreamView({ name }) {
  const { data: stream, error } = usePolled(() => source.stream(name), every(1), [name]);
  document.title = `${name} · predinf`;
  if (error?.status === 404) return html`<${Waiting}>${error.message} <a href="#/">See all streams.</a><//>`;
  if (!stream) return html`<${Waiting}>${error?.message ?? "Loading…"}<//>`;
  const incidents = incidentsOf(stream.alarms);
  const spell = speller(Object.keys(stream.prediction.next));
  return html`
    <div class="heading">
      <h1><${Name} name=${name} /></h1>
      <${Status} stream=${stream} />
      ${source.live && html`<${Forget} name=${name} />`}
    </div>
    ${stream.incident && html`<p class="banner" role="alert">${stream.incident.reason}</p>`}
    <${Figures} stream=${stream} />
    <div class="cards ${stream.machine.states.length > 8 ? "large" : ""}">
      <${Machine} machine=${stream.machine} current=${stream.state} spell=${spell} />
      <${Readings} stream=${stream} incidents=${incidents} />
      <div class="side">
        <${Next} prediction=${stream.prediction} />
        <${Incidents} incidents=${incidents} learning=${stream.status === "learning"} />
      </div>
      <${InformationHistory} history=${stream.information_history} />
      <${Subextensive} curve=${stream.entropy_curve} />
      <${Learning} curve=${stream.learning_curve} />
      <${Hierarchy} name=${name} spell=${spell} />
    </div>`;
}
