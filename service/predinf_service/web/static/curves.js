// The information curves: I_pred as the data grew, S1(T), and the learning curve.
import { useRef } from "preact/hooks";
import { axis, band, bandEdges, Chart, dots, fromZero, line, shade } from "predinf/chart";
import { bits, count, reading, short } from "predinf/format";
import { source } from "predinf/source";
import { moment } from "predinf/time";
import { Card, html, Waiting } from "predinf/ui";

const GROWTH = {
  finite: "It levels off: a limited memory is enough.",
  logarithmic: "It grows like a logarithm: the stream has parameters that keep being learned.",
  power: "It grows like a power: the longer one watches, the more there is to learn.",
  undecided: "The data cannot yet tell whether it levels off.",
};

const Curve = ({ id, title, about, data, options, shape }) => html`
  <${Card} id=${id} title=${title} about=${about}>
    ${
      data[0].length < 2
        ? html`<${Waiting}>Too few readings so far.<//>`
        : html`<${Chart} label=${id} data=${data} options=${options} shape=${shape} height=${200} />`
    }
  <//>`;

/** Options for bits against a plain number. */
export const bitsAgainst = (label, series, { scale, ticks, value = count, ...more } = {}) => ({
  scales: { x: { time: false, ...scale }, y: { range: fromZero(0.1) } },
  axes: [axis({ label, size: 28, ...ticks }), axis({ label: "bits", size: 44 })],
  series: [{ label, value: (_, x, __, index) => value(x, index) }, ...series],
  cursor: { y: false, drag: { x: false } },
  ...more,
});

const small = (value) => reading(value, 2);
const shortTicks = { values: (_, ticks) => ticks.map((tick) => (tick == null ? null : short(tick))) };

export function InformationHistory({ name, history, incidents }) {
  const spans = useRef();
  spans.current = incidents
    .filter(({ severity }) => severity === "alarm")
    .map(({ reading: from, last, open, severity }) => ({
      from,
      to: open ? Infinity : (last ?? from),
      severity,
    }));
  const kind = source.axisOf(name);
  const value = (n, index) =>
    n == null || kind === "count" ? count(n) : `${count(n)}, at ${moment(history.time[index], kind)}`;
  const options = () =>
    bitsAgainst(
      "readings",
      [line("I_pred", "accent", bits, { points: dots("accent", 4) }), ...bandEdges(bits)],
      {
        ticks: shortTicks,
        value,
        bands: [band(2)],
        hooks: { drawAxes: [(plot) => shade(plot, spans.current)] },
      },
    );
  return html`<${Curve} id="information-history" title=${html`I<sub>pred</sub> over time`} options=${options}
    shape=${history.time.at(-1)} data=${[history.n, history.value, history.low, history.high]}
    about="How much the past says about the future, with its 95% interval. A lasting step means that the pattern changed. Alarms are marked in red." />`;
}

export function Subextensive({ curve: { lengths, subextensive, growth } }) {
  const options = () =>
    bitsAgainst("length T", [line("S₁", "accent", bits, { points: dots("accent") })], {
      ticks: { incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500] },
    });
  return html`<${Curve} id="subextensive" title="Memory, S₁(T)" options=${options}
    data=${[lengths, subextensive]}
    about="What a stretch of T readings tells about all that follows. ${GROWTH[growth]}" />`;
}

export function Learning({ curve: learning }) {
  const options = () =>
    bitsAgainst(
      "readings",
      [
        line("Λ", "accent", small, { points: dots("accent", 4) }),
        line("best possible", "muted", small, { width: 1, dash: [4, 3] }),
      ],
      {
        scale: { distr: 3, range: (_, low, high) => [10 ** Math.floor(Math.log10(low)), high] },
        ticks: { ...shortTicks, grid: { show: false } },
      },
    );
  const verdict = learning.finished ? "It has finished learning." : "It is still learning.";
  return html`<${Curve} id="learning" title="Learning curve, Λ(N)" options=${options} data=${[learning.n, learning.excess, learning.limit]}
    about="The extra surprise in each reading that came from not yet knowing the stream, counted from its last change of pattern. ${verdict}" />`;
}
