"""TensorRT engines: building them, and keeping them as a cache."""
