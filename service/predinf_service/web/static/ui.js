// The pieces that every view is made of. Preact writes values as text, never as markup.
import htm from "htm";
import { h } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

export const html = htm.bind(h);

export const streamLink = (name) => `#/stream?${new URLSearchParams({ name })}`;

export const Card = ({ id, title, about, children }) => html`
  <section id=${id} class="card" aria-labelledby="${id}-title">
    <h2 id="${id}-title">${title}</h2>
    <p class="about">${about}</p>
    ${children}
  </section>`;

export const Tile = ({ label, value, unit, note, tone = "" }) => html`
  <div class="tile ${tone}">
    <dt>${label}</dt>
    <dd><strong>${value}</strong> <span class="unit">${unit}</span></dd>
    ${note && html`<dd class="note">${note}</dd>`}
  </div>`;

export const Meter = ({ share, label, tone = "" }) => html`
  <span class="meter ${tone}" role="meter" aria-label=${label}
    aria-valuemin="0" aria-valuemax="1" aria-valuenow=${share}>
    <span style=${{ width: `${100 * share}%` }}></span>
  </span>`;

const KINDS = {
  surprise: "surprising sequence",
  level: "unseen level",
  change: "changed pattern",
};
export const kindOf = ({ kind }) => KINDS[kind] ?? kind;

/** A stream's name, which may wrap after each slash. */
export const Name = ({ name }) => name.split(/(?<=\/)/).map((part) => html`${part}<wbr />`);

export function Status({ stream }) {
  if (stream.incident) return html`<span class="badge bad">${kindOf(stream.incident)}</span>`;
  if (stream.status === "ready") return html`<span class="badge good">ready</span>`;
  return html`<span class="badge">learning
    <${Meter} share=${stream.progress} label="Learning progress" /></span>`;
}

export const Waiting = ({ children }) => html`<p class="waiting">${children}</p>`;

/** A table that scrolls sideways on a phone, and that the keyboard can scroll. */
export const Table = ({ label, head, children }) => html`
  <div class="scroll" tabindex="0" role="region" aria-label=${label}>
    <table>
      <thead><tr>${head.map(([text, style]) => html`<th class=${style}>${text}</th>`)}</tr></thead>
      <tbody>${children}</tbody>
    </table>
  </div>`;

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

/**
 * Calls `load` now, and again `seconds` after each answer while the tab is visible.
 * The last good data stays on show through an error.
 */
export function usePolled(load, seconds, keys) {
  const [result, setResult] = useState({});
  useEffect(() => {
    let timer;
    let stopped = false;
    async function poll() {
      const began = performance.now();
      const update = await load().then(
        (data) => ({ data, error: null }),
        (error) => ({ error }),
      );
      if (stopped) return;
      setResult((last) => ({ ...last, ...update }));
      // A hidden tab gets no animation frames, so it asks nothing of the daemon.
      const again = () => requestAnimationFrame(() => stopped || poll());
      // Slow answers are asked for less often, so an open page never takes much from learning.
      const rest = Math.min(5 * (performance.now() - began), 20_000);
      if (seconds) timer = setTimeout(again, Math.max(1000 * seconds, rest));
    }
    poll();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, keys);
  return result;
}
