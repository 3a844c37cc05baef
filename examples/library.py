"""Learn a stream's machine, predict its next symbol, and measure its structure."""

from predinf_stream import Stream, processes

stream = Stream()
stream.extend(processes.golden_mean().sample(10_000, seed=1))
stream.refit()
for state, symbol, probability, next_state in stream.machine.edges:
    print(f"{state} --{symbol} ({probability:.2f})--> {next_state}")
print("next:", stream.predict().probabilities)
print(f"I_pred: {stream.information().predictive_information:.2f} bits")
