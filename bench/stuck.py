"""What subscribers that never read cost the host. If their memory is bounded, twice the events take no more of it."""

from drain import Drain
from figures import Setup, medians, show

STUCK = 4


def report_stuck_subscribers(setup: Setup) -> None:
    for jobs_per_queue in (5_000, 10_000):
        name = f"subscriber, {30 * jobs_per_queue:,} jobs"
        cases = {f"{name}, {count} stuck": Drain(5, 6, jobs_per_queue, count).measure for count in (0, STUCK)}
        alone, stuck = medians(setup, cases)
        show(name, f"{stuck['admissions/s'] / alone['admissions/s']:.0%}", "of the rate without subscribers")
        show(name, f"{stuck['MiB peak memory'] - alone['MiB peak memory']:+,.0f}", "MiB for the stuck ones")
