// Recent readings with their prediction band, their surprise, and the incidents among them.
import { useRef } from "preact/hooks";
import { axis, band, bandEdges, Chart, colour, dots, fromZero, line, stepped } from "predinf/chart";
import { bits, clip, count, isClock, moment, reading } from "predinf/format";
import { source } from "predinf/source";
import { Card, html, Waiting } from "predinf/ui";

const SYMBOL_ROWS = 10;
const AXIS_WIDTH = 76;

/** Times for the axis, which cannot run backwards; or null if, as in an array, most are the same. */
function axisTimes(times) {
  let latest = -Infinity;
  const rising = times.map((time) => (latest = Math.max(latest, time ?? latest)));
  return rising[0] > -Infinity && new Set(rising).size > times.length / 2 ? rising : null;
}

function timeTicks(_, ticks, __, ___, step) {
  const day = { month: "short", day: "numeric" };
  const hour = {
    hour: "numeric",
    minute: "2-digit",
    ...(step < 60 && { second: "2-digit" }),
    ...(step < 1 && { fractionalSecondDigits: 2 }),
  };
  const dates = ticks.map((tick) => new Date(1000 * tick));
  const lines = (date, i) => {
    const [main, under] = step < 86400 ? [hour, day] : [day, { year: "numeric" }];
    const write = (each, style) => each?.toLocaleString(undefined, style);
    return `${write(date, main)}\n${write(date, under) === write(dates[i - 1], under) ? "" : write(date, under)}`;
  };
  return dates.map(lines);
}

/** A row for each of the commonest symbols, in a steady order, and one for all the rest. */
function symbolRows(values) {
  const counts = new Map();
  for (const value of values)
    if (value != null) counts.set(reading(value), (counts.get(reading(value)) ?? 0) + 1);
  const common = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, SYMBOL_ROWS);
  common.sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
  const row = (value) => (common.includes(reading(value)) ? common.indexOf(reading(value)) : common.length);
  return {
    names: counts.size > common.length ? [...common, "(others)"] : common,
    rows: values.map((value) => (value == null ? null : row(value))),
  };
}

function shade({ ctx, bbox, scales, valToPos }, spans) {
  const pixel = (x) => valToPos(Math.min(Math.max(x, scales.x.min), scales.x.max), "x", true);
  ctx.save();
  ctx.fillStyle = colour("incident");
  for (const [start, end] of spans) {
    if (end < scales.x.min || start > scales.x.max) continue;
    ctx.fillRect(pixel(start) - 2, bbox.top, pixel(end) - pixel(start) + 4, bbox.height);
  }
  ctx.restore();
}

const numberOptions = () => ({
  series: [
    line("reading", "accent", reading, { width: 1.5 }),
    line("expected", "muted", (value) => reading(value, 5), { width: 1, dash: [4, 3] }),
    ...bandEdges((value) => reading(value, 5)),
  ],
  bands: [band(3)],
  y: { values: (_, ticks) => ticks.map((tick) => reading(tick, 7)) },
});

const symbolOptions = (names) => ({
  series: [
    line("reading", "accent", (row) => reading(names[row]), {
      width: 1.5,
      paths: stepped,
      stroke: colour("faint"),
      points: { ...dots("accent", 4), stroke: colour("accent") },
    }),
  ],
  range: [-0.5, names.length - 0.5],
  y: { splits: () => names.map((_, row) => row), values: () => names.map((name) => clip(name, 10)) },
});

export function Readings({ stream, incidents }) {
  const { recent } = stream;
  const spans = useRef();
  const numeric = stream.kind === "number";
  const about = [
    recent.low.some((low) => low != null) &&
      "Nine readings in ten should fall inside the band, which was predicted before each one came.",
    "Surprise is how unlikely a reading was thought to be. Incidents are shaded red.",
    recent.back[0] >= recent.back.length &&
      "Away from incidents, only the extremes are drawn. Drag to zoom in.",
  ]
    .filter(Boolean)
    .join(" ");
  const card = (body) => html`
    <${Card} id="readings" title=${source.live ? "Recent readings" : "Readings"} about=${about}>${body}<//>`;
  if (recent.time.length < 2) return card(html`<${Waiting}>Waiting for readings.<//>`);

  const timed = axisTimes(recent.time);
  const clock = timed !== null && isClock(timed[0]);
  const xs = timed ?? recent.back.map((back) => stream.n - back);
  const at = (event, otherwise) => event?.[timed ? "time" : "n"] ?? otherwise;
  spans.current = incidents.map(({ start, end }) => [at(start, -Infinity), at(end, Infinity)]);
  const { names, rows } = numeric ? {} : symbolRows(recent.value);
  const numbers = () => recent.value.map((value) => (typeof value === "number" ? value : null));
  const ticks = clock ? { size: 44, values: timeTicks } : { size: 28 };
  const options = ({ series, bands, range, y }, showTimes) => ({
    scales: { x: { time: clock }, y: range ? { range } : {} },
    axes: [
      axis({ space: 90, ...(showTimes ? ticks : { size: 4, values: () => [] }) }),
      axis({ size: AXIS_WIDTH, ...y }),
    ],
    series: [
      { label: clock ? "time" : "reading no.", value: (_, x) => (clock ? moment : count)(x) },
      ...series,
    ],
    bands,
    cursor: { y: false, sync: { key: "readings" } },
    hooks: { drawAxes: [(plot) => shade(plot, spans.current)] },
  });
  const surprise = () => ({
    series: [line("surprise, bits", "warm", bits, { width: 1, fill: colour("warm-soft") })],
    range: fromZero(2),
    y: { space: 24 },
  });
  return card(html`
    <${Chart} label="Recent readings" shape=${JSON.stringify([clock, names])}
      height=${numeric ? 220 : Math.max(110, 22 * names.length)}
      data=${numeric ? [xs, numbers(), recent.expected, recent.low, recent.high] : [xs, rows]}
      options=${() => options(numeric ? numberOptions() : symbolOptions(names), false)} />
    <${Chart} label="Surprise of each reading" shape=${clock} height=${130} data=${[xs, recent.surprise_bits]}
      options=${() => options(surprise(), true)} />`);
}
