"""Fills an installation's cache of kernels for this processor, by running each kind's example.

Run it as a user who may write to the installation. Others can then read the cache.
"""

import os
import subprocess
import sys
import tempfile

from muster.shared.entry_points import KIND_CODE
from muster.workers.kinds.transmission.kernel.warm_up import warm_up_tiles


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        kept = {key: value for key, value in os.environ.items() if not key.startswith("MUSTER_")}
        environment = kept | {"MUSTER_HOME": folder, "MUSTER_GPU": "off"}
        # Predict has no example, and no kernels but those of the models' own kinds.
        for kind in sorted(KIND_CODE.keys() - {"predict"}):
            example, run = f"example {kind} --out {kind}", f"run {kind}/job.toml --out {kind}/out"
            for arguments in (example, run):
                command = [sys.executable, "-m", "muster.cli", *arguments.split()]
                subprocess.run(
                    command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True
                )
    warm_up_tiles(has_long_groups=True)  # the example has too few rows to need them


if __name__ == "__main__":
    main()
