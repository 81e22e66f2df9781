// Finds races on shared memory, under any schedule, by remembering who touched each byte and when.
//
// Time moves on at each barrier. Two accesses are ordered if one thread made both, if
// __syncthreads came between them, or if they share a warp and __syncwarp came between them.

#include <array>
#include <vector>

#include "internal.h"

namespace emulator {
namespace {

// The latest access of one kind to one byte, with a summary of those that it replaced.
struct Visit {
    Word time;
    int thread;
    bool other_lanes;  // of the same warp, since its last barrier of either kind
    bool other_warps;  // since the last __syncthreads
};

std::vector<std::array<Visit, 3>> history;  // by byte, then by kind of access
Word now, block_started, last_barrier, last_warp_barrier[kMaxThreads / kWarpSize];

bool races_across_warps(const Visit& visit, int thread) {
    return visit.time >= last_barrier &&
           (visit.other_warps || visit.thread / kWarpSize != thread / kWarpSize);
}

bool races_within_warp(const Visit& visit, int thread) {
    return visit.time >= last_barrier && visit.time >= last_warp_barrier[thread / kWarpSize] &&
           (visit.other_lanes || visit.thread != thread);
}

}  // namespace

void size_shared_memory(Word size) { history.resize(size); }
void forget_shared_memory() { block_started = last_barrier = ++now; }
void note_barrier() { last_barrier = ++now; }
void note_warp_barrier(int warp) { last_warp_barrier[warp] = ++now; }

void check_shared_access(Access access, Word offset, Word size, const void* instruction) {
    int thread = current_thread();
    for (Word byte = offset; byte < offset + size; byte++) {
        auto& visits = history[byte];
        for (Access earlier : {kRead, kWrite, kAtomic}) {
            if (earlier == access && access != kWrite) continue;  // these commute
            const Visit& visit = visits[earlier];
            if (races_across_warps(visit, thread) || races_within_warp(visit, thread)) {
                fail(instruction, "shared-memory race: no barrier since another thread's %s",
                     name_of(earlier));
            }
        }
        if (access != kWrite && visits[kWrite].time < block_started) {
            fail(instruction, "%s of unwritten shared memory", name_of(access));
        }
        Visit& latest = visits[access];
        latest = {now, thread, races_within_warp(latest, thread),
                  races_across_warps(latest, thread)};
    }
}

}  // namespace emulator
