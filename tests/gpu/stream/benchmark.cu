// Times the library beside hand-written code: the sum of 24 arrays of 141,918,208 doubles into a 25th, in 16 GB.
// Needs 30 GB of RAM. Every element of every result is checked. With --sweep it also tries other settings.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>
#include <vramscope_stream.h>

constexpr size_t N = 141'918'208, BUDGET = 16'000'000'000, MiB = 1 << 20;
constexpr int INPUTS = 24, ARRAYS = 25;
static double *host[ARRAYS];

#define CUDA(call) if (cudaError_t e = (call)) printf("%s: %s\n", #call, cudaGetErrorString(e)), exit(1)
#define VS(call) if (call) printf("%s: %s\n", #call, vs_last_error()), exit(1)

struct Pointers {
  double *array[ARRAYS];
};

__global__ void sum(Pointers p, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i >= n) return;
  double total = 0;
  for (int a = 0; a < INPUTS; a++) total += p.array[a][i];
  p.array[INPUTS][i] = total;
}

static double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

template <class F> static void in_parallel(int jobs, F job) {
  std::vector<std::thread> threads;
  for (int j = 0; j < jobs; j++) threads.emplace_back(job, j);
  for (auto &thread : threads) thread.join();
}

// Input `a` holds a + i at element i, so a misplaced piece shows. Spoils the output, ready for the next pass.
static void check_and_spoil() {
  std::atomic<size_t> wrong{0};
  in_parallel(16, [&](int j) {
    for (size_t i = N / 16 * j; i < N / 16 * (j + 1); i++) {
      if (host[INPUTS][i] != 276 + 24.0 * i) wrong++;
      host[INPUTS][i] = -1;
    }
  });
  if (wrong) printf("%zu elements are wrong\n", wrong.load()), exit(1);
}

// Each lane is a stream with its own device buffer. The allocations are not timed.
static double hand_written(size_t rows, int lanes) {
  std::vector<double *> buffers(lanes);
  std::vector<cudaStream_t> streams(lanes);
  for (auto &buffer : buffers) CUDA(cudaMalloc(&buffer, rows * ARRAYS * 8));
  for (auto &stream : streams) CUDA(cudaStreamCreate(&stream));
  double start = now();
  for (size_t offset = 0, turn = 0; offset < N; offset += rows, turn++) {
    size_t n = std::min(rows, N - offset);
    cudaStream_t stream = streams[turn % lanes];
    Pointers p;
    for (int a = 0; a < ARRAYS; a++) p.array[a] = buffers[turn % lanes] + a * rows;
    for (int a = 0; a < INPUTS; a++) CUDA(cudaMemcpyAsync(p.array[a], host[a] + offset, n * 8, cudaMemcpyDefault, stream));
    sum<<<(n + 255) / 256, 256, 0, stream>>>(p, n);
    CUDA(cudaMemcpyAsync(host[INPUTS] + offset, p.array[INPUTS], n * 8, cudaMemcpyDefault, stream));
  }
  CUDA(cudaDeviceSynchronize());
  double seconds = now() - start;
  for (auto buffer : buffers) CUDA(cudaFree(buffer));
  for (auto stream : streams) CUDA(cudaStreamDestroy(stream));
  check_and_spoil();
  return seconds;
}

static int launch(const vs_piece *piece, void *) {
  Pointers p;
  memcpy(p.array, piece->data, sizeof p.array);
  sum<<<(piece->rows + 255) / 256, 256, 0, piece->stream>>>(p, piece->rows);
  return cudaGetLastError();
}

struct Timing {
  double first, destroy;  // `first` runs from before vs_create to the end of the first pass.
  std::vector<vs_report> passes;
};

static Timing library(int passes, vs_options options = {}) {
  Timing timing = {0, 0, std::vector<vs_report>(passes)};
  options.budget = BUDGET;
  double start = now();
  vs_pipeline *pipeline;
  VS(vs_create(&options, &pipeline));
  for (int a = 0; a < ARRAYS; a++) VS(vs_add(pipeline, host[a], N, 8, a < INPUTS ? VS_READ : VS_WRITE));
  VS(vs_hold(pipeline));
  for (vs_report &report : timing.passes) {
    VS(vs_run(pipeline, nullptr, launch, nullptr, &report));
    if (!timing.first) timing.first = now() - start;
    VS(vs_edit(pipeline, INPUTS));
    check_and_spoil();
  }
  start = now();
  VS(vs_destroy(pipeline));
  timing.destroy = now() - start;
  return timing;
}

