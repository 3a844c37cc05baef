"""The bounds on what one stream's learner holds."""

MAX_SYMBOLS = 1024
MAX_INPUTS = 64
MAX_STATES = 128
WINDOW = 32_768  # recent symbols kept for refits
MAX_TREE_NODES = 131_072

# Not a symbol: marks a place where the history is broken.
BREAK = 65_535
# Not a state: the target of a missing edge.
NO_STATE = 255
