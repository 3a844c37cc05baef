// Whether the daemon answers, and signing in to it.
import { source } from "predinf/source";
import { moment } from "predinf/time";
import { html } from "predinf/ui";

export function SignIn() {
  function submit(event) {
    event.preventDefault();
    source.setToken(event.target.elements.token.value.trim());
    dispatchEvent(new Event("refresh"));
  }
  return html`
    <form class="card narrow" onSubmit=${submit}>
      <h1>Sign in</h1>
      <p class="about">Sensor data shows when people are at home, so this daemon asks for its HTTP token.</p>
      <label>Token <input name="token" type="password" autocomplete="current-password" pattern="\\s*[!-~]+\\s*" required /></label>
      <button class="primary">Sign in</button>
      ${source.hasToken() && html`<p class="banner" role="alert">That token was not accepted.</p>`}
    </form>`;
}

function signOut() {
  source.setToken(null);
  location.reload();
}

export function Connection({ status: { data, error } }) {
  if (!source.live) return html`<span class="file">${source.title}</span>`;
  if (error?.status === 401 || !(data || error)) return null;
  const [tone, text] = error ? ["alarm", "offline"] : data.ready ? ["good", "live"] : ["notice", "not ready"];
  return html`
    <span id="connection" class="badge ${tone}" role="status">${text}</span>
    ${source.hasToken() && html`<button onClick=${signOut}>Sign out</button>`}`;
}

export function Problem({ status: { data, error } }) {
  const age = data ? `What you see is from ${moment(data.now)}.` : "Still trying.";
  if (error) return html`<p id="problem" class="banner" role="alert">The daemon does not answer. ${age}</p>`;
  if (!data?.problem) return null;
  const [tone, lead] = data.loading ? ["notice", "Loading"] : ["", "The daemon is not ready"];
  return html`<p id="problem" class="banner ${tone}" role="alert">${lead}: ${data.problem}</p>`;
}
