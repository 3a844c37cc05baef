// Single incidents, each drawn from the readings that were stored with it: those of a group, or of a stream.
import { useMemo, useState } from "preact/hooks";
import { Actions } from "predinf/actions";
import { plural } from "predinf/format";
import { Facts } from "predinf/incidents";
import { usePolled } from "predinf/polling";
import { link } from "predinf/route";
import { source } from "predinf/source";
import { Timeline } from "predinf/timeline";
import { Card, html, Loading, offsetOf, Pager, StreamLink, Waiting } from "predinf/ui";

const [STREAM_PAGE, GROUP_PAGE, DRAWN_AT_FIRST] = [5, 20, 3];

const READINGS_BEFORE = 60;

function Stored({ id, stream }) {
  const { data, error } = usePolled(() => source.incident(id), 3, [id]);
  // A report has the stream's every reading, so its chart starts zoomed in.
  const focus = useMemo(() => (source.live ? null : data), [data]);
  if (!data) return html`<${Loading} error=${error} />`;
  if (!(data.readings?.time.length > 1)) return html`<${Waiting}>No readings were stored with it.<//>`;
  const first = Math.max(1, data.reading - READINGS_BEFORE + 1);
  return html`<${Timeline} name=${data.stream} readings=${data.readings} first=${first} incidents=${[data]} focus=${focus}
    unit=${stream?.unit} holds=${stream?.modes.length > 0} />`;
}

/** `stream` is given on the stream's own page. With `onZoom`, it is shown on another chart instead of its own. */
function Incident({ incident, stream, drawn, onZoom }) {
  const [chosen, setChosen] = useState(null);
  const ofDevice = incident.kind === "offline"; // It has neither a stream nor readings.
  const shown = !onZoom && !ofDevice && (chosen ?? drawn);
  const event = html`<a class="more" href=${link("/incident", { id: incident.group })}>The whole event</a>`;
  const button = onZoom
    ? html`<button onClick=${() => onZoom(incident)}>Zoom to it</button>`
    : html`<button aria-expanded=${shown} onClick=${() => setChosen(!shown)}>${shown ? "Hide" : "Show"} readings</button>`;
  return html`
    <li class=${incident.open ? incident.severity : ""}>
      ${!ofDevice && button}
      ${!stream && html`<h3>${ofDevice ? incident.stream : html`<${StreamLink} name=${incident.stream} />`}</h3>`}
      <p>${incident.reason}</p>
      <${Facts} incident=${incident} stream=${incident.stream} />
      ${incident.end_reason && html`<small>How it ended: ${incident.end_reason}</small>`}
      ${shown && html`<${Stored} id=${incident.id} stream=${stream} />`}
      ${shown && stream && html`<${Actions} ...${incident} streams=${[incident.stream]} />`}
      ${stream && !source.only && (shown || onZoom) && event}
    </li>`;
}

export function StreamIncidents({ incidents, stream, onZoom }) {
  const [offset, setOffset] = useState(0);
  const none = stream.status === "learning" ? "No alarm is raised while it is learning." : "There are none.";
  return html`
    <${Card} id="incidents" title="Incidents" about=${incidents.length > 1 && "Newest first."}>
      ${!incidents.length && html`<small>${none}</small>`}
      <ol class="items">
        ${incidents.slice(offset, offset + STREAM_PAGE).map(
          (incident, index) => html`
          <${Incident} key=${incident.id} incident=${incident} stream=${stream} drawn=${offset + index === 0} onZoom=${onZoom} />`,
        )}
      </ol>
      <${Pager} offset=${offset} size=${STREAM_PAGE} matched=${incidents.length} move=${setOffset} />
    <//>`;
}

async function loadGroup(id) {
  const [{ groups }, { incidents }] = await Promise.all([
    source.groups({ group: id }),
    source.incidents({ group: id }),
  ]);
  // What began first is likeliest to be the cause.
  const members = incidents.toSorted((a, b) => a.severity.localeCompare(b.severity) || a.start - b.start);
  return { group: groups[0], members };
}

export function GroupView({ query }) {
  const { data, error } = usePolled(() => loadGroup(query.id), 2, [query.id]);
  document.title = "Incident · predinf";
  if (!data) return html`<${Loading} error=${error} />`;
  const [{ group, members }, offset] = [data, offsetOf(query)];
  if (!group)
    return html`<${Waiting}>The history has no such incident. <a href="#/incidents">See all incidents.</a><//>`;
  const label = members.every((each) => each.label === members[0].label) ? members[0]?.label : null;
  return html`
    <section id="group" class="card ${group.open ? group.severity : ""}">
      <h1>${group.reason}</h1>
      <${Facts} incident=${{ ...group, label }} stream=${group.streams[0]} />
      ${group.end_reason && html`<p>${group.end_reason}</p>`}
      <${Actions} ...${group} label=${label} />
    </section>
    <${Card} id="members" title="${plural(group.incidents, "incident")} in this event"
      about="The incident is shaded. A band shows what was expected of each reading, nine times in ten.">
      <ol class="items">
        ${members.slice(offset, offset + GROUP_PAGE).map(
          (incident, index) => html`
          <${Incident} key=${incident.id} incident=${incident} drawn=${index < DRAWN_AT_FIRST} />`,
        )}
      </ol>
      <${Pager} offset=${offset} size=${GROUP_PAGE} matched=${members.length} />
    <//>`;
}
