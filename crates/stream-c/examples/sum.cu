// Adds 24 arrays into a 25th, three times over, with 2 GB of data and a budget of 1 GB. Checks every element.
//
//   nvcc -O2 sum.cu -I ../include -L $LIB -Xlinker -rpath=$LIB -lvramscope_stream -o sum
#include <cstdio>
#include <cstdlib>
#include <vector>
#include <vramscope_stream.h>

constexpr int INPUTS = 24, TOTAL = 24, LARGEST = 25, PASSES = 3;
constexpr size_t N = 10'000'019;

struct Inputs {
  const double *array[INPUTS];
};

__global__ void add(Inputs in, double *total, unsigned long long *largest, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i >= n) return;
  double sum = total[i];
  for (const double *array : in.array) sum += array[i];
  total[i] = sum;
  if (sum > *largest) atomicMax(largest, (unsigned long long)sum);
}

static int launch(const vs_piece *piece, void *) {
  Inputs in;
  for (int a = 0; a < INPUTS; a++) in.array[a] = (const double *)piece->data[a];
  add<<<(piece->rows + 255) / 256, 256, 0, piece->stream>>>(in, (double *)piece->data[TOTAL],
                                                            (unsigned long long *)piece->data[LARGEST], piece->rows);
  return cudaGetLastError();
}

static void check(vs_status status) {
  if (status != VS_OK) fprintf(stderr, "%s\n", vs_last_error()), exit(1);
}

int main() {
  std::vector<std::vector<double>> inputs(INPUTS, std::vector<double>(N));
  std::vector<double> total(N);
  unsigned long long largest = 0;
  for (int a = 0; a < INPUTS; a++)
    for (size_t i = 0; i < N; i++) inputs[a][i] = i * (a + 1) % 1'000'003;

  vs_options options = {};
  options.budget = 1'000'000'000;
  vs_pipeline *pipeline;
  check(vs_create(&options, &pipeline));
  for (auto &input : inputs) check(vs_add(pipeline, input.data(), N, sizeof(double), VS_READ));
  check(vs_add(pipeline, total.data(), N, sizeof(double), VS_READ_WRITE));
  check(vs_add_reduction(pipeline, &largest, sizeof largest));
  vs_pass pass = {};
  pass.repeat = PASSES;
  vs_report report;
  check(vs_run(pipeline, &pass, launch, nullptr, &report));
  check(vs_destroy(pipeline));
  printf("%.2f GB up, %.2f GB down, %.3f s\n", report.uploaded_bytes / 1e9, report.downloaded_bytes / 1e9, report.seconds);

  double expected_largest = 0;
  for (size_t i = 0; i < N; i++) {
    double expected = 0;
    for (auto &input : inputs) expected += PASSES * input[i];
    if (total[i] != expected) return printf("element %zu is %.0f, not %.0f\n", i, total[i], expected), 1;
    if (expected > expected_largest) expected_largest = expected;
  }
  if (largest != expected_largest) return printf("the largest is %llu, not %.0f\n", largest, expected_largest), 1;
  printf("all %zu elements and the largest match the CPU\n", N);
}
