"""The plan's speed, its error on workforces whose truth is known, and its moves on public panels.

    python -m benchmarks.plan [--workforces 40] [--data FOLDER [--fife PYTHON] [--cache FOLDER]]

The data folder holds panel_payroll.csv.gz and MFG10YearTerminationData.xlsx. PYTHON belongs to an
environment with `fife==1.6.2 lightgbm==4.5.0`, whose forecasts are kept in the cache.
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

from .measure import print_table
from .plan_moves import moves_rows
from .plan_speed import speed_rows
from .plan_truth import truth_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workforces", type=int, default=40, help="generated ones, or 0")
    parser.add_argument("--data", type=Path, help="folder of the two panels")
    parser.add_argument("--fife", metavar="PYTHON", help="the interpreter of FIFE's environment")
    parser.add_argument("--cache", type=Path, help="folder for FIFE's forecasts")
    given = parser.parse_args()
    logs = contextlib.redirect_stdout(io.StringIO())
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1), logs:
        rows = list(speed_rows())
        if given.workforces:
            rows += truth_rows(given.workforces)
        if given.data:
            rows += moves_rows(given.data, given.fife, given.cache or Path(folder))
    print_table(rows)


if __name__ == "__main__":
    main()
