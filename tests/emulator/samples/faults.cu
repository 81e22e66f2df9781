// Kernels for one block of two warps, and 64 words. Each is sound, until `bug` is 1.

typedef long long i64;
constexpr unsigned ALL = 0xffffffffu;

extern "C" __global__ void read_past_end(unsigned* data, i64 bug) {
  if (threadIdx.x == 0) data[0] = data[63 + bug];
}

extern "C" __global__ void write_before_start(unsigned* data, i64 bug) {
  data[threadIdx.x - bug] = 1;
}

extern "C" __global__ void atomic_past_end(unsigned* data, i64 bug) {
  atomicAdd(&data[63 + bug], 1u);
}

__device__ __noinline__ unsigned ends(uint4 words) { return words.x + words.w; }

extern "C" __global__ void vector_past_end(unsigned* data, i64 bug) {
  if (threadIdx.x == 0) data[0] = ends(((const uint4*)data)[15 + bug]);
}

extern "C" __global__ void misaligned_vector(unsigned* data, i64 bug) {
  if (threadIdx.x == 0) *(uint4*)(data + 4 + bug) = make_uint4(1, 2, 3, 4);
}

extern "C" __global__ void misaligned_shared(unsigned* data, i64 bug) {
  __shared__ uint2 pairs[65];
  *(uint2*)(&pairs[threadIdx.x].x + bug) = make_uint2(1, 2);
  data[threadIdx.x] = pairs[threadIdx.x].y;
}

extern "C" __global__ void shared_past_end(unsigned* data, i64 bug) {
  __shared__ unsigned tile[64];
  tile[threadIdx.x + bug] = 1;
  __syncthreads();
  data[threadIdx.x] = tile[1];
}

extern "C" __global__ void no_barrier_before_read(unsigned* data, i64 bug) {
  __shared__ unsigned tile[64];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = 1;
  if (bug) __syncwarp();
  if (!bug) __syncthreads();
  data[threadIdx.x] = tile[63 - threadIdx.x];
}

// The writer is also the last reader, so remembering one reader would not be enough.
extern "C" __global__ void no_barrier_before_write(unsigned* data, i64 bug) {
  __shared__ unsigned flag;
  if (threadIdx.x == 63) flag = 1;
  __syncthreads();
  data[threadIdx.x] = flag;
  if (!bug) __syncthreads();
  if (threadIdx.x == 63) flag = 2;
}

extern "C" __global__ void vote_as_barrier(unsigned* data, i64 bug) {
  __shared__ unsigned tile[64];
  tile[threadIdx.x] = 1;
  if (bug) __any_sync(ALL, 1);
  if (!bug) __syncwarp();
  data[threadIdx.x] = tile[threadIdx.x ^ 1];
}

extern "C" __global__ void return_before_barrier(unsigned*, i64 bug) {
  if (threadIdx.x >= 32 + bug) return;
  __syncthreads();
}

extern "C" __global__ void two_barriers(unsigned*, i64 bug) {
  if (bug && threadIdx.x < 32) {
    __syncthreads();
  } else {
    __syncthreads();
  }
}

extern "C" __global__ void return_before_vote(unsigned* data, i64 bug) {
  if (threadIdx.x >= 32 + bug) return;
  data[threadIdx.x] = __ballot_sync(ALL, 1);
}

extern "C" __global__ void caller_outside_mask(unsigned* data, i64 bug) {
  if (threadIdx.x < 16 + bug) data[threadIdx.x] = __ballot_sync(0xffff, 1);
}

extern "C" __global__ void source_outside_mask(unsigned* data, i64 bug) {
  if (threadIdx.x < 16) data[threadIdx.x] = __shfl_sync(0xffff, 1u, 15 + bug);
}

extern "C" __global__ void wide_shift(unsigned* data, i64 bug) {
  data[threadIdx.x] = 1u << (31 + bug);
}

extern "C" __global__ void signed_overflow(unsigned* data, i64 bug) {
  data[threadIdx.x] = (int(bug) + 1) * 0x40000001 / 3;
}

extern "C" __global__ void division_by_zero(unsigned* data, i64 bug) {
  data[threadIdx.x] = 7 / (1 - bug);
}

// The loop touches no memory.
extern "C" __global__ void endless_loop(unsigned* data, i64 bug) {
  unsigned rounds = 0;
  for (unsigned word = 0xff; word; word &= word - 1 + bug) rounds++;
  data[threadIdx.x] = rounds;
}
