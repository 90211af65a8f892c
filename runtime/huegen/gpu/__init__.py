"""What every CUDA back end shares: devices, device arrays, transfers and graph replay."""
