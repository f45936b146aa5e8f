// Small CUDA programs with known memory behaviour. Each checks its own data and states NVML's figure for itself.
// Usage: scenes NAME
#include <cuda.h>
#include <cuda_runtime.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "witness.h"

constexpr size_t MiB = 1ul << 20, GiB = 1ul << 30;
static char **arguments;

__global__ void fill(unsigned *data, size_t count, unsigned seed) {
  for (size_t i = blockIdx.x * 256ul + threadIdx.x; i < count; i += gridDim.x * 256ul) data[i] = i * 2654435761u + seed;
}
__global__ void check(const unsigned *data, size_t count, unsigned seed) {
  for (size_t i = blockIdx.x * 256ul + threadIdx.x; i < count; i += gridDim.x * 256ul)
    if (data[i] != (unsigned)(i * 2654435761u + seed)) __trap();
}
__global__ void read_all(const uint4 *data, size_t count, unsigned *out) {
  unsigned sum = 0;
  for (size_t i = blockIdx.x * 256ul + threadIdx.x; i < count; i += gridDim.x * 256ul) {
    uint4 value = data[i];
    sum += value.x ^ value.y ^ value.z ^ value.w;
  }
  if (sum == 12345) *out = sum;
}
__global__ void deep_stack(unsigned *out, int k) {
  volatile unsigned local[4096];
  for (int i = 0; i < 4096; i++) local[i] = i * k;
  *out = local[k & 4095];
}
__global__ void use_heap(void **out) { *out = malloc(64); }
__global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) continue;
}

static double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

__attribute__((noinline)) static void *take_buffer(size_t bytes) {
  void *data;
  CHECK(cudaMalloc(&data, bytes));
  return data;
}

static void write_pattern(void *data, size_t bytes, unsigned seed, cudaStream_t stream = 0) {
  fill<<<256, 256, 0, stream>>>((unsigned *)data, bytes / 4, seed);
}

static void verify(void *data, size_t bytes, unsigned seed, cudaStream_t stream = 0) {
  check<<<256, 256, 0, stream>>>((unsigned *)data, bytes / 4, seed);
}

static void settle() {
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  witness();
}

static cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

// Leaves the mapping as the only thing that keeps the memory alive.
static void *map_physical(size_t bytes) {
  CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle;
  CUdeviceptr address;
  CHECK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
  CHECK(cuMemCreate(&handle, bytes, &properties, 0));
  CHECK(cuMemMap(address, bytes, 0, handle, 0));
  CHECK(cuMemSetAccess(address, bytes, &access, 1));
  CHECK(cuMemRelease(handle));
  return (void *)address;
}

static double small() {
  write_pattern(take_buffer(200 * MiB), 200 * MiB, 1);
  return 0;
}

// Returns the bytes that it asked for.
static double shapes() {
  void *pitched;
  size_t pitch;
  cudaArray_t array;
  cudaMipmappedArray_t mipmap;
  auto texel = cudaCreateChannelDesc<float>();
  CHECK(cudaMallocPitch(&pitched, &pitch, 1000, 10000));
  CHECK(cudaMallocArray(&array, &texel, 3000, 3000));
  CHECK(cudaMallocMipmappedArray(&mipmap, &texel, make_cudaExtent(2048, 2048, 0), 2));
  return pitch * 10000 + 4 * (3000 * 3000 + 2048 * 2048 + 1024 * 1024);
}

static double vmm() {
  CHECK(cuMemUnmap((CUdeviceptr)map_physical(100 * MiB), 100 * MiB));
  map_physical(300 * MiB);
  take_buffer(50 * MiB);
  return 350 * MiB;
}

static double pool() {
  void *data;
  CHECK(cudaMallocAsync(&data, 100 * MiB, 0));
  return 100 * MiB;
}

static double graph() {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  void *data;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMallocAsync(&data, 128 * MiB, stream));
  write_pattern(data, 128 * MiB, 1, stream);
  CHECK(cudaFreeAsync(data, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  CHECK(cudaGraphLaunch(runnable, stream));
  return 128 * MiB;
}

static double heap() {
  CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 256 * MiB));
  use_heap<<<1, 1>>>((void **)take_buffer(8));
  return 8;
}

static double stack() {
  deep_stack<<<1, 1>>>((unsigned *)take_buffer(4), 3);
  return 4;
}

static double contexts() {
  take_buffer(100 * MiB);
  CHECK(cudaDeviceReset());
  take_buffer(30 * MiB);
  CUcontext second;
  CUdeviceptr data;
  CHECK(cuCtxCreate(&second, nullptr, 0, 0));
  CHECK(cuMemAlloc(&data, 10 * MiB));
  return 40 * MiB;
}

