/* vramscope-stream: runs your CUDA kernels over arrays larger than the GPU. docs/streaming.md is the manual.
 *
 * The arrays are the library's during vs_run, and from vs_hold to vs_release. At all other times they hold every
 * result and you may change them. A pipeline serves one thread at a time, and takes no calls from its own callbacks. */

#ifndef VRAMSCOPE_STREAM_H
#define VRAMSCOPE_STREAM_H

/* Generated from src/. To update: UPDATE_HEADER=1 cargo test -p vramscope-stream-c --test header */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct CUstream_st; /* What cudaStream_t and CUstream point to. */

// Kernels read the array.
#define VS_READ 1

// Kernels set every element of their piece without reading it.
#define VS_WRITE 2

// Kernels read and write the array.
#define VS_READ_WRITE 3

// Stage pageable arrays, and register them once staging has cost more time than registering will.
#define VS_PAGEABLE_AUTO 0

// Always copy pageable arrays through a few pinned buffers.
#define VS_PAGEABLE_STAGE 1

// Pin pageable arrays in place from the first pass, as far as `pinned_limit` allows.
#define VS_PAGEABLE_REGISTER 2

// What a function returns. `vs_last_error` explains anything but `VS_OK`.
typedef enum vs_status {
  VS_OK = 0,
  // An argument makes no sense, or the call is not allowed now.
  VS_INVALID = 1,
  VS_NO_DRIVER = 2,
  // Two arrays share memory, and one is written.
  VS_OVERLAP = 3,
  VS_BUDGET_TOO_SMALL = 4,
  // A kernel, a copy or another driver call failed. `vs_written` says what the arrays hold.
  VS_CUDA_FAILED = 5,
  // The callback returned something other than 0. `vs_written` says what the arrays hold.
  VS_CALLBACK_FAILED = 6,
  // The system refused a thread, or the library has a bug.
  VS_INTERNAL = 7,
} vs_status;

// Streams host arrays through the GPU.
typedef struct vs_pipeline vs_pipeline;

// The settings of a pipeline. A field that is 0 leaves the choice to the library.
typedef struct vs_options {
  // The most device memory to take, in bytes. By default, what is free at the first pass, less headroom.
  size_t budget;
  // The rows in a piece. The budget may force fewer.
  size_t piece_rows;
  // The most host memory to pin, in bytes. By default, a quarter of RAM.
  size_t pinned_limit;
  // The threads that copy pageable data.
  size_t copy_threads;
  // The size of a staging buffer, in bytes. Each copy thread has two.
  size_t staging_bytes;
  // The stream for the kernels, which must outlive the pipeline. By default, the legacy default stream.
  struct CUstream_st *stream;
  // One of `VS_PAGEABLE_*`.
  int pageable;
} vs_options;

// What a pass does with one array.
typedef struct vs_use {
  size_t array;
  // `VS_READ`, `VS_WRITE` or `VS_READ_WRITE`. Only `VS_READ` comes with the array's halo.
  int access;
} vs_use;

// How far the current pass has come. Only finished pieces count.
typedef struct vs_progress {
  uint64_t pass;
  size_t rows_done;
  size_t rows;
  uint64_t uploaded_bytes;
  uint64_t downloaded_bytes;
} vs_progress;

// How to run. All zero means one pass over every array, as it was added.
typedef struct vs_pass {
  // How many times to run the pass; 0 means once. What fits stays on the device from one to the next.
  size_t repeat;
  // The arrays to use, if not all.
  const struct vs_use *uses;
  size_t use_count;
  // Called on this thread as pieces finish, with the same `user` as the kernel callback.
  void (*progress)(const struct vs_progress *progress, void *user);
  // Leaves results that fit on the device there, until `vs_flush`, `vs_edit`, `vs_release` or a pass that is not
  // deferred. Needs `vs_hold`.
  bool defer;
  // Visits the pieces from first to last, as a prefix sum needs.
  bool in_order;
} vs_pass;

// A range of rows that is ready on the device. Its pointers are good for work in its stream, and for this piece only.
typedef struct vs_piece {
  // Counted from 1 over the life of the pipeline.
  uint64_t pass;
  // The number of the first row, in the whole array.
  size_t offset;
  // How many rows the piece has, halo aside. Never 0.
  size_t rows;
  // Launch the kernels here. The kernels of all pieces run in it, one piece after another.
  struct CUstream_st *stream;
  // By array number: the device address of the piece's first row, or of the start of a whole array.
  // NULL for an array that the pass does not use.
  void *const *data;
  // By array number: how many rows in front of the piece can be read.
  const size_t *halo_before;
  // By array number: how many rows behind the piece can be read.
  const size_t *halo_after;
} vs_piece;

