// Takes Python numbers to the device as a kernel's parameter. Unlike a copy, that is safe in a CUDA graph.

struct Upload {
  unsigned long long* to;
  unsigned long long words[OPSMITH_WORDS];
};

extern "C" __global__ void opsmith_upload(const Upload call) {
  call.to[threadIdx.x] = call.words[threadIdx.x];
}