static double threads() {
  std::vector<std::thread> workers;
  for (int worker = 0; worker < 32; worker++)
    workers.emplace_back([worker] {
      cudaStream_t stream = new_stream();
      for (int round = 0; round < 30; round++) {
        void *pooled, *plain = take_buffer(1000 + (worker + round) % 5 * MiB);
        CHECK(cudaMallocAsync(&pooled, MiB, stream));
        CHECK(cudaFreeAsync(pooled, stream));
        CHECK(cudaFree(plain));
      }
    });
  for (auto &worker : workers) worker.join();
  CHECK(cudaDeviceSynchronize());
  take_buffer(2 * GiB);
  return 2 * GiB;
}

static double exporter() {
  cudaIpcMemHandle_t handle;
  CHECK(cudaIpcGetMemHandle(&handle, take_buffer(GiB)));
  FILE *child = popen((std::string(arguments[0]) + " importer >&2").c_str(), "w");
  fwrite(&handle, sizeof handle, 1, child);
  CHECK(pclose(child));
  return GiB;
}

static double importer() {
  cudaIpcMemHandle_t handle;
  void *data;
  CHECK(fread(&handle, sizeof handle, 1, stdin) != 1);
  CHECK(cudaIpcOpenMemHandle(&data, handle, cudaIpcMemLazyEnablePeerAccess));
  return 0;
}

// 25 arrays of 141,918,208 doubles. Returns the seconds that one pass over them takes.
static double arrays() {
  constexpr size_t bytes = 141918208ul * 8;
  void *data[25];
  for (auto &array : data) array = take_buffer(bytes);
  for (int i = 0; i < 25; i++) write_pattern(data[i], bytes, i);
  settle();
  double start = now();
  for (int i = 0; i < 25; i++) verify(data[i], bytes, i);
  settle();
  return now() - start;
}

static double total() {
  cudaDeviceProp properties;
  CHECK(cudaGetDeviceProperties(&properties, 0));
  return properties.totalGlobalMem;
}

// Takes nine tenths of what is free, and needs 3 GiB.
static double greedy() {
  size_t free_bytes, total;
  CHECK(cudaMemGetInfo(&free_bytes, &total));
  take_buffer(std::max(3 * GiB, free_bytes / 10 * 9));
  return 0;
}

