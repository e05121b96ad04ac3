"""The parts of compare_on_gpu.py."""
