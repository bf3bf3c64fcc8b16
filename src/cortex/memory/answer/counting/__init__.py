"""Counts and their intervals: the Field, the scan and the residuum."""
