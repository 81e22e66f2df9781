// Finds races between blocks on global memory, under any schedule.
//
// Nothing orders the blocks of a launch. So two may share a byte only if both just read it, or if
// both use just atomics on it. `racy_load` and `racy_store` count as atomics.

#include <cstdlib>
#include <vector>

#include "internal.h"

namespace emulator {
namespace {

constexpr unsigned kSeveralBlocks = (1u << 29) - 1;

// Who has touched one byte in this launch.
struct Touches {
    unsigned kinds : 3;  // a bit for each kind of access
    unsigned block : 29;
};

std::vector<Touches*> touches;  // by array, then by byte

}  // namespace

void watch_array(Word bytes) {
    // Only the pages that are touched take time or memory.
    touches.push_back(static_cast<Touches*>(std::calloc(bytes, sizeof(Touches))));
}

void forget_arrays() {
    for (Touches* array : touches) std::free(array);
    touches.clear();
}

void check_global_access(Access access, Word array, Word offset, Word size,
                         const void* instruction) {
    if (array >= touches.size()) return;
    unsigned block = current_block(), own_kind = 1u << access;
    unsigned clashing = access == kWrite ? ~0u : ~own_kind;
    for (Word byte = offset; byte < offset + size; byte++) {
        Touches& earlier = touches[array][byte];
        bool is_shared = earlier.kinds != 0 && earlier.block != block;
        if (is_shared && (earlier.kinds & clashing)) {
            fail(instruction, "race between blocks: this %s meets another block's %s",
                 name_of(access), name_of(Access(__builtin_ctz(earlier.kinds & clashing))));
        }
        earlier = {earlier.kinds | own_kind, is_shared ? kSeveralBlocks : block};
    }
}

}  // namespace emulator
