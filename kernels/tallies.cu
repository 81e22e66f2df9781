// Reductions from runs to their components. `totals` has a row for each, and starts at zero.
//
// A large component would make every thread queue at one address. So a block gathers a tile of
// runs in a small table in shared memory, and only a component that finds its slot taken goes
// straight to `totals`.
#include "runs.cuh"

constexpr int SLOTS = 128, MOST_FIELDS = 14, TILE = 4 * BLOCK, FREE = -1;

struct Sum {
  template <class T>
  __device__ static void into(T* total, T value) { atomicAdd(total, value); }
};

struct Greatest {
  __device__ static void into(u64* total, u64 value) {
    if (value) atomicMax(total, value);
  }
};

// Calls measure(run, put) for each run, which calls put(field, value).
template <class Combine, class T, class Measure>
__device__ __forceinline__ void tally(i64 used, const int* owners, int fields, T* totals,
                                      Measure measure) {
  __shared__ int holder[SLOTS];
  __shared__ T table[SLOTS * MOST_FIELDS];
  for (i64 tile = (i64)blockIdx.x * TILE; tile < used; tile += (i64)gridDim.x * TILE) {
    if (threadIdx.x < SLOTS) holder[threadIdx.x] = FREE;
    for (int cell = threadIdx.x; cell < SLOTS * fields; cell += BLOCK) table[cell] = 0;
    __syncthreads();
    for (i64 run = tile + threadIdx.x; run < min(tile + TILE, used); run += BLOCK) {
      int part = owners[run], slot = part % SLOTS, held = atomicCAS(&holder[slot], FREE, part);
      measure(run, [&](int field, T value) {
        if (held == FREE || held == part) Combine::into(&table[slot * fields + field], value);
        else Combine::into(&totals[(i64)part * fields + field], value);
      });
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < SLOTS * fields; cell += BLOCK) {
      i64 part = holder[cell / fields];
      if (part != FREE) Combine::into(&totals[part * fields + cell % fields], table[cell]);
    }
    __syncthreads();
  }
}

extern "C" __global__ void sizes(RUNS, const int* __restrict__ owners, u64* totals) {
  tally<Sum>(*used, owners, 1, totals,
             [&](i64 run, auto put) { put(0, bounds[2 * run + 1] - bounds[2 * run]); });
}

// A flag for each of the first and last slice, row and column.
extern "C" __global__ void faces(RUNS, const int* __restrict__ owners, int* totals) {
  Grid grid(depth, height, width);
  for (i64 run = thread_index(); run < *used; run += thread_count()) {
    i64 start = bounds[2 * run], z = grid.z(start), y = grid.y(start);
    int flags = (z == 0 ? 1 : 0) | (z == depth - 1 ? 2 : 0) | (y == 0 ? 4 : 0) |
                (y == height - 1 ? 8 : 0) | (grid.x(start) == 0 ? 16 : 0) |
                (grid.x(bounds[2 * run + 1]) == width ? 32 : 0);
    if (flags & ~racy_load(&totals[owners[run]])) atomicOr(&totals[owners[run]], flags);
  }
}

// How far each reaches from the far end of each axis, and then from the near end.
extern "C" __global__ void boxes(RUNS, const int* __restrict__ owners, u64* totals) {
  Grid grid(depth, height, width);
  tally<Greatest>(*used, owners, 6, totals, [&](i64 run, auto put) {
    i64 start = bounds[2 * run], z = grid.z(start), y = grid.y(start);
    put(0, depth - z), put(1, height - y), put(2, width - grid.x(start));
    put(3, z + 1), put(4, y + 1), put(5, grid.x(bounds[2 * run + 1]));
  });
}

// The sums of z, y, x, yy, xy and xx from each component's origin, as doubles. They are whole
// numbers, so below 2^53 the order of the additions does not show.
extern "C" __global__ void moments(RUNS, const int* __restrict__ owners, u64* totals,
                                   const i64* __restrict__ origins) {
  Grid grid(depth, height, width);
  tally<Sum>(*used, owners, 6, (double*)totals, [&](i64 run, auto put) {
    i64 start = bounds[2 * run], origin = origins[owners[run]];
    double length = bounds[2 * run + 1] - start, down = grid.y(start) - grid.y(origin);
    double middle = grid.x(start) - grid.x(origin) + (length - 1) / 2;
    put(0, length * (grid.z(start) - grid.z(origin)));
    put(1, length * down), put(2, length * middle);
    put(3, length * down * down), put(4, length * down * middle);
    put(5, length * middle * middle + length * (length * length - 1) / 12);
  });
}

