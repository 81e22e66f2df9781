// The functions that g++'s sanitizers make a kernel call, under the names that g++ expects.

#include "internal.h"

#define CALLER __builtin_return_address(0)

#define ACCESS_HOOKS(size)                                                \
    void __tsan_read##size(void* address) {                               \
        emulator::check_access(emulator::kRead, address, size, CALLER);   \
    }                                                                     \
    void __tsan_write##size(void* address) {                              \
        emulator::check_access(emulator::kWrite, address, size, CALLER);  \
    }

#define FAULT_HOOK(name, message) \
    void __ubsan_handle_##name() { emulator::fail(CALLER, message); }

extern "C" {

// Before every load and store.
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

void __tsan_read_range(void* address, unsigned long size) {
    emulator::check_access(emulator::kRead, address, size, CALLER);
}
void __tsan_write_range(void* address, unsigned long size) {
    emulator::check_access(emulator::kWrite, address, size, CALLER);
}
void __tsan_init() {}

// In every basic block, so that even a loop that touches no memory is counted.
void __sanitizer_cov_trace_pc() { emulator::count_step(CALLER); }

// On undefined behaviour.
FAULT_HOOK(type_mismatch_v1, "misaligned access")
FAULT_HOOK(out_of_bounds, "out-of-bounds array index")
FAULT_HOOK(shift_out_of_bounds, "shift by a negative count, or by the width or more")
FAULT_HOOK(divrem_overflow, "division by zero, or one that overflows")
FAULT_HOOK(add_overflow, "signed overflow")
FAULT_HOOK(sub_overflow, "signed overflow")
FAULT_HOOK(mul_overflow, "signed overflow")
FAULT_HOOK(negate_overflow, "signed overflow")

}  // extern "C"
