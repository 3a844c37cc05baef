// Symbols on a chart: a row for each, with a bar wherever it held.
import { roomFor } from "predinf/axes";
import { colour, line } from "predinf/chart";
import { clip } from "predinf/format";

const MOST_ROWS = 24;
const ROW_HEIGHT = 18;

/** A row for each of the commonest symbols, in a steady order, and one for all the rest. */
export function symbolRows(values) {
  const counts = new Map();
  for (const value of values) if (value != null) counts.set(String(value), (counts.get(String(value)) ?? 0) + 1);
  const common = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, MOST_ROWS);
  common.sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
  const places = new Map(common.map((name, row) => [name, row]));
  const names = counts.size > common.length ? [...common, "(others)"] : common;
  const rows = values.map((value) => (value == null ? null : (places.get(String(value)) ?? common.length)));
  return { names, rows, height: 20 + ROW_HEIGHT * Math.max(4, names.length) };
}

function drawBars({ ctx, bbox, data: [xs, rows], valToPos }) {
  const pixel = (x) => Math.round(Math.min(Math.max(valToPos(x, "x", true), bbox.left), bbox.left + bbox.width));
  const thickness = 0.6 * ROW_HEIGHT * devicePixelRatio;
  const drawnUntil = [];
  ctx.save();
  ctx.fillStyle = colour("accent");
  rows.forEach((row, i) => {
    if (row == null) return;
    const left = pixel(xs[i]);
    const right = Math.max(left + 1, pixel(xs[i + 1] ?? xs[i]));
    if (right <= drawnUntil[row]) return;
    drawnUntil[row] = right;
    ctx.fillRect(left, valToPos(row, "y", true) - thickness / 2, right - left, thickness);
  });
  ctx.restore();
}

/** `symbolAt(index)` gives a point's own symbol, which its row may not. */
export function symbolOptions(names, symbolAt) {
  const labels = names.map((name) => clip(name, 16));
  return {
    series: [{ ...line("reading", "accent"), paths: () => null, value: (_, __, ___, index) => symbolAt(index) ?? "–" }],
    range: [-0.5, Math.max(1, names.length) - 0.5],
    y: { splits: () => names.map((_, row) => row), values: () => labels, size: () => roomFor(labels) },
    hooks: { draw: [drawBars] },
  };
}
