// What the parts of the runtime ask of each other.
#pragma once

#include "runtime.h"

namespace emulator {

// scheduler.cpp

int current_thread();
unsigned current_block();
bool is_on_own_stack(const void* address);
void count_step(const void* instruction);
void maybe_preempt();
void suspend();  // until another thread wakes this one
void wake(int thread);

// Ends the launch with a printf-style message, blaming the running thread or the one named.
[[noreturn]] void fail(const void* instruction, const char* format, ...);
[[noreturn]] void fail_in(int thread, const void* instruction, const char* message);

// collectives.cpp

void reset_collectives(int threads);
// Call when no thread can run. Wakes those at a barrier, or returns false if all have returned.
bool release_barrier();

// memory.cpp

enum Access { kRead, kWrite, kAtomic };

void map_memory(const Launch& launch);
Word offset_in_library(const void* instruction);
void check_access(Access access, const void* address, Word size, const void* instruction);

// block_races.cpp

void watch_array(Word bytes);  // numbers the arrays from 0; accesses to any further one pass
void forget_arrays();
void check_global_access(Access access, Word array, Word offset, Word size,
                         const void* instruction);

// shared_races.cpp

void size_shared_memory(Word size);
void forget_shared_memory();  // a new block starts
void note_barrier();
void note_warp_barrier(int warp);
void check_shared_access(Access access, Word offset, Word size, const void* instruction);

inline const char* name_of(Access access) {
    return access == kRead ? "read" : access == kWrite ? "write" : "atomic";
}

}  // namespace emulator
