"""The plain data of a run: witnesses, values, faults and results."""
