"""Finds the machine: the bottleneck proposes transition tables, and Bayesian evidence picks one."""
