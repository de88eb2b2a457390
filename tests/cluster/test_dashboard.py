"""A real cluster's dashboard, in a real browser, while things go wrong."""

import os
import re
import signal
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from muster.scheduler.local import LocalCluster
from tests.browser import assert_accessible, chromium, request
from tests.cluster.servers import is_listening
from tests.harness import Muster, eventually, free_port


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        Muster(tmp_path_factory.mktemp("cluster")) as muster,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("MUSTER_KINDS", muster.environment["MUSTER_KINDS"])
        muster("up", "--workers", 1)
        muster.jobs = muster.client()
        muster.local = LocalCluster(muster.jobs.settings)
        muster.url = muster.local.dashboard_url()
        muster.token = parse_qs(urlsplit(muster.url).query)["token"][0]
        yield muster


@pytest.fixture(scope="module")
def page(cluster):
    """One tab, which is never reloaded."""
    with chromium() as page:
        page.goto(cluster.url)
        yield page


def metrics(cluster):
    _, text = request(cluster.url, "GET", "/metrics", Authorization=f"Bearer {cluster.token}")
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def span(page, job, outcome):
    return page.locator(f'.lane i[title^="{job.id}: {outcome}"]').first


def test_jobs_have_names_times_reports_and_colours_of_their_own(cluster, page):
    jobs = cluster.jobs.sweep("probe", each={"seed": range(6)}, units=1, name="six").jobs
    expect(page.locator(".state.done")).to_have_count(6)
    row = page.locator(f"#job-{jobs[0].id}")
    expect(row).to_contain_text(re.compile(r"six.*\d:\d\d", re.DOTALL))
    colour = "keys => keys.map(key => getComputedStyle(key).backgroundColor)"
    assert len(set(page.locator("#jobs .key").evaluate_all(colour))) == 6
    report = f"/reports/{jobs[0].id}?token={cluster.token}"
    expect(row.get_by_text("Report")).to_have_attribute("href", report[1:])
    assert "The sum is" in request(cluster.url, "GET", report)[1]
    assert metrics(cluster)["muster_jobs", "done"] == 6


def test_the_page_needs_its_token_and_changes_nothing(cluster):
    job, own = cluster.jobs.submit("probe").wait(), cluster.url.partition("/?")[0]
    pages = ["/", "/status.json", "/metrics", f"/reports/{job.id}", f"/jobs/{job.id}"]
    for path in (*pages, f"/jobs/{job.id}/files/values.csv", "/?token=wrong"):
        assert request(own, "GET", path)[0] == 401
    assert request(own, "GET", "/dashboard.js")[0] == 200
    for path in (f"/jobs/{job.id}/files/values.csv", f"/jobs/{job.id}/results.zip"):
        assert request(own, "GET", f"{path}?token={cluster.token}")[0] == 403
    for path in (f"/jobs/{job.id}/delete", "/new"):
        assert request(own, "POST", f"{path}?token={cluster.token}", Origin=own)[0] == 403
    assert "Delete" not in request(own, "GET", f"/jobs/{job.id}?token={cluster.token}")[1]


def test_a_cancel_is_no_crash_and_a_killed_worker_is_shown_and_counted(cluster, page):
    job = cluster.jobs.submit("probe", units=9, seconds=600)
    expect(page.locator("#queues")).to_have_text("cpu: 1 running, 8 waiting")
    expect(span(page, job, "running")).to_be_attached()
    assert metrics(cluster)["muster_backlog_units", "cpu"] == 9
    assert request(cluster.url, "GET", f"/reports/{job.id}?token={cluster.token}")[0] == 404

    (worker,) = cluster.jobs.overview().workers
    os.kill(worker.pid, signal.SIGKILL)
    expect(page.locator(f"#lost-{worker.name}")).to_contain_text("with 1 unit")
    expect(page.locator("#losses")).to_contain_text("A worker was lost")
    expect(span(page, job, "lost")).to_have_css("background-image", re.compile("224, 52, 42"))
    expect(span(page, job, "running")).to_be_attached()
    page.emulate_media(color_scheme="dark")
    assert_accessible(page)

    job.cancel()
    expect(span(page, job, "cancelled")).to_be_attached()
    found = metrics(cluster)
    assert found["muster_workers_lost_total",] == found["muster_units_total", "lost"] == 1
    assert found["muster_units_total", "cancelled"] == 1
    assert ("muster_units_total", "crashed") not in found


