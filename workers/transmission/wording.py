"""Small turns of phrase for the reports."""

from collections.abc import Sequence

from .scores import Estimate

METHODS = {
    "transmission": "transmission",
    "all": "all features",
    "forward": "forward stepwise",
    "backward": "backward stepwise",
    "genetic": "genetic search",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def interval(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} (90% interval {estimate.low:.2f} to {estimate.high:.2f})"


def shortened(label: str, most: int = 28) -> str:
    return label if len(label) <= most else label[: most - 1] + "…"
