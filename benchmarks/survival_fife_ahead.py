"""FIFE's trees on a panel, for the next period. Run by FIFE's own interpreter:

    python survival_fife_ahead.py PANEL.csv OUT.csv

The first two columns are the person and the period. It writes each current person's risk.
"""

import sys

import pandas as pd
from fife.lgb_modelers import LGBSurvivalModeler
from fife.processors import PanelDataProcessor


def main(panel: str, out: str) -> None:
    data = pd.read_csv(panel)
    processor = PanelDataProcessor(config={"SEED": 0}, data=data)
    processor.build_processed_data()
    modeler = LGBSurvivalModeler(config=processor.config, data=processor.data)
    modeler.build_model(n_intervals=1)
    (1 - modeler.forecast().iloc[:, 0]).rename("risk").rename_axis("id").to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
