"""scikit-learn estimators. Like the client, they name the workers' code by strings."""

from .retention import RetentionModel
from .selector import TransmissionSelector

__all__ = ["RetentionModel", "TransmissionSelector"]
