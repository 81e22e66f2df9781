// Decides what an address is: a local, a constant, shared memory, an argument's array, or a bug.

#include <link.h>

#include <vector>

#include "internal.h"

// From the ELF ABI: the address of an offset in a library's thread-local segment.
struct TlsIndex {
    unsigned long module, offset;
};
extern "C" void* __tls_get_addr(TlsIndex*);

// From the linker: the start of this library in memory.
extern "C" const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

namespace emulator {
namespace {

struct Range {
    Word start, size;

    bool holds(Word address, Word bytes) const {
        return bytes <= size && address - start <= size - bytes;
    }
};

std::vector<Range> arrays;
Range constants, shared;
TlsIndex shared_segment;

Word library_start() { return Word(&__ehdr_start); }

int read_own_segments(dl_phdr_info* library, std::size_t, void*) {
    if (library->dlpi_addr != library_start()) return 0;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const auto& segment = library->dlpi_phdr[i];
        if (segment.p_type == PT_TLS) shared.size = segment.p_memsz;
        if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W)) {
            constants = {library_start(), segment.p_vaddr + segment.p_memsz};
        }
    }
    shared_segment = {library->dlpi_tls_modid, 0};
    return 1;
}

}  // namespace

Word offset_in_library(const void* instruction) { return Word(instruction) - library_start(); }

void map_memory(const Launch& launch) {
    if (constants.size == 0) {
        dl_iterate_phdr(read_own_segments, nullptr);
        size_shared_memory(shared.size);
    }
    // Each Python thread has its own copy of the segment.
    if (shared.size != 0) shared.start = Word(__tls_get_addr(&shared_segment));

    arrays.clear();
    forget_arrays();
    // Only writable arrays can race. They come first, so that they claim what others alias.
    for (bool writable : {true, false}) {
        for (int i = 0; i < launch.kernel->parameter_count; i++) {
            const Argument& argument = launch.arguments[i];
            if (argument.bytes == 0 || launch.kernel->parameters[i].is_writable != writable) continue;
            arrays.push_back({argument.value, argument.bytes});
            if (writable && launch.blocks > 1) watch_array(argument.bytes);
        }
    }
}

void check_access(Access access, const void* pointer, Word size, const void* instruction) {
    Word address = Word(pointer);
    if (is_on_own_stack(pointer) || (access == kRead && constants.holds(address, size))) return;
    maybe_preempt();
    if (shared.holds(address, size)) {
        return check_shared_access(access, address - shared.start, size, instruction);
    }
    for (Word i = 0; i < arrays.size(); i++) {
        if (!arrays[i].holds(address, size)) continue;
        return check_global_access(access, i, address - arrays[i].start, size, instruction);
    }
    fail(instruction, "out-of-bounds %s of %llu bytes", name_of(access), size);
}

void before_atomic(const void* address, Word size, const void* instruction) {
    if (Word(address) % size != 0) fail(instruction, "misaligned access");
    check_access(kAtomic, address, size, instruction);
}

}  // namespace emulator
