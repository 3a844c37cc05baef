// What comes next: the next reading, and the time ahead.
import { overTime } from "predinf/axes";
import { Chart } from "predinf/chart";
import { estimate, percent } from "predinf/format";
import { Chances } from "predinf/machine";
import { usePolled } from "predinf/polling";
import { source } from "predinf/source";
import { duration } from "predinf/time";
import { asNumbers, numberOptions } from "predinf/timeline";
import { trace, within } from "predinf/trace";
import { Card, html, Meter, Table } from "predinf/ui";

const LIKELIEST = 6;
const LATER_ROWS = 4;

const likeliestFirst = (chances) => Object.entries(chances).sort((a, b) => b[1] - a[1]);

function NextSymbol({ next, new_symbol: fresh }) {
  const chances = likeliestFirst(next).slice(0, LIKELIEST);
  const rest = 1 - fresh - chances.reduce((sum, [, p]) => sum + p, 0);
  const row = (text, p, style) => html`
    <li key=${text + style} class=${style}>
      <span title=${text}>${text}</span><${Meter} share=${p} label=${text} /><span>${percent(p)}</span>
    </li>`;
  return html`
    <ul class="chances">
      ${chances.map(([symbol, p]) => row(symbol, p, ""))}
      ${rest > 0.005 && row("another", rest, "aside")}
      ${row("something new", fresh, "aside")}
    </ul>`;
}

const Estimate = ({ expected, interval, unit }) => html`
  <strong>${estimate(expected, interval)}</strong> ${unit}
  ${interval[0] < interval[1] && html`<small> (${estimate(interval[0], interval)} to ${estimate(interval[1], interval)})</small>`}`;

function Later({ points }) {
  const rows = points.filter((_, i) => (i + 1) % Math.ceil(points.length / LATER_ROWS) === 0);
  return html`
    <${Table} label="Later" head=${[["In"], ["It will be"]]}>
      ${rows.map(
        ({ after, probabilities }) => html`
        <tr><td>${duration(after)}</td><td><${Chances} chances=${likeliestFirst(probabilities)} /></td></tr>`,
      )}
    <//>`;
}

function Ahead({ stream, time, points }) {
  const last = points.at(-1);
  const { columns, timed } = trace(stream.recent, 1, []);
  const past = within(columns, [time - last.after / 2, time]);
  const kept = timed ? past.x.filter((x) => x <= time).length : 0;
  const column = (before, after) => [...before.slice(0, kept), ...points.map(after)];
  const none = past.x.map(() => null);
  const data = [
    column(past.x, (point) => time + point.after),
    column(asNumbers(past.value), () => null),
    column(none, (point) => point.expected),
    ...[0, 1].map((side) => column(none, (point) => point.interval[side])),
  ];
  const options = () =>
    overTime(source.axisOf(stream.stream), numberOptions(stream.unit, stream.modes.length > 0));
  return html`
    <p class="forecast"><span>In ${duration(last.after)}</span> <${Estimate} ...${last} unit=${stream.unit} /></p>
    <${Chart} label="The forecast ahead" data=${data} options=${options} shape="${stream.unit} ${stream.modes.length}" height=${220} />`;
}

export function Forecast({ stream }) {
  const { data } = usePolled(() => source.outlook(stream.stream), 3, [stream.stream]);
  const { prediction, unit } = stream;
  const points = data?.points ?? [];
  const numeric = prediction.expected != null && prediction.interval;
  return html`
    <${Card} id="next" title="What comes next"
      about=${numeric ? "The likeliest value, and the range that holds nine times in ten." : "The chance of each next reading."}>
      ${numeric && html`<p class="forecast"><span>Next</span> <${Estimate} ...${prediction} unit=${unit} /></p>`}
      ${!numeric && html`<${NextSymbol} ...${prediction} />`}
      ${points[0]?.interval && html`<${Ahead} stream=${stream} ...${data} />`}
      ${points[0]?.probabilities && html`<${Later} points=${points} />`}
    <//>`;
}
