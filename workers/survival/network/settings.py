"""The network's shape and how it is trained."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    width: int  # maxout units in a layer
    pieces: int  # linear pieces in a unit
    dropout: tuple[float, ...]  # one share for each layer
    embedding_penalty: float  # times the sum of the embeddings' squares, added to the loss
    learning_rate: float
    batch: int
    patience: int  # epochs without a better validation loss that end a phase
    max_epochs: int  # in a phase
    frozen_phase: bool  # whether a second phase follows, with the embeddings frozen


PAPER = Settings(
    width=256,
    pieces=4,
    dropout=(0.25, 0.25, 0.0),
    embedding_penalty=2.0,
    learning_rate=0.001,
    batch=512,
    patience=4,
    max_epochs=256,
    frozen_phase=True,
)


def sized_to(rows: int, features: int) -> Settings:
    """Defaults for this many training rows and features, within a bounded count of steps."""
    batch = 64 if rows < 4000 else 256 if rows < 100_000 else 512
    return Settings(
        width=32 if rows < 4000 else 64 if features < 100 else 128,
        pieces=2,
        dropout=(0.25, 0.25),
        embedding_penalty=0.001,
        learning_rate=0.002,
        batch=batch,
        patience=4,
        max_epochs=max(1, min(60, 4000 * batch // max(rows, 1))),
        frozen_phase=False,
    )
