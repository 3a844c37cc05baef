// Where a machine's circles, arrows and labels go. dagre places them; this draws the curves.
import { Graph, layout } from "dagre";

export const RADIUS = 20;
export const LINE = 15;
const [LOOP, LETTER, MARGIN, TALLEST] = [28, 7.8, 6, 800];
export const READABLE_SCALE = 0.9;

// Room is left for the longest percentage, so that drifting probabilities never move the graph.
export const labelSize = ({ lines }) => ({
  width: LETTER * (Math.max(...lines.map(([symbol]) => symbol.length)) + 5.6),
  height: LINE * lines.length,
});

function onRim(centre, toward, radius) {
  const angle = Math.atan2(toward.y - centre.y, toward.x - centre.x);
  return { x: centre.x + radius * Math.cos(angle), y: centre.y + radius * Math.sin(angle) };
}

/** A curve from rim to rim that runs `along` "x" or "y" at each of dagre's bends. */
function curve(from, bends, to, along) {
  const points = [onRim(from, bends[0], RADIUS), ...bends, onRim(to, bends.at(-1), RADIUS + 2)];
  const pair = ({ x, y }) => `${x},${y}`;
  function handle(i, other) {
    const reach = points[other][along] - points[i][along];
    if (i > 0 && i < points.length - 1) return { ...points[i], [along]: points[i][along] + reach / 2 };
    return onRim(i ? to : from, points[other], RADIUS + Math.abs(reach) / 3);
  }
  const pieces = points
    .slice(1)
    .map((point, i) => `C${[handle(i, i + 1), handle(i + 1, i), point].map(pair).join(" ")}`);
  return `M${pair(points[0])}${pieces.join("")}`;
}

/** A loop stands across the flow, out of the other arrows' way: above its state, or to the right. */
function loop(state, size, across) {
  const at = (side, out) =>
    across ? `${state.x + side},${state.y - out}` : `${state.x + out},${state.y + side}`;
  const [far, clear] = [RADIUS + LOOP + 6, RADIUS + LOOP];
  return {
    path: `M${at(-10, RADIUS - 3)}C${at(-28, far)} ${at(28, far)} ${at(11, RADIUS - 1)}`,
    x: state.x + (across ? 0 : clear + size.width / 2),
    y: state.y - (across ? clear + size.height / 2 : 0),
  };
}

function nodeSize(label, across) {
  const size = { width: 2 * RADIUS, height: 2 * RADIUS };
  if (!label) return size;
  const [side, out] = across ? ["width", "height"] : ["height", "width"];
  return { [side]: Math.max(size[side], label[side]), [out]: size[out] + 2 * (LOOP + label[out]) };
}

function bounds(boxes) {
  const edges = (centre, size) =>
    boxes.flatMap((box) => [-1, 1].map((side) => box[centre] + side * ((box[size] ?? 0) / 2 + MARGIN)));
  const [xs, ys] = [edges("x", "width"), edges("y", "height")];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

/** `against(arrow)` says which arrows are to run against the flow. */
function place(ids, arrows, across, against = () => false) {
  const spacing = { nodesep: 14, edgesep: 10, ranksep: 40 };
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ rankdir: across ? "LR" : "TB", acyclicer: "greedy", ...spacing });
  for (const id of ids) {
    const own = arrows.find(({ from, to }) => from === id && to === id);
    graph.setNode(id, nodeSize(own && labelSize(own), across));
  }
  const edge = (arrow) =>
    against(arrow)
      ? { v: arrow.to, w: arrow.from, name: "back" }
      : { v: arrow.from, w: arrow.to, name: "on" };
  for (const arrow of arrows.filter(({ from, to }) => from !== to)) {
    // Likely arrows are kept short, straight and forward, so the usual cycle reads as a line.
    graph.setEdge(edge(arrow), {
      ...labelSize(arrow),
      labelpos: "c",
      weight: 1 + Math.round(8 * arrow.share),
    });
  }
  layout(graph);
  const states = ids.map((id) => ({ ...graph.node(id), id, width: 2 * RADIUS, height: 2 * RADIUS }));
  const routes = arrows.map((arrow) => {
    const [from, to, size] = [graph.node(arrow.from), graph.node(arrow.to), labelSize(arrow)];
    if (from === to) return { ...size, ...loop(from, size, across), points: [] };
    const { points, x, y } = graph.edge(edge(arrow));
    const bends = (against(arrow) ? points.toReversed() : points).slice(1, -1);
    return { ...size, x, y, points: bends, path: curve(from, bends, to, across ? "x" : "y") };
  });
  return { states, routes, box: bounds([...states, ...routes, ...routes.flatMap((route) => route.points)]) };
}

/** The arrows to turn round so that a long line of states snakes back and forth in `rows` rows. */
function folding(line, rows) {
  const steps = [...new Set(line.states.map(({ x }) => x))].sort((a, b) => a - b);
  const reach = Math.ceil(steps.length / rows);
  const column = (step) => Math.abs(((step + reach) % (2 * reach)) - reach);
  const columns = new Map(line.states.map(({ id, x }) => [id, column(steps.indexOf(x))]));
  return ({ from, to }) => columns.get(to) < columns.get(from);
}

/** The plainest arrangement that is readable in a space `width` wide, or else the largest. */
export function arrange(ids, arrows, width) {
  const line = place(ids, arrows, true);
  const ways = [
    () => line,
    () => place(ids, arrows, false),
    ...[2, 4].map((rows) => () => place(ids, arrows, width > TALLEST / 2, folding(line, rows))),
  ];
  let best = { scale: 0 };
  for (const way of ways) {
    const placed = way();
    const scale = Math.min(1.3, width / placed.box.width, TALLEST / placed.box.height);
    if (scale > best.scale) best = { ...placed, scale };
    if (scale >= READABLE_SCALE) break;
  }
  return best;
}
