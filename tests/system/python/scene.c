// What the Python scenes call through ctypes.
CUdeviceptr tensor_new(size_t);
void tensor_free(CUdeviceptr, size_t);

void start(void) { use_gpu(0); }
void take(size_t bytes) { allocate(bytes); }
void take_tensor(size_t bytes) { ASSERT(tensor_new(bytes)); }
void call_back(void (*function)(void)) { function(); }

void churn(void) {
    for (;;) tensor_free(tensor_new(MIB), MIB);
}
