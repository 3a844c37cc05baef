// uPlot as a component that follows its container's width and the page's theme.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { html, useWidth } from "predinf/ui";

const { uPlot } = globalThis;
const FONT = "12px system-ui, sans-serif";

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
export const stepped = uPlot.paths.stepped({ align: 1 });

export const axis = (more) => ({
  stroke: colour("muted"),
  font: FONT,
  labelFont: FONT,
  labelSize: 18,
  grid: { stroke: colour("grid"), width: 1 },
  ticks: { show: false },
  ...more,
});

/** A series; `value` writes a point's value in the legend. */
export const line = (label, tone, value, more) => ({
  label,
  stroke: colour(tone),
  width: 2,
  points: { show: false },
  value: (_, point) => value(point),
  ...more,
});

export const dots = (tone, size = 6) => ({ show: true, size, fill: colour(tone) });

/** The two edges of a shaded band: the series `first` and the one after it. */
export const bandEdges = (value) =>
  ["from", "to"].map((label) => line(label, "band", value, { width: 0, class: "edge" }));
export const band = (first) => ({ series: [first + 1, first], fill: colour("band") });

/** Shades each incident's span, with a line at its start so that the briefest shows. */
export function shade({ ctx, bbox, scales: { x }, valToPos }, spans) {
  const pixel = (at) => Math.round(valToPos(Math.min(Math.max(at, x.min), x.max), "x", true));
  const tones = { alarm: colour("incident"), notice: colour("warm-soft") };
  ctx.save();
  for (const { from, to, severity } of spans) {
    if (to < x.min || from > x.max) continue;
    ctx.fillStyle = tones[severity];
    ctx.fillRect(pixel(from), bbox.top, pixel(to) - pixel(from), bbox.height);
    ctx.fillStyle = colour(severity === "alarm" ? "bad" : "warm");
    if (from >= x.min) ctx.fillRect(pixel(from) - devicePixelRatio, bbox.top, devicePixelRatio, bbox.height);
  }
  ctx.restore();
}

/** From zero to a little above the data, and never flat. */
export const fromZero = (least) => (_, low, high) => [Math.min(0, low), Math.max(least, 1.1 * high)];

/**
 * `options()` gives uPlot's options, and is called again when `shape`, the width or the theme changes.
 * New `data` is drawn in place.
 */
export function Chart({ label, data, options, shape, height = 220 }) {
  const [box, width] = useWidth();
  const plot = useRef();
  const [theme, setTheme] = useState(0);
  useEffect(() => {
    const redraw = () => setTheme((count) => count + 1);
    addEventListener("theme", redraw);
    return () => removeEventListener("theme", redraw);
  }, []);
  useLayoutEffect(() => {
    const size = { width: box.current.clientWidth, height };
    const chart = (plot.current = new uPlot(
      { ...size, padding: [10, 18, 0, 0], ...options() },
      data,
      box.current,
    ));
    return () => chart.destroy();
  }, [theme, shape, width, height]);
  useLayoutEffect(() => void plot.current.setData(data), [data]);
  return html`<div class="chart" ref=${box} role="img" aria-label=${label}></div>`;
}
