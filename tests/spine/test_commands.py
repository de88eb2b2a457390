"""Options, job files and refusals."""

import json

import pytest

from muster.cli.kinds import COMMANDS
from muster.scheduler import Client

TABLE = "first,second,tenure\n" + "".join(
    f"{n % 2},{n % 3},{n % 2 ^ n % 3 // 2}\n" for n in range(90)
)


@pytest.fixture
def data(muster):
    (muster.folder / "data.csv").write_text(TABLE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("transmission nowhere.csv --target tenure", "nowhere.csv: no such file"),
        ("transmission --target tenure", "needs a value for `data`"),
        ("transmission data.csv", "needs a value for `target`"),
        ("transmission data.csv --target tenrue", "did you mean 'tenure'?"),
        ("transmission data.csv --target tenure --ordr 2", "--order"),
        ("transmission data.csv --target tenure --order 0", "`order` cannot be '0'"),
        ("transmission data.csv --target tenure --holdout nan", "`holdout` cannot be 'nan'"),
        ("transmision data.csv", "did you mean 'transmission'?"),
        ("key.toml", "no option 'permutation'; did you mean 'permutations'?"),
        ("broken.toml", "is not a TOML file"),
        ("escapes.toml", "write a Windows path in single quotes"),
        ("tab.toml", "write a Windows path in single quotes"),
        ("utf16.toml", "save it as UTF-8"),
        ("transmission da*.csv --target tenure", "wildcards are not expanded"),
        ("absent.toml", "cannot read absent.toml"),
    ],
)
def test_a_wrong_call_is_refused_in_one_line(muster, data, arguments, message):
    (muster.folder / "key.toml").write_text('kind = "transmission"\npermutation = 3\n')
    (muster.folder / "broken.toml").write_text("kind: transmission\n")
    job = 'kind = "transmission"\ntarget = "y"\ndata = "{}"\n'
    (muster.folder / "escapes.toml").write_text(job.format(r"C:\Users\data.csv"))
    (muster.folder / "tab.toml").write_text(job.format(r"reports\temp.csv"))
    (muster.folder / "utf16.toml").write_text(job.format("data.csv"), "utf-16")
    refused = muster("run", *arguments.split(), "--out", "out", status=2)
    assert refused.stdout == ""
    assert message in refused.stderr
    assert refused.stderr.count("\n") == 1
    assert not list(muster.home.glob("store/jobs/*/work/*/plans"))


def test_a_bad_place_for_results_is_refused_before_any_work(muster, data):
    assert "is not a folder" in muster("run", "probe", "--out", "data.csv/out", status=2).stderr
    before = set(muster.folder.iterdir())
    assert "too long" in muster("run", "probe", "--out", f"new/{'x' * 300}", status=2).stderr
    assert set(muster.folder.iterdir()) == before
    assert muster.status()["jobs"] == []


def test_a_job_file_is_read_from_its_own_folder_and_flags_override_it(muster):
    folder = muster.folder / "study"
    folder.mkdir()
    (folder / "data.csv").write_text(TABLE)
    job = 'kind = "transmission"\ndata = "data.csv"\ntarget = "tenure"\nseed = 1\nholdout = 0\n'
    (folder / "job.toml").write_text(job, encoding="utf-8-sig")
    (muster.folder / "out").mkdir()
    earlier = {"kind": "transmission", "files": ["model.safetensors"]}
    for name, text in (
        ("summary.json", json.dumps(earlier)),
        ("model.safetensors", ""),
        ("mine", ""),
    ):
        (muster.folder / "out" / name).write_text(text)
    muster("run", "study/job.toml", "--seed", 2, "--features", "first, second", "--out", "out")
    spec = json.loads((muster.folder / "out/summary.json").read_text())["spec"]
    assert (spec["seed"], spec["features"]) == (2, ["first", "second"])
    assert not (muster.folder / "out/model.safetensors").exists()  # an earlier run's
    assert (muster.folder / "out/mine").exists()


def test_results_never_overwrite_the_data(muster):
    (muster.folder / "subsets.csv").write_text(TABLE)
    arguments = ["subsets.csv", "--target", "tenure", "--holdout", 0, "--out", "."]
    assert "own data" in muster("run", "transmission", *arguments, status=2).stderr
    assert (muster.folder / "subsets.csv").read_text() == TABLE


def test_a_file_name_need_not_be_unicode(run_job, tmp_path):
    try:
        (path := tmp_path / "\udce9.csv").write_text(TABLE)
    except OSError:
        pytest.skip("this file system refuses such a name")
    results = run_job("transmission", path, target="tenure", holdout=0, permutations=0)
    assert results.summary["spec"]["data"] == str(path)


def test_a_dry_run_shows_the_columns_and_stores_nothing(muster, data):
    shown = muster("run", "transmission", "data.csv", "--target", "tenure", "--dry-run").stdout
    assert "second" in shown
    assert "subsets" in shown
    assert muster.status()["jobs"] == []


@pytest.mark.parametrize(
    ("words", "expected"),
    [("--gpu", True), ("--gpu false", False), ("--gpu=true", True), ("--no-gpu", False)],
)
def test_a_switch_can_be_spelt_as_in_a_job_file(monkeypatch, words, expected):
    monkeypatch.setenv("MUSTER_KINDS", "probe=tests.probe:ProbeSpec")
    COMMANDS[1].main(["probe", *words.split()], standalone_mode=False)
    client = Client()
    assert client.store.find("last").record.options == {"gpu": expected}


def test_the_shell_completes_kinds_and_options(muster):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        return muster(_MUSTER_COMPLETE="bash_complete", **words).stdout

    assert "transmission" in complete("muster run tra")
    assert "--permutations" in complete("muster run transmission --perm")
