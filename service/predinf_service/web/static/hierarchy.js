// The rate–distortion curve, and a slider that walks through the best model of each size.
import { useRef, useState } from "preact/hooks";
import { Chart, dots, line } from "predinf/chart";
import { bitsAgainst } from "predinf/curves";
import { bits, plural } from "predinf/format";
import { Graph } from "predinf/graph";
import { States } from "predinf/machine";
import { usePolled } from "predinf/polling";
import { source } from "predinf/source";
import { Card, html, Waiting } from "predinf/ui";

const COMPRESSIBILITY = {
  none: "Here a smaller model loses as much as it saves.",
  weak: "Here a smaller model saves a little more than it loses.",
  strong: "Here a small model keeps most of the prediction.",
};

function RateDistortion({ curve, models, chosen }) {
  const table = (points) => {
    const sorted = points.toSorted((a, b) => a.coding_rate - b.coding_rate);
    return [sorted.map((point) => point.coding_rate), sorted.map((point) => point.predicted)];
  };
  const marks = (label, tone, size) =>
    line(label, tone, bits, { paths: () => null, points: dots(tone, size) });
  const options = () =>
    bitsAgainst(
      "bits remembered",
      [
        line("best possible", "accent", bits, { spanGaps: true }),
        marks("models", "muted", 7),
        marks("chosen", "warm", 13),
      ],
      { value: bits, scale: { range: (_, low, high) => [0, Math.max(0.1, 1.04 * high)] } },
    );
  const data = globalThis.uPlot.join([curve, models, [chosen]].map(table));
  return html`<${Chart} label="Bits predicted against bits remembered" data=${data} options=${options} height=${240} />`;
}

const readings = (length) => (length > 1 ? `${length} readings` : "reading");

function Walk({ hierarchy, spell, named }) {
  // Once the reader has moved the slider, neither new models nor a shorter page may move it.
  const [held, setHeld] = useState(null);
  const frame = useRef();
  const { curve, models, best_states: best, past, future, compressibility } = held?.hierarchy ?? hierarchy;
  const index =
    held?.index ??
    Math.max(
      0,
      models.findLastIndex((model) => model.states <= best),
    );
  const model = models[index];
  const machine = named(model.machine);
  const slide = (event) =>
    setHeld({ hierarchy, ...held, index: Number(event.target.value), height: frame.current.offsetHeight });
  const size = plural(model.states, "state");
  return html`
    <div ref=${frame} style=${{ minHeight: `${held?.height ?? 0}px` }}>
      <label class="slider">
        <strong>${size}</strong>
        <input type="range" min="0" max=${models.length - 1} value=${index} aria-label="Size of the model"
          aria-valuetext=${size} onInput=${slide} />
      </label>
      <p id="trade">
        ${`Remembers ${bits(model.coding_rate)} bits of the last ${readings(past)}, predicts ${bits(model.predicted)} bits of
        the next ${readings(future)}, and gives up ${bits(model.gives_up)}. The data supports ${plural(best, "state")}. `}
        ${best > 1 && COMPRESSIBILITY[compressibility]}
      </p>
      <div class="halves">
        <${Graph} machine=${machine} current=${source.live ? null : machine.state} />
        <div>
          <${RateDistortion} curve=${curve} models=${models} chosen=${model} />
          <${States} machine=${machine} spell=${spell} />
        </div>
      </div>
    </div>`;
}

export function Hierarchy({ name, spell, named }) {
  const { data, error } = usePolled(() => source.hierarchy(name), 10, [name]);
  const nothing = data
    ? "So far the past tells nothing about the future, so one state is enough."
    : "Working it out…";
  return html`
    <${Card} id="hierarchy" title="Simpler models"
      about="The best model of each size. The rate–distortion curve shows the most that can be predicted for each bit remembered.">
      ${
        data?.models.length > 1
          ? html`<${Walk} hierarchy=${data} spell=${spell} named=${named} />`
          : html`<${Waiting}>${error?.message ?? nothing}<//>`
      }
    <//>`;
}
