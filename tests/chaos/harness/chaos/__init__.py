"""Runs the job `bank` through faults, and checks what it wrote."""
