"""Photos projected into a HistoGAN: their file, and editing them without PyTorch."""

from huegen.projection.editing import Edit, Projection

__all__ = ["Edit", "Projection"]
