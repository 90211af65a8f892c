"""Scores of a set of pictures: FID, KID and IS as torch-fidelity computes them, and Hellinger distance."""

from huegen_train.metrics.dinov2 import Dinov2
from huegen_train.metrics.evaluation import Score, SmallSetWarning, evaluate
from huegen_train.metrics.extractor import Extractor
from huegen_train.metrics.formulas import frechet_distance, inception_score, kernel_distance
from huegen_train.metrics.inception import Inception
from huegen_train.metrics.samples import Sample, Samples, from_folder, from_model

__all__ = [
    "Dinov2",
    "Extractor",
    "Inception",
    "Sample",
    "Samples",
    "Score",
    "SmallSetWarning",
    "evaluate",
    "frechet_distance",
    "from_folder",
    "from_model",
    "inception_score",
    "kernel_distance",
]