static void show(const char *name, const Timing &timing) {
  const vs_report &first = timing.passes.front(), &last = timing.passes.back();
  printf("%s: first %.3f (set-up %.3f), destroy %.3f", name, timing.first, first.setup_seconds, timing.destroy);
  for (size_t k = 1; k < timing.passes.size(); k++) printf("%s %.3f", k == 1 ? ", later" : "", timing.passes[k].seconds);
  printf("; %.1f GB up, %zu pieces, %zu MiB pinned\n", last.uploaded_bytes / 1e9, last.pieces, last.pinned_bytes / MiB);
}

static double median(const char *name, std::vector<double> times) {
  std::sort(times.begin(), times.end());
  printf("%-40s %.4f s (%.4f to %.4f, %zu runs)\n", name, times[times.size() / 2], times.front(), times.back(), times.size());
  return times[times.size() / 2];
}

static bool verdict(const char *name, double ratio, double target) {
  printf("%s %s: %.3f times the speed, target %.2f\n", ratio >= target ? "ok  " : "SLOW", name, ratio, target);
  return ratio >= target;
}

static void sweep_staging() {
  const size_t settings[][2] = {{4, 2}, {8, 2}, {15, 2}, {12, 1}, {12, 4}, {12, 8}};
  for (auto &setting : settings) {
    vs_options options = {};
    options.copy_threads = setting[0];
    options.staging_bytes = setting[1] * MiB;
    printf("%zu threads x %zu ", setting[0], setting[1]);
    show("MiB", library(1, options));
  }
  vs_options options = {};
  options.pageable = VS_PAGEABLE_REGISTER;
  show("registered by the library", library(2, options));
}

static void sweep_pieces() {
  for (size_t mebibytes : {4, 8, 32}) {
    vs_options options = {};
    options.piece_rows = mebibytes * MiB / 8;
    printf("%zu ", mebibytes);
    show("MiB copies", library(2, options));
  }
}

int main(int argc, char **argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  bool sweep = argc > 1 && !strcmp(argv[1], "--sweep");
  in_parallel(ARRAYS, [](int a) {
    host[a] = (double *)aligned_alloc(2 * MiB, (N * 8 / (2 * MiB) + 1) * 2 * MiB);
    if (!host[a]) printf("out of RAM\n"), exit(1);
    for (size_t i = 0; i < N; i++) host[a][i] = a + i;
  });
  cudaDeviceProp card;
  CUDA(cudaGetDeviceProperties(&card, 0));
  printf("%s, %u cores\n", card.name, std::thread::hardware_concurrency());
  sum<<<1, 1>>>({}, 0);  // Loads the kernel, so that no contender pays for that.
  CUDA(cudaDeviceSynchronize());

  std::vector<double> plain, pageable, large, small, first, later;
  for (int round = 0; round < 3; round++) {
    plain.push_back(hand_written(64 * MiB, 1));
    Timing timing = library(1);
    pageable.push_back(timing.first + timing.destroy);
  }
  show("pageable", library(sweep ? 10 : 3));
  if (sweep) sweep_staging();

  for (double *array : host) CUDA(cudaHostRegister(array, N * 8, 0));
  for (int round = 0; round < 5; round++) {
    large.push_back(hand_written(4 * MiB, 3));
    small.push_back(hand_written(MiB / 2, 3));
    Timing timing = library(3);
    first.push_back(timing.first);
    later.insert(later.end(), {timing.passes[1].seconds, timing.passes[2].seconds});
    if (round == 4) show("pinned", timing);
  }
  if (sweep) sweep_pieces();

  double loop = median("plain chunk loop, pageable", plain);
  double hand = median("hand-written, pinned, 32 MiB copies", large);
  hand = std::min(hand, median("hand-written, pinned, 4 MiB copies", small));
  bool met = verdict("pinned, first pass", hand / median("library, create to end of first pass", first), 0.97);
  met &= verdict("pageable, one pass", loop / median("library, create to destroy", pageable), 3);
  met &= verdict("later passes", hand / median("library, each later pass", later), 1.8);
  return !met;
}
