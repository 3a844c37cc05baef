// The frame of the page, and which view the address asks for.
import { render } from "preact";
import { Connection, Problem, SignIn } from "predinf/connection";
import { GroupView } from "predinf/incident";
import { IncidentsView } from "predinf/incidents";
import { LinksView } from "predinf/links";
import { Overview } from "predinf/overview";
import { Stale, usePolled } from "predinf/polling";
import { useRoute } from "predinf/route";
import { SkippedView } from "predinf/skipped";
import { source } from "predinf/source";
import { StreamView } from "predinf/stream";
import { switchTheme } from "predinf/theme";
import { zoneNote } from "predinf/time";
import { html } from "predinf/ui";

const TABS = { "/": "Streams", "/incidents": "Incidents", "/links": "Links", "/skipped": "Skipped" };
const TAB_OF = { "/stream": "/", "/incident": "/incidents" };

function View({ path, query, status }) {
  const name = path === "/stream" ? query.name : path === "/" && source.only;
  if (name) return html`<${StreamView} key=${name} name=${name} />`;
  if (path === "/incident" && query.id) return html`<${GroupView} key=${query.id} query=${query} />`;
  const Chosen =
    { "/incidents": IncidentsView, "/links": LinksView, "/skipped": SkippedView }[path] ?? Overview;
  return html`<${Chosen} query=${query} status=${status} />`;
}

function App() {
  const { path, query } = useRoute();
  const status = usePolled(source.status, 1, [], { givesWay: false });
  const locked = status.error?.status === 401;
  const stale = !locked && Boolean(status.error || status.data?.loading);
  const tab = ([to, text]) =>
    html`<a href="#${to}" aria-current=${to === (TAB_OF[path] ?? path) && "page"}>${text}</a>`;
  return html`
    <div class="top">
      <header>
        <a class="brand" href="#/"><span aria-hidden="true">ε</span> predinf</a>
        <nav>${Object.entries(TABS).map(tab)}</nav>
        <${Connection} status=${status} />
        <button id="theme" onClick=${switchTheme} aria-label="Switch between light and dark">◐</button>
      </header>
      ${!locked && html`<${Problem} status=${status} />`}
    </div>
    <main tabindex="-1" class=${stale ? "stale" : ""}>
      <${Stale.Provider} value=${stale}>
        ${locked ? html`<${SignIn} />` : html`<${View} path=${path} query=${query} status=${status.data} />`}
      <//>
    </main>
    <footer>${zoneNote()}</footer>`;
}

render(html`<${App} />`, document.getElementById("app"));
