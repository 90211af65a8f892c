"""Stand-ins for NVIDIA's libraries. test_tensorrt_builds.py checks their names against the real ones."""