// Other code asks for the addresses of device memory, which must not be given away.
static double hints() {
  for (int round = 0; round < 50; round++) {
    char *data = (char *)take_buffer(256 * MiB);
    void *other = mmap(data + 16 * MiB, MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(other == data + 16 * MiB);
    CHECK(cudaMemcpy(data + 16 * MiB, other, MiB, cudaMemcpyDefault));
    CHECK(munmap(other, MiB));
    CHECK(cudaFree(data));
  }
  void *pinned;
  CHECK(cudaMallocHost(&pinned, 100 * MiB));
  write_pattern(pinned, 100 * MiB, 5);
  CHECK(cudaDeviceSynchronize());
  CHECK(((unsigned *)pinned)[0] != 5);
  CHECK(cudaFreeHost(pinned));
  pool();
  return graph();
}

// The scenes below are for a 2 GiB limit with spilling.
static double spill_kinds() {
  void *split = take_buffer(3 * GiB), *physical = map_physical(512 * MiB), *pitched;
  size_t pitch;
  CHECK(cudaMallocPitch(&pitched, &pitch, 10000, 30000));
  std::vector<std::pair<void *, size_t>> buffers = {{split, 3 * GiB}, {physical, 512 * MiB}, {pitched, pitch * 30000}};
  write_pattern(split, 4, 0);
  for (int i = 0; i < 3000; i++) buffers.emplace_back(take_buffer(100000), 100000);
  for (size_t i = 0; i < buffers.size(); i++) write_pattern(buffers[i].first, buffers[i].second, i);
  for (size_t i = 0; i < buffers.size(); i++) verify(buffers[i].first, buffers[i].second, i);
  settle();
  for (auto &[data, bytes] : buffers) CHECK(data == physical ? cudaSuccess : cudaFree(data));
  CHECK(cudaDeviceReset());
  split = take_buffer(2 * GiB);
  write_pattern(split, 2 * GiB, 7);
  verify(split, 2 * GiB, 7);
  return 0;
}

// A freed buffer is still being read on a slow stream while another stream asks for one.
static double spill_order() {
  cudaStream_t slow = new_stream(), fast = new_stream();
  write_pattern(take_buffer(2 * GiB), 4, 0);
  for (int round = 0; round < 10; round++) {
    void *first, *second;
    CHECK(cudaMallocAsync(&first, 256 * MiB, slow));
    write_pattern(first, 256 * MiB, round, slow);
    spin<<<1, 1, 0, slow>>>(100000000);
    verify(first, 256 * MiB, round, slow);
    CHECK(cudaFreeAsync(first, slow));
    CHECK(cudaMallocAsync(&second, 256 * MiB, fast));
    write_pattern(second, 256 * MiB, 99, fast);
    CHECK(cudaFreeAsync(second, fast));
  }
  return 0;
}

static double spill_capture() {
  cudaStream_t stream = new_stream();
  void *early = take_buffer(2 * GiB), *unused = take_buffer(256 * MiB);
  write_pattern(early, 4, 0);
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  void *late = take_buffer(512 * MiB);
  write_pattern(late, 512 * MiB, 3, stream);
  CHECK(cudaFree(unused));
  verify(late, 512 * MiB, 3, stream);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  CHECK(cudaGraphLaunch(runnable, stream));
  CHECK(cudaFree(early));
  return 0;
}

// Returns a kernel's rate of reading spilled data, as a share of the rate of a pinned copy.
static double spill_rate() {
  void *on_device = take_buffer(GiB), *pinned;
  take_buffer(GiB);
  void *spilled = take_buffer(GiB);
  CHECK(cudaMallocHost(&pinned, GiB));
  auto fastest = [](auto work) {
    double best = 1e9;
    for (int round = 0; round < 5; round++) {
      double start = now();
      work();
      CHECK(cudaDeviceSynchronize());
      best = std::min(best, now() - start);
    }
    return best;
  };
  double copy = fastest([&] { CHECK(cudaMemcpyAsync(on_device, pinned, GiB, cudaMemcpyDefault)); });
  double read = fastest([&] { read_all<<<2048, 256>>>((uint4 *)spilled, GiB / 16, (unsigned *)on_device); });
  fprintf(stderr, "pinned copy %.1f GB/s, kernel on spilled data %.1f GB/s\n", GiB / copy / 1e9, GiB / read / 1e9);
  return copy / read;
}

// Shows how the address space grows, step by step.
static void stage(const char *name) {
  witnessed_peak = 0;
  witness();
  fprintf(stderr, "stage %s: device %llu, virtual %llu, resident %llu\n", name, witnessed_peak / MiB,
          status_bytes("VmSize:") / MiB, status_bytes("VmRSS:") / MiB);
}

static int stages() {
  void *data;
  stage("start");
  CHECK(cuInit(0));
  stage("cuInit");
  CHECK(cudaFree(0));
  stage("context");
  take_buffer(40 * GiB);
  stage("40 GiB");
  CHECK(cudaMallocHost(&data, 256 * MiB));
  stage("256 MiB pinned");
  pool();
  stage("pool");
  graph();
  stage("graph");
  testify(0);
  return 0;
}

// These return the seconds for one call, in the fastest of many short batches.
template <class Call> static double time_calls(Call call) {
  double best = 1;
  for (int batch = 0; batch < 200; batch++) {
    double start = now();
    for (int i = 0; i < 2000; i++) call(i);
    best = std::min(best, (now() - start) / 2000);
  }
  return best;
}

static double time_pool() {
  void *data;
  return time_calls([&](int i) { CHECK(i % 2 ? cudaFreeAsync(data, 0) : cudaMallocAsync(&data, MiB, 0)); });
}

static double time_launch() {
  return time_calls([](int) { spin<<<1, 1>>>(0); });
}

#define SCENE(name) {#name, name}

int main(int argc, char **argv) {
  const std::map<std::string, double (*)()> scenes = {
      SCENE(small),       SCENE(shapes),      SCENE(vmm),           SCENE(pool),       SCENE(graph),
      SCENE(heap),        SCENE(stack),       SCENE(contexts),      SCENE(threads),    SCENE(exporter),
      SCENE(importer),    SCENE(greedy),      SCENE(hints),         SCENE(time_pool),  SCENE(time_launch),
      SCENE(spill_kinds), SCENE(spill_order), SCENE(spill_capture), SCENE(spill_rate), SCENE(arrays),      SCENE(total),
  };
  arguments = argv;
  if (argc == 2 && !strcmp(argv[1], "stages")) return stages();
  CHECK(argc != 2 || !scenes.count(argv[1]));
  CHECK(cudaFree(0));
  double value = scenes.at(argv[1])();
  settle();
  testify(value);
}
