// A sensor's modes, in the order in which they usually come, with the present one lit.
import { estimate, percent } from "predinf/format";
import { about } from "predinf/time";
import { Card, html } from "predinf/ui";

const LEAST_CHANCE = 0.05;

/** The smallest step between two levels, which says how many digits they need. */
function smallestStep(modes) {
  const levels = [...new Set(modes.map(({ level }) => level))].sort((a, b) => a - b);
  return Math.min(...levels.slice(1).map((level, i) => level - levels[i]));
}

function following(next) {
  const likely = Object.entries(next)
    .filter(([, p]) => p >= LEAST_CHANCE)
    .sort((a, b) => b[1] - a[1]);
  return likely.map(([name, p]) => (likely.length > 1 ? `${name} (${percent(p)})` : name)).join(" or ");
}

export function Modes({ stream: { modes, mode: present, unit } }) {
  const level = (value) =>
    typeof value === "number" && `${estimate(value, [0, smallestStep(modes)])} ${unit}`;
  return html`
    <${Card} id="modes" title="What it does"
      about="Its modes, each with how long it lasts nine times in ten. ${present ? "The present one is lit." : "It is in none of them now."}">
      <ol class="modes">
        ${modes.map(
          (mode) => html`
          <li key=${mode.name} aria-current=${mode.name === present}>
            <div><strong>${mode.name}</strong> ${level(mode.level)}</div>
            <div>${about(mode.duration, mode.duration_interval)}</div>
            <small>${percent(mode.share)} of the time</small>
            <small>→ ${following(mode.next)}</small>
          </li>`,
        )}
      </ol>
    <//>`;
}
