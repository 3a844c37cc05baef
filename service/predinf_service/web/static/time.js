// Times as people read them. An axis is of dates, of "elapsed" seconds, or a "count" of readings.
import { count, reading } from "predinf/format";
import { source } from "predinf/source";

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const UNITS = [
  ["days", DAY],
  ["h", HOUR],
  ["min", MINUTE],
  ["s", 1],
];
export const TIME_OF_DAY = { hour: "numeric", minute: "2-digit" };
export const DAY_OF_YEAR = { month: "short", day: "numeric" };
const IN_FULL = { year: "numeric", ...DAY_OF_YEAR, ...TIME_OF_DAY, second: "2-digit", timeZoneName: "short" };

/** A report keeps to its file's zone, wherever it is opened. */
export const date = (time, style) =>
  new Date(1000 * time).toLocaleString(undefined, { timeZone: source.timezone, ...style });

export function zoneNote() {
  if (source.axisOf() !== "date") return "";
  if (source.live)
    return `Times are in this browser's zone, ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`;
  if (source.timezone === "UTC")
    return "Times are in UTC. Those that the file gave without a zone are shown as written.";
  // The names under Etc/ have their signs reversed.
  const fixed = source.timezone.match(/^Etc\/GMT([-+])(\d+)$/);
  return `Times are in the file's zone, ${fixed ? `UTC${fixed[1] === "+" ? "−" : "+"}${fixed[2]}` : source.timezone}.`;
}

/** Such as 26:03:07.5 */
export function stopwatch(seconds) {
  const size = Math.round(1000 * Math.abs(seconds)) / 1000;
  const part = (value) => value.toLocaleString("en", { minimumIntegerDigits: 2 });
  const sign = seconds < 0 ? "−" : "";
  return `${sign}${Math.floor(size / HOUR)}:${part(Math.floor((size % HOUR) / MINUTE))}:${part(size % MINUTE)}`;
}

export function moment(time, axis = "date") {
  if (time == null) return "–";
  if (axis === "count") return `reading ${count(time)}`;
  return axis === "elapsed" ? `${stopwatch(time)} (${reading(time, 10)} s)` : date(time, IN_FULL);
}

const unitFor = (seconds) => UNITS.find(([, length]) => seconds >= 2 * length) ?? UNITS.at(-1);
const inUnit = (seconds, [, length]) => reading(seconds / length, 2);

export const duration = (seconds) => `${inUnit(seconds, unitFor(seconds))} ${unitFor(seconds)[0]}`;

/** Such as "about 38 min (30 to 44)". */
export function about(seconds, [low, high]) {
  const unit = unitFor(seconds);
  if (duration(low) === duration(high)) return `about ${duration(seconds)}`;
  const alike = low >= unit[1] && unitFor(high) === unit;
  const [from, to] = [low, high].map((each) => (alike ? inUnit(each, unit) : duration(each)));
  return `about ${duration(seconds)} (${from} to ${to})`;
}

export const since = (time) => duration(Math.max(0, Math.round(source.now() - time)));
export const ago = (time) => (source.now() - time < 2 ? "just now" : `${since(time)} ago`);

/** When an incident or a group began, and how long it has lasted. */
export function period({ start, end, open }, axis) {
  const began = moment(start, axis);
  if (open)
    return source.live ? `${began}, still open after ${since(start)}` : `${began}, until the end of the file`;
  if (!(end > start)) return began;
  return axis === "count" ? `${began} to ${count(end)}` : `${began}, for ${duration(end - start)}`;
}
