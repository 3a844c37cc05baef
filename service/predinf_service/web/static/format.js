// Numbers and symbols as people read them. Anything unknown is a dash.
const UNKNOWN = "–";
const known =
  (write) =>
  (value, ...rest) =>
    value == null ? UNKNOWN : write(value, ...rest);
const whole = new Intl.NumberFormat();
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

export const count = known((n) => whole.format(n));
export const short = known((n) => compact.format(n));
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const bits = known((value) => (Math.abs(value) < 0.005 ? 0 : value).toFixed(2));

export const percent = known((share) => {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
});

/** A symbol as it is. A number keeps every whole digit, and loses the noise of binary fractions. */
export const reading = known((value, digits = 12) => {
  if (typeof value !== "number") return value;
  const size = Math.abs(value);
  if (size >= 1e21 || (size > 0 && size < 1e-9)) return String(Number(value.toPrecision(digits)));
  const style = {
    maximumSignificantDigits: digits,
    maximumFractionDigits: 0,
    roundingPriority: "morePrecision",
  };
  return value.toLocaleString(undefined, { ...style, useGrouping: "min2", signDisplay: "negative" });
});

export const measured = (value, unit, digits) =>
  unit && typeof value === "number" ? `${reading(value, digits)} ${unit}` : reading(value, digits);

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

const folded = (text) => text.toUpperCase().toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");

/** A test of whether a text has every word of `search`, in any order, whatever its case and accents. */
export function searcher(search) {
  const words = folded(search).split(/\s+/);
  return (text) => words.every((word) => folded(text).includes(word));
}
