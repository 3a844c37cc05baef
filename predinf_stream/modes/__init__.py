"""The machine over stays: the levels at which a stream dwells, for how long, and in what order."""
