// Keeping what is shown current.
import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { source } from "predinf/source";

/** Whether the daemon has stopped answering. */
export const Stale = createContext(false);

/**
 * Calls `load` now, and again `seconds` after each answer while the tab is visible. A report is asked once.
 * The last good data stays on show through an error, unless it was for other `keys`.
 */
export function usePolled(load, seconds, keys = [], { givesWay = true } = {}) {
  const [result, setResult] = useState({});
  const stale = useContext(Stale);
  const wanted = JSON.stringify(keys);
  useEffect(() => {
    let timer;
    let turn = 0;
    async function poll() {
      clearTimeout(timer);
      const [began, mine] = [performance.now(), ++turn];
      const update = await load().then(
        (data) => ({ data, error: null, loaded: wanted }),
        (error) => ({ error }),
      );
      if (mine !== turn) return;
      setResult((last) => ({ ...last, ...update }));
      // A hidden tab gets no animation frames, so it asks nothing of the daemon.
      const again = () => requestAnimationFrame(() => mine === turn && poll());
      // Slow answers are asked for less often, so an open page never takes much from learning.
      const rest = givesWay && !update.error ? Math.min(5 * (performance.now() - began), 20_000) : 0;
      if (source.live) timer = setTimeout(again, Math.max(1000 * seconds, rest));
    }
    poll();
    addEventListener("refresh", poll);
    return () => {
      turn = NaN;
      clearTimeout(timer);
      removeEventListener("refresh", poll);
    };
  }, [wanted]);
  return result.loaded !== wanted && (stale || result.error) ? { error: result.error } : result;
}
