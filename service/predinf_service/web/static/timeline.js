// Readings over time, with what was expected of them, their surprise, and the incidents among them.
import { useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { numberTicks, overTime } from "predinf/axes";
import { band, bandEdges, Chart, dots, fromZero, line, shade, stepped } from "predinf/chart";
import { bits, measured } from "predinf/format";
import { source } from "predinf/source";
import { symbolOptions, symbolRows } from "predinf/symbols";
import { around, trace, within } from "predinf/trace";
import { html } from "predinf/ui";
import { Zoom } from "predinf/zoom";

const FEWEST_READINGS = 4;

/** A point between two gaps has no line to show it. */
const lonePoints = ({ data: [, values] }) =>
  values.flatMap((value, i) => (value != null && values[i - 1] == null && values[i + 1] == null ? [i] : []));

export const asNumbers = (values) => values.map((value) => (typeof value === "number" ? value : null));

/** For the columns reading, expected, low and high. With `holds`, a value lasts until the next. */
export function numberOptions(unit, holds) {
  const estimate = (value) => measured(value, unit, 5);
  const points = { ...dots("accent", 4), show: false, filter: lonePoints };
  return {
    series: [
      line(unit ? `reading, ${unit}` : "reading", "accent", measured, {
        width: 1.5,
        points,
        ...(holds && { paths: stepped }),
      }),
      line("expected", "muted", estimate, { width: 1, dash: [4, 3] }),
      ...bandEdges(estimate),
    ],
    bands: [band(3)],
    y: numberTicks,
  };
}

const surpriseOptions = (size) => ({
  series: [line("surprise, bits", "warm", bits, { width: 1 })],
  range: fromZero(2),
  y: { space: 24, size },
});

function spanOf({ start, end, open, reading, last, severity }, timed) {
  const [from, to] = timed ? [start, end] : [reading, last ?? reading];
  return { from, to: open ? Infinity : to, severity };
}

/** `first` numbers the first reading. A new `focus` is an incident to zoom to. `moving` readings pause when zoomed. */
export function Timeline({ name, readings, first, incidents, focus, unit, holds, moving = false }) {
  const [zoom, setZoom] = useState(null);
  const id = useId();
  const silences = incidents.filter(({ kind }) => kind === "silent");
  const latest = useMemo(
    () =>
      trace(
        readings,
        first,
        silences.map(({ start }) => start),
      ),
    [readings, silences.length],
  );
  const traced = (moving && zoom?.traced) || latest;
  const { columns, numeric, timed, usual } = traced;
  const kind = timed ? source.axisOf(name) : "count";
  const whole = [columns.x[0], columns.x.at(-1)];
  // A silence that goes on shows as an empty end, of at most half the chart.
  if (source.live && timed && silences.some(({ open }) => open))
    whole[1] = Math.max(whole[1], Math.min(source.now(), 2 * whole[1] - whole[0]));
  useLayoutEffect(() => {
    const span = focus && spanOf(focus, timed);
    if (span) setZoom({ traced, range: around(columns.x, [span.from, span.to]) });
  }, [focus]);

  const range = zoom?.range ?? whole;
  const shown = useMemo(() => within(columns, range), [columns, ...range]);
  const symbols = useMemo(() => !numeric && symbolRows(shown.value), [shown]);
  // The charts are built once, and read from here whatever has changed since.
  const current = Object.assign(useRef({}).current, {
    range,
    shown,
    spans: incidents.map((each) => spanOf(each, timed)),
  });
  function options({ hooks, ...own }, ticks) {
    const drawAxes = [(plot) => shade(plot, current.spans)];
    const cursor = { y: false, drag: { x: false }, bind: { dblclick: () => null }, sync: { key: id } };
    return overTime(kind, {
      ...own,
      ticks,
      cursor,
      x: { range: () => current.range },
      hooks: { ...hooks, drawAxes },
    });
  }
  function main() {
    const own = numeric
      ? numberOptions(unit, holds)
      : symbolOptions(symbols.names, (index) => current.shown.value[index]);
    const size = (...given) => (current.axisWidth = own.y.size(...given));
    return options({ ...own, y: { ...own.y, size } }, !shown.surprise_bits);
  }
  const data = numeric
    ? [shown.x, asNumbers(shown.value), shown.expected, shown.low, shown.high]
    : [shown.x, symbols.rows];
  const surprise = html`<${Chart} label="Surprise of each reading" shape=${JSON.stringify([kind, symbols.names])} height=${120}
    data=${[shown.x, shown.surprise_bits]} options=${() =>
      options(
        surpriseOptions(() => current.axisWidth ?? 50),
        true,
      )} />`;
  return html`
    <${Zoom} range=${zoom?.range} whole=${whole} least=${FEWEST_READINGS * usual} pauses=${moving}
      onZoom=${(chosen) => setZoom(chosen && { traced, range: chosen })}>
      <${Chart} label="Readings of ${name}" shape=${JSON.stringify([kind, symbols.names, unit, holds])} data=${data} options=${main}
        height=${(numeric ? 200 : symbols.height) + (shown.surprise_bits ? 0 : 40)} />
      ${shown.surprise_bits && surprise}
    <//>`;
}
