// The frame of the page: header, theme, sign-in, and which view the address asks for.
import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Overview } from "predinf/overview";
import { Skipped } from "predinf/skipped";
import { every, source } from "predinf/source";
import { StreamView } from "predinf/stream";
import { html, usePolled } from "predinf/ui";

const THEME = "predinf-theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme(theme = localStorage.getItem(THEME) ?? (systemDark.matches ? "dark" : "light")) {
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event("theme"));
}

function switchTheme() {
  localStorage.setItem(THEME, document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
}

function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    addEventListener("hashchange", () => {
      setHash(location.hash);
      scrollTo(0, 0);
      document.querySelector("main").focus({ preventScroll: true });
    });
  }, []);
  const [path, query] = hash.slice(1).split("?");
  return [path, new URLSearchParams(query)];
}

function SignIn() {
  function submit(event) {
    event.preventDefault();
    source.signIn(event.target.elements.token.value.trim());
    location.reload();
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

function Connection({ status: { data, error } }) {
  if (!source.live) return html`<span class="file">${source.title}</span>`;
  if (error?.status === 401 || !(data || error)) return null;
  const [tone, text] = error ? ["bad", "offline"] : data.ready ? ["good", "live"] : ["bad", "not ready"];
  return html`<span id="connection" class="badge ${tone}" role="status">${text}</span>`;
}

function View({ path, query, status }) {
  const name = path === "/stream" ? query.get("name") : !path && source.only;
  if (name) return html`<${StreamView} key=${name} name=${name} />`;
  if (path === "/skipped") return html`<${Skipped} />`;
  return html`<${Overview} status=${status} />`;
}

function App() {
  const [path, query] = useRoute();
  const status = usePolled(source.status, every(2), []);
  const locked = status.error?.status === 401;
  const problem = status.error
    ? "The daemon does not answer. This is the last that it said; still trying."
    : status.data?.problem;
  const tab = (href, text, current) => html`<a href=${href} aria-current=${current && "page"}>${text}</a>`;
  return html`
    <header>
      <a class="brand" href="#/"><span aria-hidden="true">ε</span> predinf</a>
      <nav>${tab("#/", "Streams", path !== "/skipped")}${tab("#/skipped", "Skipped", path === "/skipped")}</nav>
      <${Connection} status=${status} />
      <button id="theme" onClick=${switchTheme} aria-label="Switch between light and dark">◐</button>
    </header>
    <main tabindex="-1">
      ${problem && !locked && html`<p class="banner" role="alert">${problem}</p>`}
      ${locked ? html`<${SignIn} />` : html`<${View} path=${path} query=${query} status=${status.data} />`}
    </main>`;
}

systemDark.addEventListener("change", () => applyTheme());
applyTheme();
render(html`<${App} />`, document.getElementById("app"));
