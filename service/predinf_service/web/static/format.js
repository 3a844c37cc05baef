// Numbers and times as people read them. Anything unknown is a dash.
const UNKNOWN = "–";
const known =
  (write) =>
  (value, ...rest) =>
    value == null ? UNKNOWN : write(value, ...rest);
const whole = new Intl.NumberFormat();
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

export const count = known((n) => whole.format(n));
export const short = known((n) => compact.format(n));
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const bits = known((value) => (Math.abs(value) < 0.005 ? 0 : value).toFixed(2));

export const percent = known((share) => {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
});

/** A symbol as it is; a number without the noise of binary fractions. */
export const reading = known((value, digits = 12) =>
  typeof value === "number" ? String(Number(value.toPrecision(digits))) : value,
);

/** An estimate, to the digits that the width of its interval makes meaningful. */
export function estimate(value, [low, high]) {
  if (!(high > low)) return reading(value);
  const decimals = Math.min(20, Math.max(0, 1 - Math.floor(Math.log10(high - low))));
  return reading(Number(value.toFixed(decimals)));
}

export const clip = (text, most) => {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
};

/** How to write symbols in a row: an alphabet of letters runs together, and names stay apart. */
export const speller = (alphabet) =>
  alphabet.every((symbol) => symbol.length === 1) ? (symbols) => symbols.join("") : namesInOrder;

function namesInOrder(symbols) {
  const runs = [];
  for (const symbol of symbols) {
    if (runs.at(-1)?.symbol === symbol) runs.at(-1).times += 1;
    else runs.push({ symbol, times: 1 });
  }
  return runs.map(({ symbol, times }) => (times > 1 ? `${symbol} ×${times}` : symbol)).join(" → ");
}

/** Files without a time column count rows instead. */
export const isClock = (time) => Math.abs(time) > 1e8;

export const moment = known((time) =>
  isClock(time)
    ? new Date(1000 * time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })
    : `reading ${count(time)}`,
);

const unitFor = (seconds) => UNITS.find(([, length]) => seconds >= 2 * length) ?? UNITS.at(-1);

export function duration(seconds) {
  const [unit, length] = unitFor(seconds);
  return Math.max(1, Math.round(seconds / length)).toLocaleString(undefined, { style: "unit", unit });
}

export const ago = known((time) => {
  const seconds = Date.now() / 1000 - time;
  return seconds < 2 ? "now" : `${duration(seconds)} ago`;
});
