"""How often the validation study's tests and intervals are right, on generated people.

python -m benchmarks.validation_study
"""

import numpy as np
from scipy.special import expit

from muster.shared.table import Groups
from muster.workers.kinds.transmission.cases import Cases
from muster.workers.kinds.transmission.corrections import Restriction, validity_table
from muster.workers.people.impact import ImpactVerdict, attribute_verdict, judged_impact
from muster.workers.stats.moderation import compare_lines

RUNS, CORRECTED_RUNS = 1000, 100
CORRELATIONS = [[1, 0.5, 0.6], [0.5, 1, 0.45], [0.6, 0.45, 1]]  # score, outcome, another test


def verdicts(rng: np.random.Generator) -> None:
    print("Verdicts, with a fifth in the minority and half of the majority passing")
    for n in (100, 1000):
        codes = (np.arange(n) < n / 5).astype(int)
        for ratio in (1.0, 0.6):
            found = []
            for _ in range(RUNS // 4):
                passed = 1.0 * (rng.random(n) < 0.5 * ratio**codes)
                table = judged_impact({"g": Groups(codes, ["a", "b"])}, passed)
                found.append(attribute_verdict(table))
            shares = [f"{each} {found.count(each) / len(found):.0%}" for each in ImpactVerdict]
            print(f"  {n} people, a true ratio of {ratio}: {', '.join(shares)}")


def false_alarms(rng: np.random.Generator) -> None:
    print("Intercepts and slopes with p < .05, where both groups have one line")
    for n in (100, 1000):
        member = np.arange(n) < n / 5
        for is_yes_no in (False, True):
            p_values = []
            for _ in range(RUNS):
                x = rng.normal(size=n) - 0.8 * member
                y = 1.0 * (rng.random(n) < expit(x + 1)) if is_yes_no else x + rng.normal(size=n)
                lines = compare_lines(x, y, member, is_yes_no=is_yes_no)
                p_values.append([lines.intercept_p, lines.slope_p])
            intercepts, slopes = (np.array(p_values) < 0.05).mean(axis=0)
            print(f"  {n} people, {'yes/no' if is_yes_no else 'number'}: ", end="")
            print(f"{intercepts:.1%} and {slopes:.1%}")


def corrections(rng: np.random.Generator) -> None:
    print("Range restriction, with the best 30% of 2,000 hired")

    def applicants(n: int, is_yes_no: bool) -> tuple[np.ndarray, ...]:
        x, y, z = rng.multivariate_normal([0, 0, 0], CORRELATIONS, n).T
        return (x, expit(x), 1.0 * (y > 0), z) if is_yes_no else (x, x, y, z)

    for is_yes_no in (False, True):
        truth = np.corrcoef(applicants(10**6, is_yes_no)[1:3])[0, 1]
        for is_direct in (True, False):
            rows = []
            for _ in range(CORRECTED_RUNS):
                x, predicted, y, z = applicants(2000, is_yes_no)
                basis = x if is_direct else z
                hired = basis > np.quantile(basis, 0.7)
                cases = Cases(predicted[hired], y[hired], is_yes_no, {})
                restriction = Restriction(cases, basis[hired], basis, is_direct)
                plain, own = validity_table(cases, None, restriction, rng).to_dict("records")
                rows.append([plain["validity"], own["validity"], own["low"] < truth < own["high"]])
            plain, corrected, covered = np.mean(rows, axis=0)
            print(
                f"  {'yes/no' if is_yes_no else 'number'}, hired on "
                f"{'the score' if is_direct else 'another test'}: true {truth:.3f}, uncorrected "
                f"{plain:.3f}, corrected {corrected:.3f}; the interval covers {covered:.0%}"
            )


if __name__ == "__main__":
    for study in (verdicts, false_alarms, corrections):
        study(np.random.default_rng(0))