def test_waits_and_estimates_say_what_they_mean_and_a_scale_down_loses_nothing(cluster, page):
    lost = metrics(cluster)["muster_workers_lost_total",]
    job = cluster.jobs.submit("probe", units=500, seconds=0.2, gpu=True)
    remark = page.locator(f"#job-{job.id} .remark")
    expect(remark).to_contain_text("left in this stage")
    urgent = cluster.jobs.submit("probe", units=1, steps=3000, seconds=0.2, priority=1)
    expect(page.locator(f"#job-{urgent.id}")).to_contain_text("round 0")
    expect(remark).to_have_text("waiting: every worker is busy")
    expect(page.locator(f"#job-{job.id} .state")).to_have_text("waiting")

    cluster.local.scale(0)
    expect(page.locator("#workers")).to_contain_text("No workers.")
    expect(remark).to_have_text("waiting: no worker serves cpu")
    assert metrics(cluster)["muster_workers_lost_total",] == lost
    assert not [line for each in (job, urgent) for line in each.log() if "lost" in line.message]


def test_a_frozen_scheduler_is_doubted_and_the_tab_outlasts_down_and_up(cluster, page):
    state = page.locator(f"#job-{cluster.jobs.submit('probe', seconds=600).id} .state")
    expect(state).to_be_visible()
    (scheduler,) = cluster.local.read("pids", {})["scheduler"]
    os.kill(scheduler, signal.SIGSTOP)
    expect(page.locator("#stale")).to_contain_text("not answering")
    expect(state).to_have_text("unknown")
    eventually(lambda: cluster.jobs.overview().problem)
    os.kill(scheduler, signal.SIGKILL)

    cluster.local.down()
    assert cluster.url in cluster("up", "--workers", 0).stdout
    expect(page.locator("#stale")).to_be_hidden()
    expect(state).to_have_text("queued")


def get(port, path, **headers):
    return request(f"http://127.0.0.1:{port}", "GET", path, **headers)


def test_a_lost_store_gives_no_metrics(hosts):
    port = free_port()
    hosts.start("scheduler", "--http", port)
    eventually(lambda: is_listening(port))
    assert get(port, "/metrics")[0] == 200
    store = hosts.home / "store"
    store.rename(store.with_name("away"))
    assert get(port, "/metrics")[0] == 503
    store.mkdir()  # an empty mount point
    assert [get(port, path)[0] for path in ("/metrics", "/status.json")] == [503, 503]


def test_only_loopback_is_served_without_a_token(hosts):
    port = free_port()
    refused = hosts("scheduler", "--http", f"0.0.0.0:{port}", status=2)
    assert "needs MUSTER_TOKEN" in refused.stderr
    hosts.start("scheduler", "--http", port)
    eventually(lambda: is_listening(port))
    assert get(port, "/")[0] == 200
    assert get(port, "/status.json", Host="elsewhere.example")[0] == 401


def test_an_operator_can_let_the_page_change_jobs_but_only_with_a_token(hosts):
    port = free_port()
    command = ["scheduler", "--http", port, "--http-writable"]
    assert "needs MUSTER_TOKEN" in hosts(*command, status=2).stderr
    hosts.start(*command, MUSTER_TOKEN="open-sesame")
    job, own = hosts.submit("probe"), f"http://127.0.0.1:{port}"
    eventually(lambda: is_listening(port))
    assert request(own, "POST", f"/jobs/{job}/cancel?token=open-sesame", Origin=own)[0] == 303
    assert hosts.client().job(job).status().state == "cancelled"