// Launches the kernels of one piece, and need not wait for them. Anything but 0 stops the pass, so
// `return cudaGetLastError();` is a good last line. It must not throw.
typedef int (*vs_kernel)(const struct vs_piece *piece, void *user);

// What one call moved, and the memory that the pipeline used for it.
typedef struct vs_report {
  uint64_t uploaded_bytes;
  uint64_t downloaded_bytes;
  // The part of both that went through staging buffers.
  uint64_t staged_bytes;
  double seconds;
  // The part of `seconds` spent allocating and pinning.
  double setup_seconds;
  // Pieces in each pass.
  size_t pieces;
  size_t piece_rows;
  size_t device_bytes;
  // The part of the arrays that stays on the device between passes.
  size_t resident_bytes;
  // Host memory that the pipeline has pinned.
  size_t pinned_bytes;
} vs_report;

// Rows of a host array, and the pass whose results they hold.
typedef struct vs_range {
  size_t array;
  size_t offset;
  size_t rows;
  // 0 if no pass has written them. -1 if a download into them broke off: they may hold anything.
  int64_t pass;
} vs_range;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a pipeline in this thread's CUDA context, which must outlive it, or on GPU 0 if the thread has none.
// `options` may be NULL. It takes no memory until the first pass.
enum vs_status vs_create(const struct vs_options *options, struct vs_pipeline **pipeline);

// Like `vs_create`, in the primary context of GPU number `device`.
enum vs_status vs_create_on(int device, const struct vs_options *options, struct vs_pipeline **pipeline);

// Downloads any deferred results, and frees the pipeline even if that fails. NULL is allowed.
enum vs_status vs_destroy(struct vs_pipeline *pipeline);

// Adds an array that is cut into pieces by rows. It may be pinned, pageable or a mapped file, and must outlive the
// pipeline. All such arrays need the same number of rows. Arrays of every kind are numbered from 0 as they are added.
// `access` is `VS_READ`, `VS_WRITE` or `VS_READ_WRITE`.
enum vs_status vs_add(struct vs_pipeline *pipeline, const void *data, size_t rows, size_t row_bytes, int access);

// Like `vs_add`. A pass that only reads the array also gets up to `halo` rows on each side of a piece.
enum vs_status vs_add_with_halo(struct vs_pipeline *pipeline,
                                const void *data,
                                size_t rows,
                                size_t row_bytes,
                                int access,
                                size_t halo);

// Adds a small array that every piece sees whole. Each of its bytes counts as a row.
enum vs_status vs_add_whole(struct vs_pipeline *pipeline, const void *data, size_t bytes, int access);

// Adds a small whole array into which every piece accumulates. Each pass starts it from what it holds now.
enum vs_status vs_add_reduction(struct vs_pipeline *pipeline, void *data, size_t bytes);

// Runs a pass, calling `kernel` on this thread for each piece. `pass` and `report` may be NULL.
// When it returns, nothing is in flight and, unless the pass is deferred, the results are on the host.
enum vs_status vs_run(struct vs_pipeline *pipeline,
                      const struct vs_pass *pass,
                      vs_kernel kernel,
                      void *user,
                      struct vs_report *report);

// Promises that until `vs_release` you change an array only after `vs_edit`. In return, what fits stays on the device
// from one `vs_run` to the next.
enum vs_status vs_hold(struct vs_pipeline *pipeline);

// Ends `vs_hold`: downloads any deferred results, and gives the arrays back to you.
enum vs_status vs_release(struct vs_pipeline *pipeline);

// Call this before you change a held array. It downloads the array's deferred results. You may then change the
// array until the next `vs_run`, which uploads it afresh.
enum vs_status vs_edit(struct vs_pipeline *pipeline, size_t array);

// Downloads all deferred results. They also stay on the device. `report` may be NULL.
enum vs_status vs_flush(struct vs_pipeline *pipeline, struct vs_report *report);

// Says, for every row of every writable array, which pass's results the host holds. Stores up to `capacity` ranges,
// and in `count` how many there are.
enum vs_status vs_written(struct vs_pipeline *pipeline, struct vs_range *ranges, size_t capacity, size_t *count);

// Why the last failed call on this thread failed. The text lasts until the next one fails.
const char *vs_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* VRAMSCOPE_STREAM_H */
