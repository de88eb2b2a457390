"""Where `effects.csv`, which holds nothing equal, points another way than a driver does."""

import numpy as np
import pandas as pd

from ...models.retention.encoding import level_labels
from ...models.retention.fitting.study import SurvivalStudy
from ...people.groups import MISSING, SMALL_GROUPS
from .drivers import (
    ENDS_RISKIER,
    MIDDLE_RISKIER,
    FeatureImportance,
    end_words,
    nameable_codes,
    riskiest_words,
)


def contrary_rates(
    study: SurvivalStudy, drivers: list[FeatureImportance], effects: pd.DataFrame
) -> dict[str, str]:
    """By main driver whose direction the plain rates do not share, what they show instead."""
    sources, found = {source.name: source for source in study.encoder.sources}, {}
    for driver in (each for each in drivers if each.is_main):
        source, levels = sources[driver.feature], effects.loc[effects["feature"] == driver.feature]
        if source.code is None:
            plain = contrary_shape(driver.direction, levels, end_words(source))
        else:
            labels = level_labels(source)
            nameable = [labels[code] for code in nameable_codes(study, source)]
            plain = contrary_label(driver.direction, levels.loc[levels["level"].isin(nameable)])
        if plain:
            found[driver.feature] = plain
    return found


def contrary_label(direction: str, levels: pd.DataFrame) -> str | None:
    highest = levels.loc[levels["outcome"] == levels["outcome"].max(), "level"]
    if highest.empty or direction in map(riskiest_words, highest):
        return None
    return f"of today's groups, {highest.iloc[0]} has the highest rate"


def contrary_shape(direction: str, bands: pd.DataFrame, ends: tuple[str, str]) -> str | None:
    """`bands` are in rising order. They say nothing of a fall or a rise."""
    is_band = [MISSING not in level and SMALL_GROUPS not in level for level in bands["level"]]
    rate, weight = (bands[name].to_numpy(float)[is_band] for name in ("outcome", "n"))
    if len(rate) < 2:
        return None
    place = np.arange(len(rate))
    place = place - np.average(place, weights=weight)
    excess = weight * (rate - np.average(rate, weights=weight))
    down, up = (f"{word} is riskier" for word in ends)
    if direction in (down, up):
        plain = up if excess @ place > 0 else down
    elif direction in (MIDDLE_RISKIER, ENDS_RISKIER) and len(rate) > 2:
        plain = ENDS_RISKIER if excess @ place**2 > 0 else MIDDLE_RISKIER
    else:
        return None
    return None if plain == direction else plain
