// The pieces that every view is made of. Preact writes values as text, never as markup.
import htm from "htm";
import { h } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { count, plural } from "predinf/format";
import { changeQuery, streamLink } from "predinf/route";

export const html = htm.bind(h);

export const Card = ({ id, title, about, children }) => html`
  <section id=${id} class="card" aria-labelledby="${id}-title">
    <h2 id="${id}-title">${title}</h2>
    <p class="about">${about}</p>
    ${children}
  </section>`;

export const Tile = ({ label, value, unit, note }) => html`
  <div class="tile">
    <dt>${label}</dt>
    <dd><strong>${value}</strong> <span class="unit">${unit}</span></dd>
    ${note && html`<dd class="note">${note}</dd>`}
  </div>`;

export const Meter = ({ share, label }) => html`
  <span class="meter" role="meter" aria-label=${label} aria-valuemin="0" aria-valuemax="1" aria-valuenow=${share}>
    <span style=${{ width: `${100 * share}%` }}></span>
  </span>`;

const KINDS = {
  surprise: "unexpected",
  level: "unusual level",
  change: "changed pattern",
  link: "broken link",
};

/** What sort of incident it is, in the colour of its severity for as long as it matters. */
export function Kind({ incident: { kind, severity, open = true }, past = false }) {
  const text = KINDS[kind] ?? kind;
  return html`<span class="badge ${open || past ? severity : ""}">${severity === "notice" ? `notice: ${text}` : text}</span>`;
}

/** A stream's name, which may wrap after each slash. */
export const Name = ({ name }) => name.split(/(?<=\/)/).map((part) => html`${part}<wbr />`);
export const StreamLink = ({ name }) => html`<a href=${streamLink(name)}><${Name} name=${name} /></a>`;

export function Status({ stream }) {
  // A report counts them, since most are over by the end of its file.
  if (stream.alarmCount) return html`<span class="badge alarm">${plural(stream.alarmCount, "alarm")}</span>`;
  if (stream.incident ?? stream.notice) return html`<${Kind} incident=${stream.incident ?? stream.notice} />`;
  if (stream.status === "ready") return html`<span class="badge good">normal</span>`;
  return html`<span class="badge">learning
    <${Meter} share=${stream.progress} label="Learning progress" /></span>`;
}

export const Waiting = ({ children }) => html`<p class="waiting">${children}</p>`;
export const Loading = ({ error }) => html`<${Waiting}>${error?.message ?? "Loading…"}<//>`;

/** A table that scrolls sideways on a phone, and that the keyboard can scroll. */
export const Table = ({ label, head, children }) => html`
  <div class="scroll" tabindex="0" role="region" aria-label=${label}>
    <table>
      <thead><tr>${head.map(([text, style, sort]) => html`<th class=${style} aria-sort=${sort}>${text}</th>`)}</tr></thead>
      <tbody>${children}</tbody>
    </table>
  </div>`;

/** The search of the address. The key / jumps to it. */
export function Search({ label, value = "" }) {
  const field = useRef();
  useEffect(() => {
    function focus(event) {
      if (event.key !== "/" || event.target.matches("input")) return;
      event.preventDefault();
      field.current.focus();
    }
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  return html`<input type="search" ref=${field} placeholder="${label} (/)" aria-label=${label}
    value=${value} onInput=${(event) => changeQuery({ search: event.target.value }, true)} />`;
}

export const offsetOf = (query) => Math.max(0, parseInt(query.offset) || 0);

export function Pager({ offset, size, matched, move = (to) => changeQuery({ offset: to }) }) {
  if (matched <= size && !offset) return null;
  const last = Math.min(offset + size, matched);
  return html`
    <div class="pager">
      <button disabled=${!offset} onClick=${() => move(Math.max(0, Math.min(offset, matched) - size))}>Previous</button>
      <span>${count(Math.min(offset + 1, last))}–${count(last)} of ${count(matched)}</span>
      <button disabled=${last >= matched} onClick=${() => move(offset + size)}>Next</button>
    </div>`;
}

/** A ref for an element, and that element's width as it changes. */
export function useWidth() {
  const element = useRef();
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) =>
      requestAnimationFrame(() => setWidth(entry.contentRect.width)),
    );
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return [element, width];
}
