"""The retention network of Bishop et al., as plain functions on arrays.

    examples = Examples(codes=codes, states=states, numbers=numbers,
                        survived=survived, exited=exited)
    trained = train(examples, training=rows, validation=other_rows, horizons=10,
                    settings=sized_to(len(rows), features), seed=0,
                    device=job.device, checkpoints=job)
    hazards = predict(trained.weights, codes, numbers)

`PAPER` holds the paper's settings. `Trained` goes into a bundle as it is, and `predict` takes
the weights as a bundle returns them. Only `train` imports torch, for a GPU or the paper's network.

`epochs` runs the loop over the parameters of `layout`. On a CPU, `plain_learner` takes a small
network's steps in NumPy. Otherwise `torch_learner` does, through `stepper`, `model` and `feed`.
`inference` is the forward pass in NumPy.
"""

import numpy as np

from .examples import Checkpoints, Epoch, Examples, Trained
from .inference import Weights, predict
from .settings import PAPER, Hyperparameters, as_part, sized_to

__all__ = [
    "PAPER",
    "Checkpoints",
    "Epoch",
    "Examples",
    "Hyperparameters",
    "Trained",
    "Weights",
    "as_part",
    "predict",
    "sized_to",
    "train",
]


def train(
    examples: Examples,
    *,
    training: np.ndarray,
    validation: np.ndarray,
    horizons: int,
    settings: Hyperparameters,
    seed: int,
    device: str = "cpu",
    checkpoints: Checkpoints | None = None,
) -> Trained:
    """Fit a hazard for each horizon on the `training` rows, stopping on the `validation` rows.

    Both are arrays of row numbers. Rows at risk at no horizon are skipped, and it is a
    ValueError if that leaves none to train on. With no validation rows, training runs for
    `settings.max_epochs` in each phase. `device` is "cpu" or "cuda".
    On one device, every run ends with the very same weights, from a checkpoint or not.
    """
    from .epochs import TrainingLoop

    return TrainingLoop(
        examples,
        training=training,
        validation=validation,
        horizons=horizons,
        settings=settings,
        seed=seed,
        device=device,
    ).run(checkpoints)
