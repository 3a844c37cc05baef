// The page's data, from the daemon's API. Under fleet/, a worker answers for its whole cluster.
import { recall, remember } from "predinf/storage";

const TOKEN = `predinf-token:${location.pathname}`;
const [STATUS_SECONDS, ANSWER_SECONDS] = [4, 30];

let clockOffset = 0;

async function request(path, query, method, seconds) {
  // Unlike a cookie, the token is sent neither to other ports nor on another site's behalf.
  const token = recall(TOKEN);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  let response, body;
  try {
    response = await fetch(`api/${path}?${given}`, {
      method,
      headers,
      signal: AbortSignal.timeout(1000 * seconds),
    });
    body = await response.json();
  } catch {
    throw new Error("The daemon does not answer.");
  }
  if (path !== "status" && response.headers.has("Predinf-Loading")) throw new Error("Loading…");
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

const ask = (path, query = {}) => request(`fleet/${path}`, query, "GET", ANSWER_SECONDS);

async function change(method, path, query) {
  const body = await request(`fleet/${path}`, query, method, ANSWER_SECONDS);
  dispatchEvent(new Event("refresh"));
  return body;
}

export const daemon = {
  live: true,
  axisOf: () => "date",
  /** By the daemon's clock, which the readings' times are on. */
  now: () => Date.now() / 1000 + clockOffset,
  hasToken: () => recall(TOKEN) !== null,
  setToken: (token) => remember(TOKEN, token),
  async status() {
    const status = await request("status", {}, "GET", STATUS_SECONDS);
    clockOffset = status.now - Date.now() / 1000;
    return status;
  },
  streams: (query) => ask("streams", query),
  stream: (name) => ask("stream", { name }),
  outlook: (name) => ask("outlook", { name }),
  hierarchy: (name) => ask("hierarchy", { name }),
  groups: (query) => ask("groups", query),
  incidents: (query) => ask("incidents", query),
  incident: (id) => ask("incident", { id }),
  links: (name) => ask("links", { name }),
  mutes: () => ask("mutes"),
  skipped: () => ask("skipped"),
  acknowledge: (id) => change("POST", "ack", { id }),
  label: (id, label) => change("POST", "label", { id, label }),
  mute: (filter, seconds) => change("POST", "mutes", { filter, seconds }),
  unmute: (filter) => change("DELETE", "mutes", { filter }),
  forget: (name) => change("DELETE", "stream", { name }),
};
