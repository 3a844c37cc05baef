// What an operator can do: acknowledge, label, mute and forget.
import { useState } from "preact/hooks";
import { usePolled } from "predinf/polling";
import { source } from "predinf/source";
import { moment } from "predinf/time";
import { html } from "predinf/ui";

const MUTE_SECONDS = {
  "1 hour": 3600,
  "8 hours": 28_800,
  "1 day": 86_400,
  "1 week": 604_800,
  "30 days": 2_592_000,
};

/** `run(work)` does something, and `outcome` shows the sentence that it gives or its failure. */
function useOutcome() {
  const [outcome, setOutcome] = useState(null);
  const run = (work) =>
    work().then(
      (sentence) =>
        setOutcome(typeof sentence === "string" && html`<small role="status">${sentence}</small>`),
      (error) => setOutcome(html`<small class="failure" role="alert">${error.message}</small>`),
    );
  return [run, outcome];
}

/** The levels that the streams share, or else the first stream. */
function filterFor([first, ...others]) {
  const levels = first.split("/");
  const differs = levels.findIndex((level, i) => others.some((name) => name.split("/")[i] !== level));
  return differs > 0 ? `${levels.slice(0, differs).join("/")}/#` : first;
}

export function Mute({ streams }) {
  const [asking, setAsking] = useState(false);
  const [run, outcome] = useOutcome();
  function submit(event) {
    event.preventDefault();
    const { filter, seconds } = event.target.elements;
    run(async () => {
      const mute = await source.mute(filter.value.trim(), seconds.value);
      setAsking(false);
      return `Muted ${mute.filter} until ${moment(mute.until)}. Learning goes on.`;
    });
  }
  const form = html`
    <form class="actions" onSubmit=${submit}>
      <input name="filter" aria-label="Stream or filter to mute" defaultValue=${filterFor(streams)} required />
      <select name="seconds" aria-label="How long to mute it">
        ${Object.entries(MUTE_SECONDS).map(([text, seconds]) => html`<option value=${seconds}>for ${text}</option>`)}
      </select>
      <button class="primary">Mute</button>
    </form>`;
  return html`<button aria-expanded=${asking} onClick=${() => setAsking(!asking)}>Mute…</button>
    ${asking && form}${outcome}`;
}

export function Acknowledge({ id, open, acknowledged }) {
  const [run, outcome] = useOutcome();
  if (!source.live || !open || acknowledged) return null;
  return html`<button onClick=${() => run(() => source.acknowledge(id))}>Acknowledge</button>${outcome}`;
}

/** For an incident or a group. */
export function Actions({ id, streams, label, ...state }) {
  const [run, outcome] = useOutcome();
  if (!source.live) return null;
  async function give(verdict, lesson) {
    const { learned } = await source.label(id, verdict);
    return learned.length ? lesson : "The label is stored, but the stream could not learn from it.";
  }
  const labeller = (verdict, text, lesson) => html`
    <button title=${lesson} aria-pressed=${label === verdict} onClick=${() => run(() => give(verdict, lesson))}>${text}</button>`;
  return html`
    <div class="actions">
      <${Acknowledge} id=${id} ...${state} />
      ${labeller("normal", "It was normal", "The like of this will raise no alarm.")}
      ${labeller("fault", "It was a fault", "This will never be learned as normal.")}
      <${Mute} streams=${streams} />
      ${outcome}
    </div>`;
}

export function Mutes() {
  const { data } = usePolled(source.mutes, 10);
  const [run, outcome] = useOutcome();
  if (!data?.mutes.length) return null;
  return html`
    <ul id="mutes" class="items">
      ${data.mutes.map(
        ({ filter, until }) => html`
        <li key=${filter} class="actions">
          <span><code>${filter}</code> is muted until ${moment(until)}.</span>
          <button onClick=${() => run(() => source.unmute(filter))}>Unmute</button>
        </li>`,
      )}
    </ul>
    ${outcome}`;
}

export function Forget({ name }) {
  const [run, outcome] = useOutcome();
  async function forget() {
    if (!confirm(`Forget all that was learned about ${name}? This cannot be undone.`)) return;
    await source.forget(name);
    location.hash = "#/";
  }
  return html`<button id="forget" onClick=${() => run(forget)}>Forget…</button>${outcome}`;
}
