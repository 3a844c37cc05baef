// Where the page gets its data: the daemon's API, or the JSON inside a saved report.
const TOKEN = `predinf-token:${location.pathname}`;

class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function ask(path, query = {}, method = "GET") {
  // Unlike a cookie, the token is sent neither to other ports nor on another site's behalf.
  const token = localStorage.getItem(TOKEN);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const signal = AbortSignal.timeout(30_000);
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { method, headers, signal });
  const body = await response.json();
  if (!response.ok) throw new Failure(body.error, response.status);
  return body;
}

const daemon = {
  live: true,
  hasToken: () => localStorage.getItem(TOKEN) !== null,
  signIn: (token) => localStorage.setItem(TOKEN, token),
  status: () => ask("status"),
  streams: (query) => ask("streams", query),
  skipped: () => ask("skipped"),
  stream: (name) => ask("stream", { name }),
  hierarchy: (name) => ask("hierarchy", { name }),
  forget: (name) => ask("stream", { name }, "DELETE"),
};

function report({ title, listing, orders, details, hierarchies, skipped }) {
  function find(table, name) {
    const index = listing.streams.findIndex((row) => row.stream === name);
    if (index < 0) throw new Failure(`There is no stream named ${name}.`, 404);
    if (table[index].error) throw new Failure(table[index].error, 400);
    return table[index];
  }
  return {
    live: false,
    title,
    status: async () => ({}),
    skipped: async () => skipped,
    stream: async (name) => find(details, name),
    hierarchy: async (name) => find(hierarchies, name),
    async streams({ search, sort, offset, limit }) {
      const rows = orders[sort]
        .map((index) => listing.streams[index])
        .filter((row) => row.stream.toLowerCase().includes(search.toLowerCase()));
      return { ...listing, matched: rows.length, streams: rows.slice(offset, offset + limit) };
    },
    only: listing.streams.length === 1 ? listing.streams[0].stream : null,
  };
}

const saved = document.getElementById("report");
export const source = saved ? report(JSON.parse(saved.textContent)) : daemon;

/** Seconds between refreshes; a report never changes. */
export const every = (seconds) => (source.live ? seconds : 0);
