"""Finding what makes a HistoGAN draw a given photo."""

from huegen_train.projection.optimising import project
from huegen_train.projection.settings import ProjectionSettings

__all__ = ["ProjectionSettings", "project"]
