// Barriers and warp operations: a thread waits until all that the operation names have arrived.
//
// Stricter than a GPU, where a lane that has returned counts as arrived: only whole warps may.

#include "internal.h"

namespace emulator {
namespace {

struct Waiter {
    Request request;
    const void* instruction;
    Word result;
};

Waiter waiters[kMaxThreads];
int block_size, warp_count;

// One bit a lane.
unsigned in_warp_operation[kMaxThreads / kWarpSize];
unsigned at_barrier[kMaxThreads / kWarpSize];

// The last warp of a block may be short.
unsigned lanes_of(int warp) {
    int count = block_size - warp * kWarpSize;
    return count >= kWarpSize ? ~0u : (1u << count) - 1;
}

template <class Visit>
void for_each_thread(int warp, unsigned lanes, Visit visit) {
    for (; lanes != 0; lanes &= lanes - 1) visit(warp * kWarpSize + __builtin_ctz(lanes));
}

[[noreturn]] void blame(int thread, const char* message) {
    fail_in(thread, waiters[thread].instruction, message);
}

bool have_all_arrived(int warp, unsigned lanes, const Request& request) {
    if ((in_warp_operation[warp] & lanes) != lanes) return false;
    bool same = true;
    for_each_thread(warp, lanes, [&](int thread) {
        const Request& other = waiters[thread].request;
        same &= other.operation == request.operation && other.line == request.line &&
                other.mask == request.mask;
    });
    return same;
}

void finish_warp_operation(int warp, unsigned lanes, Collective operation) {
    Word total = 0;
    for_each_thread(warp, lanes, [&](int thread) {
        Word value = waiters[thread].request.value;
        total += operation == Collective::kBallot ? value << thread % kWarpSize : value;
    });
    for_each_thread(warp, lanes, [&](int thread) {
        Waiter& waiter = waiters[thread];
        waiter.result = total;
        if (operation == Collective::kShuffle) {
            int source = waiter.request.source_lane;
            if (!(lanes >> source & 1)) blame(thread, "shuffle from a lane that takes no part");
            waiter.result = waiters[warp * kWarpSize + source].request.value;
        }
        wake(thread);
    });
    in_warp_operation[warp] &= ~lanes;
    // Votes and shuffles do not order memory.
    if (operation == Collective::kSyncWarp) note_warp_barrier(warp);
}

}  // namespace

void reset_collectives(int threads) {
    block_size = threads;
    warp_count = (threads + kWarpSize - 1) / kWarpSize;
    for (int warp = 0; warp < warp_count; warp++) in_warp_operation[warp] = at_barrier[warp] = 0;
}

Word join(const Request& request) {
    int thread = current_thread(), warp = thread / kWarpSize;
    unsigned own_lane = 1u << thread % kWarpSize;
    waiters[thread] = {request, __builtin_return_address(0)};
    if (request.operation == Collective::kBarrier) {
        at_barrier[warp] |= own_lane;
    } else {
        if (!(request.mask & own_lane)) blame(thread, "the mask leaves out the calling lane");
        in_warp_operation[warp] |= own_lane;
        unsigned lanes = request.mask & lanes_of(warp);
        if (have_all_arrived(warp, lanes, request)) {
            finish_warp_operation(warp, lanes, request.operation);
        }
    }
    suspend();
    return waiters[thread].result;
}

bool release_barrier() {
    const Request* first = nullptr;
    Word any = 0;
    for (int warp = 0; warp < warp_count; warp++) {
        for_each_thread(warp, in_warp_operation[warp], [](int thread) {
            blame(thread, "divergent warp operation: a lane of its mask never arrives");
        });
        for_each_thread(warp, at_barrier[warp], [&](int thread) {
            const Request& request = waiters[thread].request;
            if (first == nullptr) first = &request;
            if (at_barrier[warp] != lanes_of(warp) || request.line != first->line) {
                blame(thread, "divergent barrier: a thread of the block never arrives");
            }
            any |= request.value;
        });
    }
    for (int warp = 0; warp < warp_count; warp++) {
        for_each_thread(warp, at_barrier[warp], [&](int thread) {
            waiters[thread].result = any;
            wake(thread);
        });
        at_barrier[warp] = 0;
    }
    note_barrier();
    return first != nullptr;
}

}  // namespace emulator
