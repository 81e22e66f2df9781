// Union-find. A parent is never larger than its child, so node 0 is always a root.
#pragma once
#include "bits.cuh"

// A store costs far more than a hop, so paths are quartered rather than halved.
constexpr int HOPS_PER_SHORTCUT = 4;

// Other threads change the forest meanwhile, and the L1 cache may show an old parent. That is
// harmless: every value that a node has held is itself or an ancestor, and shortcuts store only
// such values, in nodes that are no longer roots. Going round the cache makes large components
// queue at their root.
__device__ __forceinline__ u32 find(u32* parent, u32 node) {
  while (true) {
    u32 at = node;
#pragma unroll
    for (int hop = 0; hop < HOPS_PER_SHORTCUT; hop++) {
      if (at == 0) return at;
      u32 up = racy_load(&parent[at]);
      if (up == at) return at;
      at = up;
    }
    racy_store(&parent[node], at);
    node = at;
  }
}

// What `find` gives may have stopped being a root. The swap then fails, and shows the way on.
__device__ __forceinline__ void unite(u32* parent, u32 a, u32 b) {
  while (true) {
    a = find(parent, a), b = find(parent, b);
    if (a == b) return;
    u32 larger = max(a, b), smaller = min(a, b);
    a = atomicCAS(&parent[larger], larger, smaller), b = smaller;
    if (a == larger) return;
  }
}
