"""Timing contenders against each other on a noisy machine."""

import statistics
import time


def median_seconds(jobs, repeats):
    """Run each job once to warm it, then all in turn `repeats` times, and return the medians."""
    seconds = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}
