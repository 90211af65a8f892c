"""Fitting a smooth LUT that gives a photo a histogram: what the look family predicts, and its refinement."""
