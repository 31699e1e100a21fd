"""Measures the job `endurance` over time, with large state, and as its work grows."""
