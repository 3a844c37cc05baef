// What has been learned of a stream, in the terms of information theory.
import { InformationHistory, Learning, Subextensive } from "predinf/curves";
import { bits, count, percent, speller } from "predinf/format";
import { Hierarchy } from "predinf/hierarchy";
import { withLevelNames } from "predinf/levels";
import { Machine } from "predinf/machine";
import { html, Tile } from "predinf/ui";

function Figures({ information, states }) {
  const [low, high] = information.interval;
  const interval = `With 95% confidence, ${bits(low)} to ${bits(high)}${information.lower_bound ? ", or more" : ""}`;
  return html`
    <dl id="figures" class="tiles">
      <${Tile} label=${html`Predictive information, I<sub>pred</sub>`} value=${bits(information.predictive_information)} unit="bits"
        note="How much its past tells about its future: 0 for pure noise. ${interval}." />
      <${Tile} label="Entropy rate" value=${bits(information.entropy_rate)} unit="bits"
        note="How much of each reading cannot be foreseen. A coin toss has 1, and clockwork 0." />
      <${Tile} label="Statistical complexity" value=${bits(information.statistical_complexity)} unit="bits"
        note="How much the machine must remember in order to predict." />
      <${Tile} label="States" value=${count(states)}
        note="The situations that the machine tells apart. They hold ${percent(information.representation_efficiency)} of what can be predicted." />
    </dl>`;
}

export function Theory({ stream, incidents }) {
  const spell = speller(Object.keys(stream.prediction.next));
  const named = withLevelNames(stream.modes);
  return html`
    <h2 class="section">What has been learned from ${count(stream.n)} readings</h2>
    <${Machine} stream=${stream} incidents=${incidents} spell=${spell} named=${named} />
    <${Figures} information=${stream.information} states=${stream.machine.states.length} />
    <div class="cards">
      <${InformationHistory} history=${stream.information_history} incidents=${incidents} name=${stream.stream} />
      <${Subextensive} curve=${stream.entropy_curve} />
      <${Learning} curve=${stream.learning_curve} />
    </div>
    <${Hierarchy} name=${stream.stream} spell=${spell} named=${named} />`;
}
