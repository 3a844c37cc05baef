// The page's data, from the JSON inside a saved report. It answers as the daemon would.
import { searcher } from "predinf/format";

const missing = (what) => Object.assign(new Error(`There is no ${what}.`), { status: 404 });

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function page(key, rows, { offset = 0, limit = Infinity }) {
  return { [key]: rows.slice(offset, offset + limit), matched: rows.length };
}

export function report(data) {
  const { listing } = data;
  const streams = new Map(listing.streams.map((row, index) => [row.stream, data.streams[index]]));
  const alarms = Map.groupBy(
    data.incidents.filter(({ severity }) => severity === "alarm"),
    ({ stream }) => stream,
  );
  for (const row of listing.streams) row.alarmCount = alarms.get(row.stream)?.length;
  function find(name) {
    if (!streams.has(name)) throw missing(`stream named ${name}`);
    return streams.get(name);
  }
  const detail = async (name) => (find(name).detail ??= unpack(find(name).packed));
  function select({ stream, group, search = "" }) {
    const found = searcher(search);
    return data.incidents.filter(
      (each) =>
        (stream ?? each.stream) === each.stream &&
        (group ?? each.group) === each.group &&
        found(`${each.stream} ${each.reason}`),
    );
  }
  return {
    live: false,
    title: data.title,
    timezone: data.timezone,
    only: streams.size === 1 ? listing.streams[0].stream : null,
    axisOf: (name) => (streams.get(name) ?? data.streams[0])?.axis,
    status: async () => ({}),
    async streams(query) {
      const found = searcher(query.search);
      const rows = data.orders[query.sort]
        .map((index) => listing.streams[index])
        .filter((row) => found(row.stream));
      return { ...listing, ...page("streams", query.reverse ? rows.reverse() : rows, query) };
    },
    stream: detail,
    outlook: async (name) => ({ time: (await detail(name)).time, points: find(name).outlook }),
    async hierarchy(name) {
      const { hierarchy } = find(name);
      if (hierarchy.error) throw new Error(hierarchy.error);
      return hierarchy;
    },
    async groups({ severity, ...query }) {
      const ids = new Set(select(query).map((each) => each.group));
      const rows = data.groups.filter(
        (each) => ids.has(each.id) && (severity ?? each.severity) === each.severity,
      );
      return page("groups", rows, query);
    },
    incidents: async (query) => page("incidents", select(query), query),
    async incident(id) {
      const incident = data.incidents.find((each) => each.id === id);
      const kept = streams.get(incident.stream);
      const readings = kept && (await detail(incident.stream)).recent;
      return { ...incident, readings, machine: kept?.machines[incident.alarm_id] };
    },
    links: async (name) => ({
      links: data.links.filter(({ source, target }) => !name || name === source || name === target),
    }),
    skipped: async () => ({ skipped: data.skipped, warnings: data.warnings }),
  };
}
