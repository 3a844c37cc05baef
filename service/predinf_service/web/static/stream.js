// One stream: what it is doing and what is wrong, and then the cards of the other modules.
import { useState } from "preact/hooks";
import { Forget, Mute } from "predinf/actions";
import { Forecast } from "predinf/forecast";
import { measured } from "predinf/format";
import { StreamIncidents } from "predinf/incident";
import { StreamLinks } from "predinf/links";
import { Modes } from "predinf/modes";
import { usePolled } from "predinf/polling";
import { source } from "predinf/source";
import { Theory } from "predinf/theory";
import { about, ago, moment, period } from "predinf/time";
import { Timeline } from "predinf/timeline";
import { Card, html, Loading, Name, Status, Waiting } from "predinf/ui";

const MOST_INCIDENTS = 200;

function Now({ stream }) {
  const { value, unit, mode, time } = stream;
  const axis = source.axisOf(stream.stream);
  const left = stream.incident ? null : (stream.remaining ?? stream.time_left);
  const doing = [
    mode && mode !== value && `in the mode “${mode}”`,
    left && `${about(left.expected, left.interval)} left`,
  ];
  const when = [source.live && ago(time), time != null && axis !== "count" && moment(time, axis)];
  return html`
    <p id="now">
      <strong>${value == null ? "No value" : measured(value, unit)}</strong>
      <span>${doing.filter(Boolean).join(", ")}</span>
      <small>${["Last reading", ...when.filter(Boolean)].join(" · ")}</small>
    </p>`;
}

function Trouble({ stream }) {
  const open = stream.incident ?? stream.notice;
  const axis = source.axisOf(stream.stream);
  if (!open) return null;
  return html`
    <div class="banner ${open.severity}">
      <span role="alert">${open.reason}</span>
      ${axis !== "count" && html`<small>${period({ start: open.time, open: true }, axis)}</small>`}
    </div>`;
}

function Readings({ stream, incidents, focus }) {
  const { recent } = stream;
  const explanation = [
    recent.low.some((low) => low != null) &&
      "Nine readings in ten should fall in the band, which was predicted before each came.",
    "Surprise is how unlikely a reading was thought to be. Incidents are shaded. Drag to zoom.",
    recent.back[0] >= recent.back.length &&
      "The file is too long to keep whole: away from alarms, only the extremes are here.",
  ];
  return html`
    <${Card} id="readings" title=${source.live ? "Recent readings" : "Readings"} about=${explanation.filter(Boolean).join(" ")}>
      ${
        recent.time.length < 2
          ? html`<${Waiting}>Waiting for readings.<//>`
          : html`<${Timeline} name=${stream.stream} readings=${recent} first=${stream.n - recent.back[0]} incidents=${incidents}
              focus=${focus} unit=${stream.unit} holds=${stream.modes.length > 0} moving=${source.live} />`
      }
    <//>`;
}

/** The stream's own incidents, each with the number of the reading that ended it where that is known. */
function useIncidents(name, alarms = []) {
  const limit = source.live ? MOST_INCIDENTS : undefined;
  const { data } = usePolled(() => source.incidents({ stream: name, limit }), 2, [name]);
  const ends = new Map(alarms.filter(({ event }) => event === "end").map(({ id, n }) => [id, n]));
  return data?.incidents
    .filter((each) => each.stream === name)
    .map((each) => ({ ...each, last: ends.get(each.alarm_id) }));
}

export function StreamView({ name }) {
  const { data: stream, error } = usePolled(() => source.stream(name), 1, [name]);
  const incidents = useIncidents(name, stream?.alarms);
  const [focus, setFocus] = useState(null);
  document.title = `${name} · predinf`;
  if (error?.status === 404) return html`<${Waiting}>${error.message} <a href="#/">See all streams.</a><//>`;
  if (!stream) return html`<${Loading} error=${error} />`;
  function zoomTo(incident) {
    setFocus({ ...incident });
    document.getElementById("readings").scrollIntoView({ block: "nearest" });
  }
  return html`
    <div class="heading">
      <h1><${Name} name=${name} /></h1>
      ${(source.live || stream.status !== "ready") && html`<${Status} stream=${stream} />`}
      ${source.live && html`<div class="actions"><${Mute} streams=${[name]} /><${Forget} name=${name} /></div>`}
    </div>
    <${Trouble} stream=${stream} />
    <${Now} stream=${stream} />
    ${stream.modes.length > 0 && html`<${Modes} stream=${stream} />`}
    <div class="cards">
      <${Readings} stream=${stream} incidents=${incidents ?? []} focus=${focus} />
      <${Forecast} stream=${stream} />
    </div>
    ${incidents && html`<${StreamIncidents} incidents=${incidents} stream=${stream} onZoom=${!source.live && zoomTo} />`}
    <${StreamLinks} name=${name} />
    <${Theory} stream=${stream} incidents=${incidents ?? []} />`;
}
