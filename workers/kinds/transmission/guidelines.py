"""The report's section on what 29 CFR 1607.15B asks of a criterion-related validity study."""

import pandas as pd

from ....shared.specs.transmission import TransmissionSpec
from ...report import Grid, Section
from ...report.wording import counted, listed, rounded
from .scores import score_name
from .study import TransmissionStudy

Tables = dict[str, pd.DataFrame]
_MOST_NAMED = 12
_INTRODUCTION = (
    "In the United States, an employer whose selection has adverse impact is expected to hold "
    "evidence of its validity. 29 CFR 1607.15B lists thirteen matters for the report of a "
    "criterion-related study. Data can speak to some of them, and only you can supply the rest, so "
    "this report is not a complete one, nor legal advice. Under 1607.14B(8), a study of fairness "
    "is also expected where the samples allow one."
)


def guidelines_section(study: TransmissionStudy, spec: TransmissionSpec, tables: Tables) -> Section:
    rows = [
        (
            "User, places and dates",
            "",
            "Who ran the study and where. When the job was reviewed, the answers given and the "
            "outcome measured, and how long lay between the last two.",
        ),
        (
            "Problem and setting",
            "",
            "Why the study was done, and the procedures and cut scores that were in use.",
        ),
        (
            "Job analysis",
            "",
            "How the job was analysed or reviewed, which behaviours or results matter in it and "
            "why, and your grounds for pooling any jobs.",
        ),
        ("Job titles and codes", "", "Your title for each job, and its occupational code."),
        (
            "Criterion",
            _criterion(study, spec),
            "Why this outcome stands for success in the job, how it was recorded, and how bias in "
            "it was guarded against. For ratings, the form and the raters' instructions.",
        ),
        (
            "Sample",
            _sample(study, tables),
            "How these people came to be in the study, and how they compare with your applicants "
            "and labour market by race, sex and ethnic group.",
        ),
        (
            "Selection procedure",
            _procedure(study, tables),
            "The wording of each item, or a published test's title, form and publisher; how it was "
            "given; and its reliability.",
        ),
        (
            "Methods and results",
            _results(study, tables),
            "Every other analysis that you ran on these data, including runs that you set aside, "
            "and the grounds for any correction.",
        ),
        (
            "Alternatives",
            _alternatives(tables),
            "The procedures outside this table that you considered, what is known of their "
            "impact, and why you chose as you did.",
        ),
        (
            "Use",
            "expectancy.csv gives the outcome at each level of the score, and cuts.csv what each "
            "cut would do.",
            "Whether scores will screen, band or rank, and with what weight beside other steps. "
            "For a cut, the level of proficiency that it stands for and how you set it.",
        ),
        (
            "Source data",
            "holdout.csv has the prediction and outcome of each row that was scored, and "
            "summary.json the options and seed.",
            "Keep the table itself, with each person's group, answers and outcome.",
        ),
        ("Contact", "", "The name, address and telephone number of someone who can answer for it."),
        (
            "Accuracy and completeness",
            "How the data were read, below, lists the rows and columns that were left out.",
            "How you checked that the data were gathered and recorded correctly.",
        ),
    ]
    frame = pd.DataFrame(rows, columns=pd.Index(["matter", "this study gives", "you must add"]))
    frame["matter"] = [f"({number}) {name}" for number, name in enumerate(frame["matter"], 1)]
    return Section("What the Uniform Guidelines ask", [_INTRODUCTION, Grid(frame)])


def _criterion(study: TransmissionStudy, spec: TransmissionSpec) -> str:
    target, outcome = study.target, study.everyone.outcome[:, 0]
    if target.form == "number":
        text = (
            f"{target.name}, with a mean of {rounded(outcome.mean())} and a standard deviation of "
            f"{rounded(outcome.std(ddof=1))}."
        )
    elif target.form == "yes/no":
        text = f"{target.name}, which holds for {outcome.mean():.1%}."
    else:
        text = f"{target.name}, one of {listed(target.classes, _MOST_NAMED)}."
    if spec.criterion_reliability is None:
        return f"{text} No reliability was given; see --criterion-reliability."
    return f"{text} You gave its reliability as {spec.criterion_reliability:g}."


def _sample(study: TransmissionStudy, tables: Tables) -> str:
    scored = f"of whom {study.held_out.head_count:,} were held out at random"
    if study.cv_repeats:
        scored = "each scored by models that were built without them"
    text = f"{study.everyone.head_count:,} people with a known outcome, {scored}."
    if "impact" not in tables:
        return f"{text} The table has no protected column, so its make-up is unknown."
    groups = tables["impact"].drop_duplicates(["column", "group"])
    for column, rows in groups.groupby("column", sort=False):
        counts = [f"{group} ({n:,})" for group, n in zip(rows["group"], rows["n"], strict=True)]
        text += f" By {column}: {listed(counts, _MOST_NAMED)}."
    return text


def _procedure(study: TransmissionStudy, tables: Tables) -> str:
    features = tables["features"]
    selected = features.loc[features["selected"], "feature"].tolist()
    text = (
        f"A score from {len(selected):,} of {counted(len(features), 'feature')} that were tried: "
        f"{listed(selected, _MOST_NAMED)}."
    )
    if "key" in tables:
        text += " key.csv has the points for each answer."
    if used := [name for name in study.protected_features if name in selected]:
        return f"{text} It depends on {listed(used)}, which is protected."
    return f"{text} It reads no column that Muster recognises as protected; check for others."


def _results(study: TransmissionStudy, tables: Tables) -> str:
    own = tables["models"].iloc[0]
    text = (
        "Features were chosen and weighted on some people, and scored on others. The "
        f"{score_name(study.target.form)} is {own['holdout_score']:.2f}, uncorrected (90% interval "
        f"{own['low']:.2f} to {own['high']:.2f}). models.csv has the other models that were tried."
    )
    if "validity" in tables:
        text += " validity.csv has the corrected figures."
    if "fairness" in tables:
        return f"{text} fairness.csv has means, spreads, validity and regressions by group."
    return f"{text} Impact and fairness were not studied; name the groups with --protected."


def _alternatives(tables: Tables) -> str:
    if "alternatives" not in tables:
        return "No other forms were compared on impact."
    return (
        f"alternatives.csv gives the validity and impact of {len(tables['alternatives']) - 1} "
        "other forms, and proxies.csv the features that tell a protected group."
    )
