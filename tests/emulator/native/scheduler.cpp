// Runs a grid: one block at a time, and within it one thread at a time.

#include <cstdarg>
#include <cstdio>
#include <utility>
#include <vector>

#include "fiber.h"
#include "internal.h"

emulator::Index threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
namespace {

constexpr Word kReversed = 1;
constexpr unsigned kAccessesPerTurn = 3;  // on average, under a random schedule

Launch* launch;
Context host;
jmp_buf launch_failed;
Fiber fibers[kMaxThreads];
long long steps_left = 1000;  // loading the library runs a few steps, outside any launch
Word random_state;

// The threads that can run, as a ring.
int ready[kMaxThreads];
unsigned ready_first, ready_count;

int& ready_at(unsigned position) { return ready[(ready_first + position) % kMaxThreads]; }

bool is_random() { return launch->schedule > kReversed; }

// Knuth's 64-bit linear congruential generator, whose high bits are the good ones.
unsigned random_below(unsigned limit) {
    random_state = random_state * 6364136223846793005ull + 1442695040888963407ull;
    return (random_state >> 32) * limit >> 32;
}

unsigned nth_in_order(unsigned n, unsigned count) {
    return launch->schedule == kReversed ? count - 1 - n : n;
}

// Leaves `from` for a ready thread, or for the host if there is none.
void run_next(Context& from) {
    if (ready_count == 0) return from.switch_to(host);
    if (is_random()) std::swap(ready_at(0), ready_at(random_below(ready_count)));
    threadIdx.x = ready_at(0);
    ready_first++;
    ready_count--;
    from.switch_to(fibers[threadIdx.x]);
}

void run_thread() {
    launch->kernel->call(launch->arguments);
    suspend();  // for good: nothing wakes a thread that has returned
}

void run_block(unsigned block) {
    blockIdx.x = block;
    steps_left = launch->step_budget;
    ready_count = 0;
    reset_collectives(launch->threads);
    for (unsigned n = 0; n < launch->threads; n++) {
        fibers[n].restart(run_thread);
        wake(n);
    }
    do {
        for (unsigned n = 0; launch->schedule == kReversed && n < ready_count / 2; n++) {
            std::swap(ready_at(n), ready_at(ready_count - 1 - n));
        }
        run_next(host);
    } while (release_barrier());
}

void run_grid() {
    static std::vector<unsigned> order;  // static, as a fault jumps past destructors
    order.resize(launch->blocks);
    for (unsigned n = 0; n < launch->blocks; n++) {
        order[n] = nth_in_order(n, launch->blocks);
        if (is_random()) std::swap(order[n], order[random_below(n + 1)]);
    }
    for (unsigned block : order) {
        forget_shared_memory();
        run_block(block);
    }
}

}  // namespace

int current_thread() { return threadIdx.x; }

unsigned current_block() { return blockIdx.x; }

bool is_on_own_stack(const void* address) { return fibers[threadIdx.x].stack_holds(address); }

void wake(int thread) { ready_at(ready_count++) = thread; }

void suspend() { run_next(fibers[threadIdx.x]); }

void maybe_preempt() {
    if (is_random() && random_below(kAccessesPerTurn) == 0) {
        wake(current_thread());
        suspend();
    }
}

void count_step(const void* instruction) {
    if (--steps_left < 0) fail(instruction, "endless loop: the block has spent its step budget");
}

void fail_in(int thread, const void* instruction, const char* message) {
    std::snprintf(launch->fault, sizeof launch->fault, "%s, in block %u, thread %d", message,
                  blockIdx.x, thread);
    // A return address points just past its call.
    launch->fault_offset = offset_in_library(instruction) - 1;
    _longjmp(launch_failed, 1);
}

void fail(const void* instruction, const char* format, ...) {
    char message[200];
    va_list values;
    va_start(values, format);
    std::vsnprintf(message, sizeof message, format, values);
    va_end(values);
    fail_in(current_thread(), instruction, message);
}

EMULATOR_EXPORT void emulator_launch(Launch* request) {
    launch = request;
    gridDim = {launch->blocks, 1, 1};
    blockDim = {launch->threads, 1, 1};
    random_state = launch->schedule;
    map_memory(*launch);
    if (_setjmp(launch_failed) == 0) run_grid();
}

}  // namespace emulator
