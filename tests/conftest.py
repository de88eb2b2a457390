import gc
import os
from pathlib import Path

import pytest

from muster.shared.settings import SINGLE_THREADED

os.environ.update(SINGLE_THREADED)  # as on a worker; set before any numerics are imported

from muster.shared.startup import collector_paused, offer_warm_ups
from tests.harness import ROOT, Muster, run_in_process

OUTSIDE = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports every library, which the garbage collector would keep searching."""
    with collector_paused():
        collected = yield
        gc.freeze()
    gc.set_threshold(20_000)
    return collected


@pytest.fixture(scope="session")
def outside():
    """Other people's data with known answers, kept beside the checkout."""
    if not OUTSIDE.is_dir():
        pytest.skip("the outside data are not here")
    return OUTSIDE


@pytest.fixture(autouse=True)
def _no_real_cluster(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("MUSTER_HOME", str(tmp_path_factory.getbasetemp() / "home"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # a slot's process imports the probe kind
    for name in ("MUSTER_STORE", "MUSTER_BROKER", "MUSTER_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _no_warm_ups_of_earlier_jobs():
    """They would run, through this test's patches, while another process compiles a kernel."""
    offer_warm_ups([])


@pytest.fixture
def muster(tmp_path):
    """The real command, with a home of its own."""
    with Muster(tmp_path) as command:
        yield command


@pytest.fixture(scope="session")
def run_job(tmp_path_factory):
    """`run_job(kind, data, **options)`: every unit and the store are real, but in this process."""
    home = tmp_path_factory.mktemp("in-process")
    return lambda *arguments, **options: run_in_process(home, *arguments, **options)
