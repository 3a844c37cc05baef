"""Machines: their tables, their drawings, and the bottleneck that finds their states."""
