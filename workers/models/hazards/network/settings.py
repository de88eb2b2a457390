"""The network's shape and how it is trained: the paper's settings, and ones sized to the data."""

import math
from dataclasses import dataclass, replace
from typing import Literal

BETAS, EPSILON = (0.9, 0.999), 1e-8  # Adam's
LONG_ROWS = 60_000
MOMENTS = ("mean", "square", "peak")  # that AMSGrad keeps


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    # Inputs
    embedding_size: int  # numbers learnt for each state of a category
    embedding_penalty: float  # times the sum of the embeddings' squares, added to the loss
    penalty_per_state: float  # more of it for each state that a category has
    ramps: int  # cut each number at its quantiles into this many ramps; 0 takes it as it is
    input_dropout: float

    # Layers
    members: int  # networks trained side by side on shared inputs, whose logits are averaged
    width: int  # maxout units in a layer
    pieces: int  # linear pieces in a unit
    dropout: tuple[float, ...]  # one share for each layer, to the nearest 1/256
    batch_norm: bool  # before each layer and the output
    smooth_horizons: bool  # whether neighbouring horizons learn from each other

    # Training
    learning_rate: float
    embedding_rate: float
    weight_decay: float  # decoupled, on all but the embeddings
    averaged_steps: int  # validate and keep a moving average of the weights; 1 for the latest
    batch: int
    epoch_steps: int | None  # end an epoch after this many batches, if rows are still left
    validation_rows: int | None  # validate on at most this many
    patience: int  # epochs without a better validation loss that end a phase
    max_epochs: int  # in a phase
    frozen_phase: bool  # whether a second phase follows, with the embeddings frozen
    recalibrate: bool  # at the end, shift the logits to expect the training rows' exits
    precision: Literal["auto", "bfloat16", "float32"] = "auto"  # torch's; auto goes by hardware

    def __post_init__(self) -> None:
        if self.batch_norm and self.members > 1:
            raise ValueError("batch norm needs a single member")


PAPER = Hyperparameters(
    embedding_size=1,
    embedding_penalty=2.0,
    penalty_per_state=0.0,
    ramps=0,
    input_dropout=0.0,
    members=1,
    width=256,
    pieces=4,
    dropout=(0.25, 0.25, 0.0),
    batch_norm=True,
    smooth_horizons=False,
    learning_rate=0.001,
    embedding_rate=0.001,
    weight_decay=0.0,
    averaged_steps=1,
    batch=512,
    epoch_steps=None,
    validation_rows=None,
    patience=4,
    max_epochs=256,
    frozen_phase=True,
    recalibrate=False,
)


def sized_to(rows: int, features: int) -> Hyperparameters:
    """Defaults for this many training rows and features. They take at most 6,000 steps.

    Few rows get an ensemble and more noise, against overfitting. Many rows or features get one
    network on narrower inputs, since the first layer is most of the work.
    """
    rows = max(rows, 1)
    is_long, is_wide = rows >= LONG_ROWS, features > 150
    batch = 512 if rows >= 8000 else 256 if rows >= 4000 else 64
    epoch_steps = 100
    return Hyperparameters(
        embedding_size=2 if is_wide else 4,
        embedding_penalty=0.0,
        penalty_per_state=0.01 * features / rows,  # The more features, the less each is trusted.
        ramps=3 if is_wide else 6,
        input_dropout=0.06 if is_long else 0.15,
        members=1 if is_long else 2 if is_wide or rows >= 4000 else 4,
        width=64,
        pieces=2,
        dropout=(0.25, 0.25),
        batch_norm=False,
        smooth_horizons=True,
        learning_rate=0.007 if batch == 512 and not is_long else 0.004,
        embedding_rate=0.06,
        weight_decay=0.5 if is_long else 0.2,
        averaged_steps=2 * min(math.ceil(rows / batch), epoch_steps),
        batch=batch,
        epoch_steps=epoch_steps,
        validation_rows=20_000,
        patience=3 if batch == 512 else 4 if rows >= 4000 else 8,
        max_epochs=min(max(rows // 10_000, 16), 60) if is_long else 40,
        frozen_phase=False,
        recalibrate=True,
    )


def as_part(settings: Hyperparameters, rows: int) -> Hyperparameters:
    """For one network of an ensemble, trained apart from the others on thousands of rows.

    Alone, it has nobody with whom to share a step's fixed cost, so it takes fewer and longer steps.
    On a long table it is also narrow, since three such do as well as one wide one, in its time.
    """
    part = replace(
        settings,
        members=1,
        batch=1024,
        learning_rate=0.008,
        epoch_steps=50,
        averaged_steps=60,
        patience=2,
        recalibrate=False,  # The shifts that `fit` gives each member do that.
    )
    if rows < LONG_ROWS:
        return part
    return replace(
        part,
        width=32,
        dropout=(0.19, 0.19),
        learning_rate=0.015,
        weight_decay=0.3,
        epoch_steps=40,
        validation_rows=10_000,
        patience=1,
        max_epochs=20,
    )