// One more than the flat index of the last pixel that is set in `masks`.
extern "C" __global__ void last_pixels(RUNS, const int* __restrict__ owners, u64* totals,
                                       const u64* __restrict__ masks) {
  Grid grid(depth, height, width);
  tally<Greatest>(*used, owners, 1, totals, [&](i64 run, auto put) {
    i64 row = grid.row(bounds[2 * run]), x = grid.x(bounds[2 * run]);
    i64 end = grid.x(bounds[2 * run + 1]);
    for (i64 word = (end - 1) / 64; word >= x / 64; word--) {
      u64 found = masks[row * words_in_row(width) + word] & low_bits(end - 64 * word) &
                  ~low_bits(max(x - 64 * word, 0ll));
      if (found) return put(0, row * width + 64 * word + bit_length(found));
    }
  });
}

// A run of an earlier row, and the step that brings that row alongside.
struct Cursor {
  i64 run, step;
};

// The stretches of a run where its component is in three other rows too.
__device__ __forceinline__ int common(const i64* bounds, const int* owners, i64 run, int slack,
                                      Cursor a, Cursor b, Cursor c) {
  auto start = [&](Cursor at) { return bounds[2 * at.run] + at.step; };
  auto end = [&](Cursor at) { return bounds[2 * at.run + 1] + at.step; };
  for (int count = 0;;) {
    i64 low = max(max(bounds[2 * run], start(a)), max(start(b), start(c)));
    if (low >= bounds[2 * run + 1] + slack) return count;
    if (owners[a.run] != owners[run]) a.run++;
    else if (owners[b.run] != owners[run]) b.run++;
    else if (owners[c.run] != owners[run]) c.run++;
    else {
      i64 high = min(end(a), min(end(b), end(c)));
      if (low < high + slack) count++;
      if (end(a) == high) a.run++;
      else if (end(b) == high) b.run++;
      else c.run++;
    }
  }
}

// The Euler number, the crossings of the boundary along the rows, and three more for each earlier
// row: from its pixel on the right, straight, and from the left.
//
//   c b d     The rows round a run's own, seen end on. The run adds 1 to the Euler number, less
//   a .       that of its contact with them, which inclusion and exclusion gives.
extern "C" __global__ void outlines(RUNS, const int* __restrict__ owners, u64* totals,
                                    const u8* __restrict__ corners, i64 rows) {
  Grid grid(depth, height, width);
  tally<Sum>(*used, owners, 2 + 3 * rows, totals, [&](i64 run, auto put) {
    int slack = corners[grid.image(bounds[2 * run])] ? 1 : 0;
    i64 euler = 1;
    auto cross = [&](int side, bool is_neighbour) {
      i64 step = grid.step(side), start = bounds[2 * run] - step, end = bounds[2 * run + 1] - step;
      i64 first = first_ending_after(bounds, run, start - 1), right = 0, straight = 0, left = 0;
      for (i64 other = first; bounds[2 * other] <= end; other++) {
        if (owners[other] != owners[run]) continue;
        i64 low = bounds[2 * other], high = bounds[2 * other + 1];
        i64 overlap = min(end, high) - max(start, low);
        if (is_neighbour && overlap + slack > 0) euler--;
        right += max(min(end + 1, high) - max(start + 1, low), 0ll);
        straight += overlap;
        left += max(min(end - 1, high) - max(start - 1, low), 0ll);
      }
      put(2 + 3 * side, 2 * (end - start - right));
      put(3 + 3 * side, 2 * (end - start - straight));
      put(4 + 3 * side, 2 * (end - start - left));
      return Cursor{first, step};
    };
    Cursor a = cross(0, true);
    if (rows > 1) {
      Cursor b = cross(1, true), c = cross(2, slack), d = cross(3, slack);
      auto in = [&](Cursor p, Cursor q, Cursor r) {
        return common(bounds, owners, run, slack, p, q, r);
      };
      if (slack) euler += in(a, b, b) + in(a, c, c) + in(b, c, c) + in(b, d, d) - in(a, b, c);
      else euler += in(a, b, c);
    }
    put(0, euler), put(1, 2);
  });
}
