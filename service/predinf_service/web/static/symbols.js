// Symbols on a chart: a row for each, with a bar wherever it held.
import { roomFor } from "predinf/axes";
import { colour, line } from "predinf/chart";
import { clip } from "predinf/format";

const MOST_ROWS = 24;
const ROW_HEIGHT = 18;
const PALEST = 0.25;

/** A row for each of the commonest symbols, in a steady order, and one for all the rest. */
export function symbolRows(values) {
  const counts = new Map();
  for (const value of values)
    if (value != null) counts.set(String(value), (counts.get(String(value)) ?? 0) + 1);
  const common = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, MOST_ROWS);
  common.sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
  const places = new Map(common.map((name, row) => [name, row]));
  const names = counts.size > common.length ? [...common, "(others)"] : common;
  const rows = values.map((value) => (value == null ? null : (places.get(String(value)) ?? common.length)));
  return { names, rows, height: 20 + ROW_HEIGHT * Math.max(4, names.length) };
}

/** For each row, the share of each pixel along the axis that its symbol takes up. */
function coverage({ bbox, data: [xs, rows], valToPos }) {
  const pixel = (x) => Math.min(Math.max(valToPos(x, "x", true) - bbox.left, 0), bbox.width);
  const covered = [];
  rows.forEach((row, i) => {
    if (row == null) return;
    const [left, right] = [pixel(xs[i]), pixel(xs[i + 1] ?? xs[i])];
    covered[row] ??= new Float32Array(Math.ceil(bbox.width) + 1);
    for (let x = Math.floor(left); x <= right; x++)
      covered[row][x] += Math.min(right, x + 1) - Math.max(left, x);
  });
  return covered;
}

/** Where many readings share a pixel, the commoner symbols are darker. */
function drawBars(plot) {
  const { ctx, bbox, valToPos } = plot;
  const thickness = 0.6 * ROW_HEIGHT * devicePixelRatio;
  ctx.save();
  ctx.fillStyle = colour("accent");
  coverage(plot).forEach((shares, row) => {
    const top = valToPos(row, "y", true) - thickness / 2;
    shares.forEach((share, x) => {
      ctx.globalAlpha = share && Math.min(1, PALEST + share);
      ctx.fillRect(Math.round(bbox.left) + x, top, 1, thickness);
    });
  });
  ctx.restore();
}

/** `symbolAt(index)` gives a point's own symbol, which its row may not. */
export function symbolOptions(names, symbolAt) {
  const labels = names.map((name) => clip(name, 16));
  return {
    series: [
      {
        ...line("reading", "accent"),
        paths: () => null,
        value: (_, __, ___, index) => symbolAt(index) ?? "–",
      },
    ],
    range: [-0.5, Math.max(1, names.length) - 0.5],
    y: { splits: () => names.map((_, row) => row), values: () => labels, size: () => roomFor(labels) },
    hooks: { draw: [drawBars] },
  };
}
