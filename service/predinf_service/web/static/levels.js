// A machine's symbols are ranges of values, such as "52..127". The names of the modes in a range read better.

/** A function that gives a machine with those names. */
export function withLevelNames(modes) {
  const measured = modes.filter(({ level }) => typeof level === "number");
  function name(symbol) {
    const [low, high] = symbol.split("..").map(parseFloat);
    const inside = measured.filter(({ level }) => low <= level && level < high);
    // The later modes of a level are numbered, as in "high 2".
    const names = [...Map.groupBy(inside, ({ level }) => level).values()].map(
      (same) => same.map((mode) => mode.name).sort()[0],
    );
    return names.join(" or ") || symbol;
  }
  return (machine) => ({
    ...machine,
    states: machine.states.map((state) => ({ ...state, pasts: state.pasts.map((past) => past.map(name)) })),
    edges: machine.edges.map((edge) => ({ ...edge, symbol: name(edge.symbol) })),
  });
}
