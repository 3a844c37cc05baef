"""The fleet's incidents: their groups, their history and who is told. No I/O and no clock."""
