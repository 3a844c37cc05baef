"""Learn a stream's ε-machine, predict it, and measure its predictive information."""
