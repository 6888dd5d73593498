// The CUDA library's source, compiled for the host. Without nvcc it includes emulation.hpp.
#include "backend/cuda/library/engine.cu"
