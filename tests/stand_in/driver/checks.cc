// Checks each access of a kernel. The compiler's sanitizers call these functions, which stand in for
// their runtimes. So an overrun of one byte shows, as does the memory of the host or of another device.

#include <cstring>

#include "state.h"

namespace {

// A thread that makes this many without waiting is taken to spin on one that cannot run.
constexpr unsigned long long MOST_ACCESSES = 1ull << 30;
constexpr size_t RECENT = 256;

int running_device;
Region own_regions[3];
// By page, the region that was last used there.
Region recent[RECENT];

__attribute__((noinline)) Region find_region(uintptr_t address, size_t bytes, const char *verb) {
    for (const Region &region : own_regions) {
        if (region.holds(address, bytes)) return region;
    }
    Region region = allocation_of(address, bytes, running_device);
    if (region.bytes) return region;
    intptr_t offset = address - own_regions[0].start;
    bool is_shared = offset >= -256 && offset < intptr_t(MOST_SHARED_BYTES);
    std::string place = is_shared ? format("offset %td of %zu bytes of shared memory", offset, own_regions[0].bytes)
                                  : describe_address(address, running_device);
    fault(format("an illegal access: it %s %zu bytes at %s", verb, bytes, place.c_str()), 0);
}

inline void check(uintptr_t address, size_t bytes, const char *verb) {
    if (address - own_stack.start < own_stack.bytes) return;
    Region &last = recent[address >> 12 & (RECENT - 1)];
    if (!last.holds(address, bytes)) last = find_region(address, bytes, verb);
    if (++accesses_since_switch == MOST_ACCESSES) fault("deadlock: a loop does not end", 0);
}

struct SourceLocation {
    const char *file;
    uint32_t line, column;
};

}

void allow_memory(const Launch &launch, Region static_shared) {
    running_device = launch.kernel->context->device;
    own_regions[0] = {reinterpret_cast<uintptr_t>(stand_in_dynamic_shared), launch.shared_bytes};
    own_regions[1] = static_shared;
    own_regions[2] = launch.kernel->image;
    for (Region &region : recent) region = {};
}

extern "C" {

#define ACCESSES(bytes) \
    void __asan_load##bytes##_noabort(uintptr_t address) { check(address, bytes, "reads"); } \
    void __asan_store##bytes##_noabort(uintptr_t address) { check(address, bytes, "writes"); }
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)

void __asan_loadN_noabort(uintptr_t address, size_t bytes) { check(address, bytes, "reads"); }
void __asan_storeN_noabort(uintptr_t address, size_t bytes) { check(address, bytes, "writes"); }
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char *) {}
void __asan_after_dynamic_init() {}

void __ubsan_handle_type_mismatch_v1(const SourceLocation *place, uintptr_t address) {
    fault("a misaligned access at " + describe_address(address, running_device), place->line);
}

void __ubsan_handle_out_of_bounds(const SourceLocation *place, uintptr_t index) {
    fault(format("an illegal access: index %d is outside its array", int(index)), place->line);
}

void __ubsan_handle_divrem_overflow(const SourceLocation *place) {
    fault("an integer division by zero, whose result is undefined", place->line);
}

}
