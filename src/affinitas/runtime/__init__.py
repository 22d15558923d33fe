"""What the kernels run on: compilation, vector instructions, threads and memory."""
