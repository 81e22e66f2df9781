// Kernels whose results show what the built-ins and the scheduler do.

typedef long long i64;
typedef unsigned long long u64;
constexpr unsigned ALL = 0xffffffffu;

// Writes one row of results for each expression.
template <class T, int count>
__device__ void store_rows(T* rows, const T (&results)[count]) {
  for (int i = 0; i < count; i++) rows[i * blockDim.x + threadIdx.x] = results[i];
}

extern "C" __global__ void bit_tricks(const unsigned* words, unsigned* rows) {
  unsigned x = __ldg(&words[threadIdx.x]), high = 0x12345678;
  store_rows(rows, {(unsigned)__popc(x), (unsigned)__popcll((u64)x << 32 | 1), (unsigned)__ffs(x),
                    (unsigned)__clz(x), __brev(x), __funnelshift_l(x, high, threadIdx.x),
                    __funnelshift_r(x, high, threadIdx.x)});
}

extern "C" __global__ void shuffles(const u64* values, i64 width, u64* rows) {
  u64 x = values[threadIdx.x];
  store_rows(rows, {__shfl_sync(ALL, x, 37, width), __shfl_up_sync(ALL, x, 3, width),
                    __shfl_down_sync(ALL, x, 3, width), __shfl_xor_sync(ALL, x, 5, width)});
}

extern "C" __global__ void votes(const int* values, int* rows) {
  int x = values[threadIdx.x];
  store_rows(rows, {(int)__ballot_sync(ALL, x), __any_sync(ALL, x), __all_sync(ALL, x),
                    __syncthreads_or(x), __syncthreads_or(0)});
}

#if __CUDA_ARCH__ >= 800
extern "C" __global__ void warp_sums(int* values) {
  values[threadIdx.x] = __reduce_add_sync(ALL, values[threadIdx.x]);
}
#endif

extern "C" __global__ void atomics(int* cells) {
  int x = threadIdx.x - 10;
  atomicAdd(&cells[0], x);
  atomicMin(&cells[1], x);
  atomicMax(&cells[2], x);
  atomicOr(&cells[3], threadIdx.x);
  if (atomicCAS(&cells[4], 0, 7) == 0) atomicAdd(&cells[5], 1);
  if (atomicExch(&cells[6], 9) == 0) atomicAdd(&cells[7], 1);
}

extern "C" __global__ void record_order(unsigned* next, unsigned* order) {
  order[atomicAdd(next, 1u)] = blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" __global__ void __launch_bounds__(64)
    reverse(const unsigned* words, i64 count, unsigned* reversed) {
  __shared__ unsigned tile[64];
  if (threadIdx.x < count) tile[threadIdx.x] = words[threadIdx.x];
  __syncthreads();
  if (threadIdx.x < count) reversed[threadIdx.x] = tile[count - 1 - threadIdx.x];
}

extern "C" __global__ void narrow_scalar(int) {}
