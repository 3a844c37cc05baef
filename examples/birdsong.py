"""From song transcripts to a figure: fit a syntax, check it on other songs, and compare two days.

The songs are simulated. Needs the extra "plot". Writes birdsong.svg and birdsong.png.
"""

import random
from pathlib import Path

from matplotlib.figure import Figure

from predinf_stream import compare, fit


def sing(rng: random.Random, repeat: float) -> list[str]:
    """Introductory notes, then motifs. What follows "b" depends on what came before it."""
    song = "i"
    while rng.random() < 0.6:
        song += "i"
    while True:
        song += "abc" if rng.random() < 0.7 else "dbe"
        while song[-1] == "c" and rng.random() < repeat:
            song += "c"
        if rng.random() < 0.25:
            return list(song)


rng = random.Random(0)
before = [sing(rng, repeat=0.3) for _ in range(400)]
after = [sing(rng, repeat=0.45) for _ in range(300)]

model = fit(before[:300], end="$")
for state, symbol, probability, next_state in model.machine.edges:
    low, high = model.edge_intervals[state, symbol]
    print(f"{state} --{symbol}--> {next_state}  {probability:.2f} ({low:.2f} to {high:.2f})")
print("states of iabcdbe:", *model.states("iabcdbe"))

found = model.information()
print("entropy rate: {:.2f} to {:.2f} bits".format(*found.entropy_rate_interval))
print("I_pred: {:.2f} to {:.2f} bits".format(*found.interval))
print(f"held-out songs: {model.score(before[300:]):.2f} bits a syllable")

difference = compare(before, after, end="$")
edge = difference.edges[0]
print(f"the days differ with p = {difference.p_value:.4f}")
print(f"after {''.join(edge.past)}, {edge.symbol} went from {edge.first:.2f} to {edge.second:.2f}")

Path("birdsong.svg").write_text(model.machine.to_svg(), "utf-8")
figure = Figure(figsize=(9, 3.2), layout="constrained")
left, right = figure.subplots(1, 2)
model.entropy_curve().plot(left, "before")
fit(after, end="$").entropy_curve().plot(left, "after").legend(frameon=False)
model.hierarchy(past=2, future=2).plot(right)
figure.savefig("birdsong.png")
