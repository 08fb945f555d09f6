"""What every layer stands on: compiled kernels, threads and safe writing."""
