"""Real OpenCL memory and kernels. This is the only package that imports pyopencl."""
