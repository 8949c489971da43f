"""gpu-check: every case on a GPU, and the benchmark there. It needs only Python and PyTorch."""
