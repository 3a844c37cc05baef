// The address holds the view with its search, order and page, so a reload or Back finds the same place.
import { useEffect, useState } from "preact/hooks";

const RESTORE_MILLISECONDS = 3000;

export function link(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return given.size ? `#${path}?${given}` : `#${path}`;
}

export const streamLink = (name) => link("/stream", { name });

function currentRoute() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Changes part of the query. With `replace`, as for typing, Back skips the change. */
export function changeQuery(part, replace = false) {
  const { path, query } = currentRoute();
  history[replace ? "replaceState" : "pushState"](null, "", link(path, { ...query, offset: 0, ...part }));
  dispatchEvent(new Event("query"));
}

const saveScroll = () => history.replaceState({ top: scrollY }, "");

/** The browser cannot do this by itself, since the page grows as its data comes. */
function restoreScroll() {
  const [top, hash] = [history.state?.top ?? 0, location.hash];
  scrollTo(0, top);
  if (!top) return;
  const growth = new ResizeObserver(() => location.hash === hash && scrollTo(0, top));
  growth.observe(document.body);
  setTimeout(() => growth.disconnect(), RESTORE_MILLISECONDS);
  for (const input of ["wheel", "pointerdown", "keydown"])
    addEventListener(input, () => growth.disconnect(), { once: true });
}

export function useRoute() {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    history.scrollRestoration = "manual";
    restoreScroll();
    addEventListener("click", saveScroll, { capture: true });
    addEventListener("beforeunload", saveScroll);
    addEventListener("query", () => setRoute(currentRoute()));
    addEventListener("hashchange", () => {
      setRoute(currentRoute());
      restoreScroll();
      document.querySelector("main").focus({ preventScroll: true });
    });
  }, []);
  return route;
}
