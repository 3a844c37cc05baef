// Incidents by group: those that need attention, and the whole history.
import { Acknowledge, Mutes } from "predinf/actions";
import { plural } from "predinf/format";
import { usePolled } from "predinf/polling";
import { changeQuery, link } from "predinf/route";
import { source } from "predinf/source";
import { period } from "predinf/time";
import { Card, html, Kind, Loading, offsetOf, Pager, Search, Waiting } from "predinf/ui";

const [PAGE, MOST_OPEN, MOST_RECENT] = [25, 5, 3];

/** The kind, the time and the state of an incident or a group. */
export function Facts({ incident, stream, children }) {
  const { acknowledged, muted, imported, label } = incident;
  const marks = [
    acknowledged && "acknowledged",
    muted && "muted",
    imported && "imported",
    label && `labelled ${label}`,
  ];
  return html`
    <div class="facts">
      <${Kind} incident=${incident} past=${!source.live} />
      <small>${period(incident, source.axisOf(stream))}</small>
      ${marks.filter(Boolean).map((mark) => html`<span class="badge">${mark}</span>`)}
      ${children}
    </div>`;
}

const Groups = ({ groups }) => html`
  <ol class="items">
    ${groups.map(
      (group) => html`
      <li key=${group.id} class=${group.open ? group.severity : ""}>
        <a href=${link("/incident", { id: group.id })}>${group.reason}</a>
        <${Facts} incident=${group} stream=${group.streams[0]}>
          ${group.severity === "alarm" && html`<${Acknowledge} ...${group} />`}
        <//>
      </li>`,
    )}
  </ol>`;

const More = ({ text, severity }) =>
  html`<a class="more" href=${link("/incidents", { severity })}>${text}</a>`;

const Lately = ({ groups }) => html`
  <h3>${source.live ? "Lately" : "Notices"}</h3>
  <${Groups} groups=${groups} />
  <${More} text="All incidents" />`;

async function loadAttention() {
  const [first, ended, notices] = await Promise.all([
    source.groups({ severity: "alarm", open: true, limit: MOST_OPEN }),
    source.live ? source.groups({ severity: "alarm", open: false, limit: MOST_RECENT }) : { groups: [] },
    source.groups({ severity: "notice", limit: MOST_RECENT }),
  ]);
  // Notices fill the room that alarms leave.
  const recent = [...ended.groups, ...notices.groups].slice(0, MOST_RECENT).sort((a, b) => b.start - a.start);
  return { ...first, recent };
}

/** The open alarms, or in a report all of them, and what happened lately. */
export function Attention() {
  const { data } = usePolled(loadAttention, 2);
  if (!data) return null;
  const { groups, matched, recent } = data;
  const titles = source.live
    ? ["No alarm is open", plural(matched, "open alarm")]
    : ["No alarms in this file", `${plural(matched, "alarm")} in this file`];
  return html`
    <section id="attention" class="card ${matched ? "alarm" : "good"}">
      <h2>${titles[Number(matched > 0)]}</h2>
      <${Groups} groups=${groups} />
      ${matched > groups.length && html`<${More} text="See the other ${matched - groups.length}" severity="alarm" />`}
      ${source.live && html`<${Mutes} />`}
      ${recent.length > 0 && html`<${Lately} groups=${recent} />`}
    </section>`;
}

export function IncidentsView({ query }) {
  const { search, severity } = query;
  const selection = { search, severity, offset: offsetOf(query), limit: PAGE };
  const load = async () => ({ ...(await source.groups(selection)), offset: selection.offset });
  const { data, error } = usePolled(load, 2, [selection]);
  document.title = "Incidents · predinf";
  return html`
    <h1 class="hidden">Incidents</h1>
    <${Card} id="history" title="Incidents"
      about="One entry for each event, newest first. An alarm is worth waking for; a notice is only kept here.">
      <div class="controls">
        <${Search} label="Search streams and reasons" value=${search} />
        <select aria-label="Severity" value=${severity ?? ""} onChange=${(event) => changeQuery({ severity: event.target.value })}>
          <option value="">Alarms and notices</option><option value="alarm">Alarms</option><option value="notice">Notices</option>
        </select>
      </div>
      ${source.live && html`<${Mutes} />`}
      ${!data && html`<${Loading} error=${error} />`}
      ${data?.matched === 0 && html`<${Waiting}>${search || severity ? "Nothing matches." : "There are none."}<//>`}
      ${data && html`<${Groups} groups=${data.groups} /><${Pager} offset=${data.offset} size=${PAGE} matched=${data.matched} />`}
    <//>`;
}
