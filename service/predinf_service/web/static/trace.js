// Readings as columns for a chart: along an axis that rises, and broken where they do not follow on.
const COLUMNS = ["value", "expected", "low", "high", "surprise_bits"];
const AROUND_AN_INCIDENT = 60;

/** How many of the rising `xs` are at most `x`. */
function rank(xs, x) {
  let [low, high] = [0, xs.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (xs[middle] <= x) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Times that cannot run backwards; or null if, as in an array, most are the same. */
function risingTimes(times) {
  let latest = -Infinity;
  const rising = times.map((time) => (latest = Math.max(latest, time ?? latest)));
  return rising[0] > -Infinity && new Set(rising).size > times.length / 2 ? rising : null;
}

/** The usual pause, and the longest that is no gap. A sensor that reports on change may rest for long. */
function pauseLimits(pauses) {
  const sorted = Float64Array.from(pauses.filter((pause) => pause > 0)).sort();
  const [usual, long] = [0.5, 0.9].map((share) => sorted[Math.floor(share * (sorted.length - 1))]);
  return [usual, (long <= 3 * usual ? 5 : 50) * long];
}

/**
 * `first` is the number of the first reading, for when their times are of no use.
 * `silences` are the times at which the sensor was found silent.
 */
export function trace(readings, first, silences) {
  const { time, back } = readings;
  const place = (i) => (back ? back[0] - back[i] : i);
  const times = risingTimes(time);
  const xs = times ?? time.map((_, i) => first + place(i));
  const numbers = readings.value.filter((value) => typeof value === "number").length;
  const numeric = numbers > readings.value.filter((value) => typeof value === "string").length;
  const pauses = xs.slice(1).map((x, i) => (x - xs[i]) / (place(i + 1) - place(i)));
  const [usual, longest] = pauseLimits(pauses);
  const silent = new Set(times ? silences.map((start) => rank(xs, start) - 1) : []);
  const names = COLUMNS.filter((name) => readings[name]);
  const columns = Object.fromEntries(["x", ...names].map((name) => [name, []]));
  function add(x, read) {
    columns.x.push(x);
    for (const name of names) columns[name].push(read(name));
  }
  xs.forEach((x, i) => {
    add(x, (name) => readings[name][i]);
    // A line may pass over numbers that were left out, but a symbol must not seem to hold.
    const thinned = !numeric && place(i + 1) - place(i) > 1;
    const stops = i === xs.length - 1 || pauses[i] > longest || (silent.has(i) && pauses[i] > 2 * usual);
    if (thinned || stops) add(x + Math.min(usual, pauses[i] || usual), () => null);
  });
  return { columns, numeric, timed: times !== null, usual };
}

/** The part in a range, with a point on either side so that lines reach the edges. */
export function within(columns, [from, to]) {
  const [first, last] = [Math.max(0, rank(columns.x, from) - 1), rank(columns.x, to) + 1];
  return Object.fromEntries(
    Object.entries(columns).map(([name, column]) => [name, column.slice(first, last)]),
  );
}

/** A range that shows a span with what came before and after. */
export function around(xs, [start, end]) {
  const at = (index) => xs[Math.min(Math.max(index, 0), xs.length - 1)];
  const [first, last] = [rank(xs, start), rank(xs, end)];
  const margin = Math.max(AROUND_AN_INCIDENT, (last - first) >> 1);
  return [at(first - margin), at(last + margin)];
}
