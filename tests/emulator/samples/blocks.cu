// Kernels for three blocks of one thread. Each is sound, until `bug` is 1.

typedef long long i64;

// Only the first block fills the tile, and what it leaves behind is not the next block's.
extern "C" __global__ void stale_shared(unsigned* data, i64 bug) {
  __shared__ unsigned tile[64];
  if (!bug || blockIdx.x == 0) tile[data[63]] = 1;
  data[blockIdx.x] = tile[63];
}

extern "C" __global__ void two_writers(unsigned* data, i64 bug) {
  ((unsigned char*)data)[blockIdx.x >> bug] = 1;
}

// The writer may be the first or the last reader, so remembering one reader would not be enough.
extern "C" __global__ void writer_among_readers(unsigned* data, i64 bug) {
  unsigned seen = data[0];
  if (blockIdx.x == 2) data[1 - bug] = seen + 1;
  data[2 + blockIdx.x] = seen;
}

extern "C" __global__ void writer_among_atomics(unsigned* data, i64 bug) {
  if (bug && blockIdx.x == 1) data[0] = 0;
  else atomicAdd(data, 1u);
}

extern "C" __global__ void reader_among_atomics(unsigned* data, i64 bug) {
  if (blockIdx.x != 1) atomicAdd(data, 1u);
  else data[1] = bug ? data[0] : racy_load(data);
}

// The launch passes one array twice.
extern "C" __global__ void aliased(const unsigned* before, unsigned* after, i64 bug) {
  after[blockIdx.x] = before[blockIdx.x + bug] + 1;
}
