"""FIFE's state and survival models with their default settings. Run by FIFE's own interpreter:

    python plan_fife.py PANEL.csv STATE HORIZONS OUT.csv

The panel's first columns are the person and the period. For those in its last period it writes
id, horizon, group and chance: the survival model's chance to stay, times the state model's.
"""

import sys

import pandas as pd
from fife.lgb_modelers import LGBStateModeler, LGBSurvivalModeler
from fife.processors import PanelDataProcessor


def main(panel: str, state: str, horizons: str, out: str) -> None:
    processor = PanelDataProcessor(config={"SEED": 0}, data=pd.read_csv(panel, dtype={state: str}))
    processor.build_processed_data()
    data = processor.data
    survival = LGBSurvivalModeler(config=processor.config, data=data.copy())
    survival.build_model(n_intervals=int(horizons))
    stay = survival.predict(subset=data["_predict_obs"])
    states = LGBStateModeler(state_col=state, config=processor.config, data=data.copy())
    states.build_model(n_intervals=int(horizons))
    chances = states.predict(subset=data["_predict_obs"], cumulative=False) * stay
    ids = data.loc[data["_predict_obs"]].iloc[:, 0]
    keys = [states.class_values, ids, range(1, int(horizons) + 1)]
    index = pd.MultiIndex.from_product(keys, names=["group", "id", "horizon"])
    pd.Series(chances.ravel(), index, name="chance").to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
