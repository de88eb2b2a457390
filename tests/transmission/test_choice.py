"""Which model a job saves, how it is scored, and what the headline may claim."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from muster.shared.specs.transmission import TransmissionSpec
from muster.shared.table import table_from_frame
from muster.workers.kinds.transmission.evaluation import Scored
from muster.workers.kinds.transmission.model_report import comparison
from muster.workers.kinds.transmission.outcome import read_outcomes
from muster.workers.kinds.transmission.scores import Score

QUICK = {"target": "y", "order": 2, "max_order": 2, "permutations": 0, "keep": 5}


def items(rows, count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, count)).round(2)).add_prefix("q"), rng


def test_many_small_effects_keep_their_features(run_job):
    frame, rng = items(1200, 20)
    results = run_job(
        "transmission", frame.assign(y=frame.sum(axis=1) + rng.normal(0, 9, 1200)), **QUICK
    )
    assert results.summary["model"] == "key" and len(results.summary["selected"]) >= 18
    scores = results["models"].set_index("method")["holdout_score"]
    assert scores["transmission"] > scores["elastic_net"] - 0.02
    held_out = frame.loc[results["holdout"]["row"]]
    unit = np.corrcoef(held_out.sum(axis=1), results["holdout"]["actual"])[0, 1]
    assert scores["unit_weights"] == pytest.approx(unit, abs=0.01)


@pytest.mark.parametrize(
    ("model", "form"), [("auto", "number"), ("boosted", "yes/no"), ("boosted", "labels")]
)
def test_a_smooth_interaction_needs_more_than_a_key_and_is_saved(run_job, tmp_path, model, form):
    frame, rng = items(1000, 3)
    y = frame["q0"] * frame["q1"] + frame["q2"] / 2 + rng.normal(0, 0.2, 1000)
    labels = np.array(["oak", "elm", "ash"])[np.digitize(y, [-0.4, 0.4])]
    frame["y"] = {"number": y, "yes/no": y > 0, "labels": labels}[form]
    results = run_job("transmission", frame, model=model, **QUICK)
    assert results.summary["model"] != "key" and "key" not in results
    assert results.summary["holdout_score"] > 0.87
    held_out = results["holdout"]
    applicants = frame.loc[held_out["row"]].drop(columns="y")
    forecast = run_job("predict", applicants, model=results.save(tmp_path).parent)["forecast"]
    columns = [name for name in held_out if name.startswith(("prediction", "chance"))]
    pd.testing.assert_frame_equal(forecast[columns], held_out[columns], atol=1e-5)
    assert forecast["reasons"].str.contains("q2").any()


def test_a_small_sample_is_scored_on_everyone_by_folds_that_repeat_the_search(run_job):
    """Among this much noise, features that were chosen on all rows would score well above 0.5."""
    frame, rng = items(120, 50)
    frame["y"] = rng.random(120) < 0.5
    results = run_job("transmission", frame, model="key", sizes=[4], cv_repeats=1, **QUICK)
    held_out, own = results["holdout"], results["models"].iloc[0]
    assert held_out["row"].tolist() == list(range(120))
    assert own["holdout_score"] == pytest.approx(roc_auc_score(frame["y"], held_out["prediction"]))
    assert own["low"] < 0.5 and own["holdout_score"] < 0.58
    assert "In cross-validation on all 120 people" in " ".join(results.summary["headline"])


def test_the_headline_claims_no_lead_that_is_too_small_or_not_the_searchs():
    def scored(method, value, *, same=False):
        return Scored(method, 4, same, Score(value, value - 0.1, value + 0.1, np.zeros(50)))

    others = [
        scored("all", 0.674),
        scored("forward", 0.5, same=True),
        scored("genetic", 0.6),
        scored("boosted", 0.7),
    ]
    assert comparison(scored("transmission", 0.666), others) == [
        "It beats genetic search (0.60); it is level with all features (0.67); it loses to "
        "boosted trees (0.70).",
        "Forward stepwise chose the same features.",
    ]


@pytest.mark.parametrize("shape", [0.6, 1.5])
def test_a_mark_of_recent_hires_has_no_effect_and_a_real_one_keeps_its_own(shape, tmp_path):
    rng, n = np.random.default_rng(0), 40_000
    watched, item = rng.uniform(0, 400, n), rng.integers(2, size=n)
    stay = rng.weibull(shape, n) * (220 + 100 * item)
    table = table_from_frame(
        pd.DataFrame({"days": np.minimum(stay, watched), "left": stay < watched})
    )
    spec = TransmissionSpec(data=tmp_path / "x.csv", target="days", event="left", horizon=180)
    reached = pd.Series(read_outcomes(table, spec, rng).values)
    # Of those hired in the last 180 days, every known outcome is an exit.
    for members in (watched < 180, watched >= 180, item == 0, item == 1):
        assert reached[members].mean() == pytest.approx((stay[members] >= 180).mean(), abs=0.015)
