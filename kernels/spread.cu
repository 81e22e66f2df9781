// One step of growing keys through listed pixels. Each pixel of a batch of volumes has a slot,
// which is its index into the keys. A listed pixel's key becomes the least of its own, and of its
// 26 neighbours' plus `step`. An image is a volume of depth 1.
//
// `after` starts as a copy of `before`. `changed` is raised to `round` if any key fell.
#include "bits.cuh"

extern "C" __global__ void spread(const int* __restrict__ slots, i64 depth, i64 height, i64 width,
                                  const i64* __restrict__ pixels, i64 count, i64 step,
                                  const i64* __restrict__ before, i64* __restrict__ after,
                                  i64 round, int* changed) {
  bool fell = false;
  if (thread_index() < count) {
    const i64 pixel = pixels[thread_index()], row = pixel / width;
    const i64 x = pixel - row * width, y = row % height, z = row / height % depth;
    const i64 own = before[slots[pixel]];
    i64 least = own;
    for (int dz = -(z > 0); dz <= (z + 1 < depth); ++dz)
      for (int dy = -(y > 0); dy <= (y + 1 < height); ++dy)
        for (int dx = -(x > 0); dx <= (x + 1 < width); ++dx) {
          const i64 offer = before[slots[pixel + (dz * height + dy) * width + dx]] + step;
          if (offer < least) least = offer;
        }
    after[slots[pixel]] = least;
    fell = least < own;
  }
  if (__any_sync(ALL_LANES, fell) && lane_index() == 0) atomicMax(changed, (int)round);
}
