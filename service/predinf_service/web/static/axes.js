// The axes of charts over time: ticks that read well, and room for every digit.
import { axis } from "predinf/chart";
import { count, reading } from "predinf/format";
import { source } from "predinf/source";
import { date, DAY_OF_YEAR, moment, stopwatch, TIME_OF_DAY } from "predinf/time";

const DAY = 86400;
const ROUND_SECONDS = [
  0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200,
];
const ROUND_COUNTS = Array.from({ length: 10 }, (_, power) =>
  [1, 2, 5].map((step) => step * 10 ** power),
).flat();
const [LETTER_WIDTH, END_MARGIN] = [7.2, 18];

function dateTicks(_, ticks, __, ___, step) {
  const hour = {
    ...TIME_OF_DAY,
    ...(step < 60 && { second: "2-digit" }),
    ...(step < 1 && { fractionalSecondDigits: 2 }),
  };
  const [main, under] = step < DAY ? [hour, DAY_OF_YEAR] : [DAY_OF_YEAR, { year: "numeric" }];
  const isNew = (i) => !i || date(ticks[i], under) !== date(ticks[i - 1], under);
  return ticks.map((tick, i) => `${date(tick, main)}\n${isNew(i) ? date(tick, under) : ""}`);
}

const TICKS = {
  date: { size: 44, values: dateTicks },
  elapsed: {
    size: 28,
    incrs: [...ROUND_SECONDS, ...ROUND_COUNTS.map((days) => days * DAY)],
    values: (_, ticks) => ticks.map(stopwatch),
  },
  count: { size: 28, incrs: ROUND_COUNTS, values: (_, ticks) => ticks.map(count) },
};

/** A label at the very end would be cut off. */
function timeTicks(kind) {
  const fits = (plot, tick) => plot.valToPos(tick, "x") < plot.bbox.width / devicePixelRatio - END_MARGIN;
  const values = (plot, ticks, ...rest) =>
    TICKS[kind].values(plot, ticks, ...rest).map((label, i) => (fits(plot, ticks[i]) ? label : ""));
  return { space: 100, ...TICKS[kind], values };
}

export const roomFor = (labels) =>
  18 + LETTER_WIDTH * Math.max(3, ...(labels ?? []).map((label) => label.length));

export const numberTicks = {
  values: (_, ticks) => ticks.map((tick) => reading(tick, 14)),
  size: (_, labels) => roomFor(labels),
};

/** Options for `series` against time. `x` is the scale's options, and `y` the other axis's. */
export const overTime = (kind, { series, x, y, range, ticks = true, ...more }) => ({
  ...(source.timezone && {
    tzDate: (time) => globalThis.uPlot.tzDate(new Date(1000 * time), source.timezone),
  }),
  scales: { x: { time: kind === "date", ...x }, y: range ? { range } : {} },
  axes: [axis({ ...timeTicks(kind), ...(!ticks && { size: 4, values: () => [] }) }), axis(y)],
  series: [{ label: "at", value: (_, time) => moment(time, kind) }, ...series],
  cursor: { y: false, drag: { x: false } },
  ...more,
});
