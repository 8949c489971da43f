// The driver's memory. A device's address is a host's address that is listed here.

#include <cstdlib>
#include <cstring>

#include "state.h"

namespace {

// It keeps a short overrun from landing in the next allocation.
constexpr size_t MARGIN = 256;
constexpr size_t MOST_BYTES = size_t(16) << 30;

struct Allocation {
    size_t bytes;
    int device;
};

std::map<uintptr_t, Allocation> allocations;

void *pointer(uintptr_t address) { return reinterpret_cast<void *>(address); }

Status allocate(uintptr_t *address, size_t bytes, int device) {
    if (bytes == 0) return fail(InvalidValue, "an allocation of 0 bytes");
    void *memory;
    if (bytes > MOST_BYTES || posix_memalign(&memory, MARGIN, bytes + MARGIN)) return OutOfMemory;
    *address = reinterpret_cast<uintptr_t>(memset(memory, POISON, bytes));
    allocations[*address] = {bytes, device};
    return Success;
}

Status check_range(uintptr_t address, size_t bytes, const Stream *stream) {
    int device = stream->context->device;
    if (allocation_of(address, bytes, device).bytes) return Success;
    return fail(InvalidValue, format("a copy or fill of %zu bytes at %s", bytes, describe_address(address, device).c_str()));
}

}

Region allocation_of(uintptr_t address, size_t bytes, int device) {
    auto next = allocations.upper_bound(address);
    if (next == allocations.begin()) return {};
    auto [start, allocation] = *--next;
    Region region{start, allocation.bytes};
    bool is_visible = allocation.device == device || allocation.device == PINNED;
    return is_visible && region.holds(address, bytes) ? region : Region{};
}

std::string describe_address(uintptr_t address, int device) {
    auto next = allocations.upper_bound(address + MARGIN / 2);
    if (next != allocations.begin()) {
        auto [start, allocation] = *--next;
        if (address < start + allocation.bytes + MARGIN) {
            bool is_foreign = allocation.device != device && allocation.device != PINNED;
            return format("offset %td of an allocation of %zu bytes%s", intptr_t(address - start), allocation.bytes,
                          is_foreign ? " on another device" : "");
        }
    }
    return format("%#zx, which is not the device's memory", address);
}

extern "C" {

Status cuMemHostAlloc(uintptr_t *address, size_t bytes, unsigned) {
    LOCKED;
    Context *context;
    TRY(current_context(context));
    TRY(forbid_in_capture("cuMemHostAlloc"));
    return allocate(address, bytes, PINNED);
}

Status cuMemHostGetDevicePointer_v2(uintptr_t *address, uintptr_t host, unsigned) {
    LOCKED;
    *address = host;
    return allocation_of(host, 1, PINNED).bytes ? Success : fail(InvalidValue, "the memory is not pinned");
}

Status cuMemAllocAsync(uintptr_t *address, size_t bytes, Stream *stream) {
    LOCKED;
    TRY(find_stream(stream, stream));
    return allocate(address, bytes, stream->context->device);
}

Status cuMemFreeAsync(uintptr_t address, Stream *stream) {
    LOCKED;
    TRY(find_stream(stream, stream));
    auto found = allocations.find(address);
    if (found == allocations.end()) return fail(InvalidValue, "a free of what was not allocated");
    // A graph keeps its memory for the next replay.
    if (stream->capture) return enqueue(stream, [=, bytes = found->second.bytes] { memset(pointer(address), POISON, bytes); });
    return enqueue(stream, [=] {
        if (allocations.erase(address)) free(pointer(address));
    });
}

Status cuMemsetD8Async(uintptr_t address, unsigned char value, size_t bytes, Stream *stream) {
    LOCKED;
    TRY(find_stream(stream, stream));
    TRY(check_range(address, bytes, stream));
    return enqueue(stream, [=] {
        if (check_range(address, bytes, stream) == Success) memset(pointer(address), value, bytes);
    });
}

// The host's memory is taken to be pageable, so it is read at once.
Status cuMemcpyHtoDAsync_v2(uintptr_t to, const char *from, size_t bytes, Stream *stream) {
    LOCKED;
    TRY(find_stream(stream, stream));
    TRY(check_range(to, bytes, stream));
    if (stream->capture) return fail(CaptureUnsupported, "a capture would keep a pointer to pageable memory");
    return enqueue(stream, [=, staged = std::string(from, bytes)] {
        if (check_range(to, bytes, stream) == Success) staged.copy(static_cast<char *>(pointer(to)), bytes);
    });
}

// A copy to pageable memory waits.
Status cuMemcpyDtoHAsync_v2(void *to, uintptr_t from, size_t bytes, Stream *stream) {
    LOCKED;
    TRY(find_stream(stream, stream));
    TRY(wait_for(stream));
    TRY(check_range(from, bytes, stream));
    memcpy(to, pointer(from), bytes);
    return Success;
}

// Makes a test's own bytes count as a device's, until they are withdrawn.
void stand_in_lend(uintptr_t address, size_t bytes, int device) {
    LOCKED;
    allocations[address] = {bytes, device};
}

void stand_in_withdraw(uintptr_t address) {
    LOCKED;
    allocations.erase(address);
}

}
