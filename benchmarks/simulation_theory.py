"""Sets studies planned from a correlation matrix beside the closed forms.

    python -m benchmarks.simulation_theory

Predictors correlate .3 with each other, their validities run from .4 to .1 and their d from 1 to 0.
"""

import tempfile
from pathlib import Path

import numpy as np

from muster.scheduler import Client

REPLICATIONS, INTERCORRELATION = 1000, 0.3


def compare(client: Client, count: int) -> None:
    matrix = np.full((count + 1, count + 1), INTERCORRELATION)
    matrix[-1, :-1] = matrix[:-1, -1] = np.linspace(0.4, 0.1, count)
    np.fill_diagonal(matrix, 1)
    differences = np.linspace(1, 0, count)
    results = client.run(
        "simulation",
        correlations=matrix,
        target=str(count + 1),
        group_differences={str(place + 1): d for place, d in enumerate(differences)},
        minority_share=0.2,
        matrix_is="within-groups",
        sample_sizes=[50, 200],
        selection_ratios=[0.25],
        iterations=1,  # the network takes no part
        replications=REPLICATIONS,
    )
    formula = differences.sum() / np.sqrt(count + count * (count - 1) * INTERCORRELATION)
    table = results["validity"].set_index(["model", "sample_size"])
    for size in (50, 200):
        ols, unit = table.loc["ols", size], table.loc["unit_weights", size]
        print(
            f"| {count} | {size} | {ols['squared_validity']:.4f} ± {ols['squared_validity_se']:.4f}"
            f" | {ols['validity_theory'] ** 2:.4f} | {unit['d']:.3f} ± {unit['d_se']:.3f}"
            f" | {formula:.3f} |"
        )


if __name__ == "__main__":
    print("| k | N | Squared cross-validity of OLS | Browne | d of unit weights | Formula |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for predictors in (3, 10):
            compare(Client(home=Path(folder)), predictors)
