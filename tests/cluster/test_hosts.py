"""Schedulers and workers started by hand, as on separate hosts."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from muster.shared.broker import Broker
from muster.shared.errors import UserError
from muster.shared.settings import Settings
from muster.workers.runtime.node.start import claim_gpu
from tests.cluster.servers import program, start_redis, start_s3
from tests.harness import eventually
from tests.probe import read_trace


def test_hosts_share_nothing_but_redis_and_s3(hosts):
    s3, variables = start_s3(hosts)
    hosts.environment |= variables
    homes = [hosts.folder / name for name in ("scheduler", "one", "two")]
    hosts.start("scheduler", MUSTER_HOME=str(homes[0]))
    for home in homes[1:]:
        hosts.start("worker", "--concurrency", 1, MUSTER_HOME=str(home))
    eventually(lambda: len(hosts.status()["workers"]) == 2)
    options = ["--units", 6, "--steps", 3, "--seconds", 0.1]
    job = hosts.submit("probe", *options, "--trace", hosts.folder / "trace")
    eventually(lambda: read_trace(hosts.folder / "trace"))
    s3.suspend()
    hosts("run", "probe", *options, "--out", "local", MUSTER_STORE="", MUSTER_BROKER="")
    s3.resume()
    hosts("wait", job)
    hosts("results", job, "--out", "s3-out")
    tables = [(hosts.folder / name / "values.csv").read_bytes() for name in ("local", "s3-out")]
    assert tables[0] == tables[1]

    hosts("delete", job)
    assert hosts.status()["jobs"] == []
    eventually(lambda: not [path for home in homes for path in home.rglob(f"{job}*")])
    refused = hosts("status", status=1, AWS_SECRET_ACCESS_KEY="wrong-secret").stderr
    assert "cannot use the store" in refused
    assert "wrong-secret" not in refused


def test_redis_with_a_password_and_tls(muster):
    key, certificate = muster.folder / "key.pem", muster.folder / "certificate.pem"
    request = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    request += ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    server, port = start_redis(muster, *tls, "--requirepass", "s3cr@t", port_option="--tls-port")
    untrusted = f"rediss://:s3cr%40t@127.0.0.1:{port}/1"
    said = [muster("status", status=2, MUSTER_BROKER=untrusted).stderr]
    assert "certificate verify failed" in said[0]

    muster.environment["MUSTER_BROKER"] = f"{untrusted}?ssl_ca_certs={certificate}"
    services = [muster.start("scheduler"), muster.start("worker", "--concurrency", 1)]
    muster("run", "probe", "--out", "out")
    said += [muster("logs", "last").stdout, muster("status").stdout]
    server.kill()
    eventually(lambda: "Cannot connect" in services[1].log.read_text())
    said += [service.log.read_text() for service in services]
    said += [path.read_text(errors="replace") for path in (muster.folder / "out").iterdir()]
    assert not [text for text in said if "s3cr" in text]


def test_a_worker_of_another_store_is_told_so(hosts):
    early = hosts.start("worker", "--concurrency", 1, MUSTER_STORE=str(hosts.folder / "wrong"))
    eventually(lambda: hosts.status()["workers"])
    assert hosts.status(hosts.submit("probe"))["waiting_for"] == "no scheduler is running"
    hosts.start("scheduler")
    assert early.wait(60) == 2
    assert "another store" in early.log.read_text()
    late = hosts("worker", status=2, MUSTER_STORE=str(hosts.folder / "wrong"))
    assert "another store" in late.stderr
    eventually(lambda: hosts.status("last")["waiting_for"] == "no worker serves cpu")
    assert hosts.status("last")["units_done"] == 0


def test_a_worker_of_another_version_is_told_so(hosts):
    cluster = {"version": "0.0.1", "store": "x", "location": "y"}
    Broker(hosts.environment["MUSTER_BROKER"]).redis.set("muster:cluster", json.dumps(cluster))
    assert "the cluster runs Muster 0.0.1" in hosts("worker", status=2).stderr


def test_a_gpu_worker_needs_a_gpu(hosts):
    refused = hosts("worker", "--queue", "gpu", status=2, CUDA_VISIBLE_DEVICES="")
    assert "needs a CUDA device" in refused.stderr


def test_each_gpu_worker_claims_a_device_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)

    def claim():
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
        return claim_gpu(Settings.load(home=tmp_path))

    with claim():
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "3"
        with claim():
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "5"
            with pytest.raises(UserError, match="has a worker already"):
                claim()


def test_celery_reads_the_url_as_redis_py_does():
    found = Broker("redis://127.0.0.1:1?db=2&password=a@b").celery().connection_for_write()
    assert (found.port, found.virtual_host, found.password) == (1, "2", "a@b")


def test_a_worker_cut_off_from_the_store_is_named_and_the_others_go_on(hosts):
    hosts.start("scheduler")
    eventually((hosts.home / "store/format").exists)
    mount = hosts.folder / "mount"
    mount.symlink_to(hosts.home / "store")
    hosts.start("worker", "--concurrency", 1, MUSTER_STORE=str(mount))
    (cut_off,) = eventually(lambda: hosts.status()["workers"])
    mount.unlink()
    job = hosts.submit("probe", "--units", 40, "--seconds", 0.02)
    eventually(lambda: cut_off["name"] in hosts.status(job)["waiting_for"])
    hosts.start("worker", "--concurrency", 1)
    hosts("wait", job)


def test_a_job_cancelled_between_schedulers_has_its_units_killed(hosts):
    first = hosts.start("scheduler")
    hosts.start("worker", "--concurrency", 1)
    job = hosts.submit("probe", "--seconds", 600, "--trace", hosts.folder / "trace")
    (unit,) = eventually(lambda: read_trace(hosts.folder / "trace"))
    first.terminate()
    first.wait(30)
    hosts("cancel", job)
    hosts.start("scheduler")
    eventually(lambda: not psutil.pid_exists(unit.pid))


def test_a_second_scheduler_stands_by(hosts):
    first = hosts.start("scheduler")
    eventually(lambda: "scheduling" in first.log.read_text())
    second = hosts.start("scheduler")
    hosts.start("worker", "--concurrency", 2)
    hosts("run", "probe", "--out", "out")
    assert "scheduling" not in second.log.read_text()
    first.send_signal(signal.SIGTERM)
    assert first.wait(30) == 0
    hosts("run", "probe", "--out", "out")


@pytest.mark.parametrize("command", ["status", "submit probe", "scheduler", "worker"])
def test_a_broker_out_of_reach_is_an_error(muster, command):
    refused = muster(*command.split(), status=2, MUSTER_BROKER=f"unix://{muster.folder}/none")
    assert refused.stderr.startswith("muster: cannot reach the broker")


def test_a_workers_check_fails_without_a_lease_but_not_without_redis(hosts):
    assert "holds a lease" in hosts("worker", "--check", status=1).stderr
    hosts.start("worker", "--concurrency", 1)
    eventually(lambda: hosts.status()["workers"])
    hosts("worker", "--check")
    hosts("worker", "--check", "--queue", "gpu", status=1)
    hosts("worker", "--check", MUSTER_BROKER=f"unix://{hosts.folder}/none")
