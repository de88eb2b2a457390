"""Runs every benchmark in turn, each in a process of its own, and prints their tables.

A peer that needs an environment of its own is skipped unless its path is given.
"""

import argparse
import subprocess
import sys

# Each benchmark, with the options below that it takes, from ours to its own spelling.
BENCHMARKS: dict[str, dict[str, str]] = {
    "transmission": {"praznik": "--rscript", "fiuncho": "--fiuncho"},
    "simulation": {},
    "survival": {"fife": "--fife"},
    "survival_intervals": {},
    "plan": {},
    "contribution": {"relaimpo": "--rscript"},
    "reading": {},
    "records": {},
    "cluster": {"dask": "--dask"},
    "ceilings": {},
    "estimators": {},
    "whole_jobs": {"earlier": "--earlier", "data": "--data"},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(BENCHMARKS), default=list(BENCHMARKS))
    parser.add_argument("--praznik", metavar="RSCRIPT", help="an Rscript that has praznik")
    parser.add_argument("--fiuncho", metavar="PATH", help="a built fiuncho")
    parser.add_argument("--fife", metavar="PYTHON", help="with fife==1.6.2 and lightgbm==4.5.0")
    parser.add_argument("--relaimpo", metavar="RSCRIPT", help="an Rscript that has relaimpo")
    parser.add_argument("--dask", metavar="PYTHON", help="with dask.distributed")
    parser.add_argument("--earlier", metavar="CHECKOUT", help="an earlier Muster, for whole jobs")
    parser.add_argument("--data", metavar="FOLDER", help="with the three panels, for whole jobs")
    given = vars(parser.parse_args())
    for name in given["only"]:
        peers = [f"{flag}={given[peer]}" for peer, flag in BENCHMARKS[name].items() if given[peer]]
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *peers], check=True)


if __name__ == "__main__":
    main()
