"""The Llama network on an NVIDIA GPU, in Triton. Importing any of its modules imports PyTorch."""
