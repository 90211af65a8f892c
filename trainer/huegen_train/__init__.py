"""Networks, losses and the training loop. Importing this package needs only torch."""

from huegen_train.histogram_loss import HistogramLoss

__all__ = ["HistogramLoss"]
