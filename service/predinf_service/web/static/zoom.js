// Zooming along a time axis: by dragging, pinching, keys or buttons.
import { useRef, useState } from "preact/hooks";
import { html } from "predinf/ui";

const SHORTEST_DRAG = 8; // pixels

/** `range` is null while the `whole` is shown. `least` is the narrowest that it may be. */
export function Zoom({ range, whole, least, pauses, onZoom, children }) {
  const frame = useRef();
  const pointers = useRef(new Map()).current;
  const [dragged, setDragged] = useState(null);
  const [from, to] = range ?? whole;

  /** Shows the part between two fractions of what is shown now. */
  function show(left, right) {
    const width = Math.max(least, (right - left) * (to - from));
    if (width >= whole[1] - whole[0]) return onZoom(null);
    const middle = from + ((left + right) / 2) * (to - from);
    const start = Math.min(Math.max(middle - width / 2, whole[0]), whole[1] - width);
    onZoom([start, start + width]);
  }
  const moves = [
    ["Earlier", "‹", ["ArrowLeft"], () => show(-0.25, 0.75)],
    ["Zoom out", "−", ["-"], () => show(-0.5, 1.5)],
    ["Zoom in", "+", ["+", "="], () => show(0.25, 0.75)],
    ["Later", "›", ["ArrowRight"], () => show(0.25, 1.25)],
  ];
  function press(event) {
    const reset = ["Escape", "0"].includes(event.key) && (() => onZoom(null));
    const move = reset || moves.find(([, , keys]) => keys.includes(event.key))?.[3];
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move();
  }

  function grab(event) {
    if (!event.target.closest(".u-over") || event.button) return;
    if (event.isPrimary) pointers.clear();
    pointers.set(event.pointerId, [event.clientX, event.clientX]);
    event.target.setPointerCapture(event.pointerId);
  }
  function drag(event) {
    const track = pointers.get(event.pointerId);
    if (!track) return;
    track[1] = event.clientX;
    const left = Math.min(...track) - frame.current.getBoundingClientRect().left;
    setDragged(pointers.size === 1 ? { left, width: Math.abs(track[1] - track[0]) } : null);
  }
  function cancel() {
    pointers.clear();
    setDragged(null);
  }
  function release() {
    const plot = frame.current.querySelector(".u-over").getBoundingClientRect();
    const [one, other] = [...pointers.values()].map((track) =>
      track.map((x) => (x - plot.left) / plot.width),
    );
    cancel();
    if (other) {
      // What lay under the two fingers stays under them.
      const scale = Math.abs((other[0] - one[0]) / (other[1] - one[1]));
      if (Number.isFinite(scale)) show(one[0] - scale * one[1], one[0] + scale * (1 - one[1]));
    } else if (one && Math.abs(one[1] - one[0]) * plot.width >= SHORTEST_DRAG) {
      show(Math.max(0, Math.min(...one)), Math.min(1, Math.max(...one)));
    }
  }

  return html`
    <div class="zoomable" ref=${frame} tabindex="0" role="group" aria-label="Chart. Plus and minus zoom, arrows move, Escape resets."
      onKeyDown=${press} onPointerDown=${grab} onPointerMove=${drag} onPointerUp=${release} onPointerCancel=${cancel}>
      <div class="actions">
        <span role="status">${range && html`<span class="badge notice">${pauses ? "Paused" : "Zoomed in"}</span>`}</span>
        ${range && html`<button onClick=${() => onZoom(null)}>${pauses ? "Back to live" : "Show all"}</button>`}
        ${moves.map(([label, sign, , move]) => html`<button aria-label=${label} title=${label} onClick=${move}>${sign}</button>`)}
      </div>
      <div onDblClick=${() => onZoom(null)}>${children}</div>
      ${dragged && html`<div class="selection" style=${{ left: `${dragged.left}px`, width: `${dragged.width}px` }}></div>`}
    </div>`;
}
