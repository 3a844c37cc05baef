// The rate–distortion curve, and a slider that walks through the best model of each size.
import { useState } from "preact/hooks";
import { Chart, dots, line } from "predinf/chart";
import { bitsAgainst } from "predinf/curves";
import { bits, percent, plural } from "predinf/format";
import { Chances, Words } from "predinf/machine";
import { every, source } from "predinf/source";
import { Card, html, Table, usePolled, Waiting } from "predinf/ui";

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

function Walk({ hierarchy: { curve, models, best_states: best, past, future }, spell }) {
  const [wanted, setWanted] = useState(null);
  const index = Math.max(
    0,
    models.findLastIndex((model) => model.states <= (wanted ?? best)),
  );
  const model = models[index];
  return html`
    <div class="halves">
      <${RateDistortion} curve=${curve} models=${models} chosen=${model} />
      <div>
        <label class="slider">
          <strong>${plural(model.states, "state")}</strong>
          <input type="range" min="0" max=${models.length - 1} value=${index}
            aria-label="Size of the model" aria-valuetext=${plural(model.states, "state")}
            onInput=${(event) => setWanted(models[event.target.value].states)} />
        </label>
        <p id="trade">
          ${`Remembers ${bits(model.coding_rate)} bits of the last ${readings(past)}, predicts ${bits(model.predicted)} bits of
          the next ${readings(future)}, and gives up ${bits(model.gives_up)}. The data supports ${plural(best, "state")}.`}
        </p>
        <${Table} label="States of the chosen model" head=${[["Share", "number"], ["After"], ["Then comes"]]}>
          ${model.groups.map(
            (group) => html`
            <tr>
              <td class="number">${percent(group.probability)}</td>
              <td><${Words} words=${group.pasts} spell=${spell} /></td>
              <td><${Chances} chances=${group.futures.map(([symbols, p]) => [spell(symbols), p])} /></td>
            </tr>`,
          )}
        <//>
      </div>
    </div>`;
}

export function Hierarchy({ name, spell }) {
  const { data, error } = usePolled(() => source.hierarchy(name), every(10), [name]);
  const verdict = data?.best_states > 1 ? COMPRESSIBILITY[data.compressibility] : "";
  return html`
    <${Card} id="hierarchy" title="Simpler models"
      about="The rate–distortion curve: the most that can be predicted for each bit remembered. ${verdict}">
      ${
        data?.models.length > 1
          ? html`<${Walk} hierarchy=${data} spell=${spell} />`
          : html`<${Waiting}>${error?.message ?? (data ? "So far the past tells nothing about the future, so one state is enough." : "Working it out…")}<//>`
      }
    <//>`;
}
