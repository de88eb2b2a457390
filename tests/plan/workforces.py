"""A workforce that is a Markov chain, and that chain's exact solution."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

GRADES = ["A", "B", "C"]
PANEL = {"id": "person", "period": "year", "group": "grade"}


@dataclass(frozen=True)
class Firm:
    """In a step someone leaves or else may move, and then Poisson hires arrive."""

    exits: np.ndarray = field(default_factory=lambda: np.array([0.2, 0.1, 0.05]))
    moves: np.ndarray = field(
        default_factory=lambda: np.array([[0, 0.2, 0.02], [0, 0, 0.1], [0, 0, 0]])
    )
    hires: np.ndarray = field(default_factory=lambda: np.array([120.0, 30, 0]))
    sizes: np.ndarray = field(default_factory=lambda: np.array([320, 400, 280]))

    def scaled(self, factor):
        return Firm(self.exits, self.moves, self.hires * factor, (self.sizes * factor).astype(int))

    @property
    def matrix(self):
        staying = self.moves + np.diag(1 - self.moves.sum(axis=1))
        return (1 - self.exits)[:, None] * staying

    def closing(self, sizes, hires):
        """Steps x grades, for hires of that shape."""
        return np.array([sizes := sizes @ self.matrix + each for each in hires])

    def panel(self, years, seed, *, first=2010):
        rng = np.random.default_rng(seed)
        grade = np.repeat(np.arange(3), self.sizes)
        person, hired, rows = np.arange(len(grade)), len(grade), []
        for year in range(first, first + years):
            rows.append(pd.DataFrame({"person": person, "year": year, "level": grade}))
            after = (rng.random((len(grade), 1)) > np.cumsum(self.matrix, axis=1)[grade]).sum(
                axis=1
            )
            new = np.repeat(np.arange(3), rng.poisson(self.hires))
            grade = np.append(after[after < 3], new)
            person = np.append(person[after < 3], hired + np.arange(len(new)))
            hired += len(new)
        frame = pd.concat(rows, ignore_index=True)
        level = frame.pop("level")
        # The ids say nothing of when someone was hired.
        frame["person"] = [f"P{number}" for number in rng.permutation(hired)[frame["person"]]]
        return frame.assign(grade=np.array(GRADES)[level])


def sizes_in(panel, year):
    counts = panel.loc[panel["year"] == year, "grade"].value_counts()
    return counts.reindex(GRADES, fill_value=0).to_numpy()


def by_grade(table, column, scenario="base"):
    rows = table.loc[table["scenario"] == scenario]
    return rows.pivot(index="horizon", columns="group", values=column)[GRADES].to_numpy()
