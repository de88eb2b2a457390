"""FIFE with its default settings on the generated panel. Run by FIFE's own interpreter:

    python survival_fife.py trees|network PANEL.csv HORIZONS OUT.csv

It writes the person, year and RMST of each held-out row.
"""

import sys

import pandas as pd
from fife.processors import PanelDataProcessor


def main(model: str, panel: str, horizons: str, out: str) -> None:
    if model == "trees":
        from fife.lgb_modelers import LGBSurvivalModeler as Modeler
    else:
        from fife.tf_modelers import TFSurvivalModeler as Modeler

    # Read as categories, the labels take least time and memory.
    labels = [name for name in pd.read_csv(panel, nrows=0) if name.startswith("c")]
    data = pd.read_csv(panel, dtype=dict.fromkeys(labels, "category"))
    held_out = data.person[data.pop("held_out")].unique()
    processor = PanelDataProcessor(config={"SEED": 0}, data=data)
    del data
    processor.build_processed_data()
    data = processor.data
    data["_test"] = data.person.isin(held_out)
    data["_validation"] &= ~data["_test"]
    modeler = Modeler(config=processor.config, data=data)
    modeler.build_model(n_intervals=int(horizons))
    rmst = modeler.predict(subset=data["_test"]).sum(axis=1)
    data.loc[data["_test"], ["person", "year"]].assign(rmst=rmst).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
