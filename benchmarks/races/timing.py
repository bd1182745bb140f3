"""Timing and reporting for the races."""

import time


def fastest(*jobs, rounds=3):
    """Each job's best time and its result. Jobs take turns, so that a busy moment cannot favour one."""
    outcomes = [(float("inf"), None)] * len(jobs)
    for _ in range(rounds):
        for i, job in enumerate(jobs):
            began = time.perf_counter()
            result = job()
            outcomes[i] = min(time.perf_counter() - began, outcomes[i][0]), result
    return outcomes


def header(*names):
    print("\n| " + " | ".join(names) + " |\n|" + "---|" * len(names))


def row(*cells):
    print("| " + " | ".join(map(figure, cells)) + " |", flush=True)


def figure(value):
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(ratio, target, *, at_most=False):
    met = ratio <= target if at_most else ratio >= target
    return f"{figure(float(ratio))}x ({'' if met else 'MISSES '}{target:,}x)"
