// Runs a launch, with one fibre for each CUDA thread.
//
// Blocks run one after another. Within one, the first warp runs until it can go no further, and so
// does the first lane within a warp. A read that a barrier should hold back thus comes too early,
// in this order or in the reverse.

#include <sys/mman.h>

#include <cstring>

#include "state.h"

#ifndef __x86_64__
#error "the stand-in switches fibres only on x86-64"
#endif

// Saves the registers that a callee must keep, and swaps stacks.
extern "C" __attribute__((visibility("hidden"))) void switch_fibre(void **from, void *to);
asm(R"(
    .pushsection .text
    switch_fibre:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    pop %rcx
    jmp *%rcx
    .popsection
)");

uint3 threadIdx, blockIdx, blockDim, gridDim;
alignas(16) unsigned char stand_in_dynamic_shared[MOST_SHARED_BYTES];

namespace {

constexpr size_t STACK_BYTES = 1 << 20, PAGE_BYTES = 4096;

struct Thread {
    uint3 index;
    // Null before it starts.
    char *stack;
    void *saved;
    // What it waits for.
    Collective kind;
    unsigned mask;
    int source, line;
    uint64_t value, result;
};

// Each has a bit for each lane. A live lane that is in no other set waits for its warp.
struct Warp {
    unsigned live, ready, at_barrier;
};

const Launch *running;
Thread threads[MOST_THREADS];
Warp warps[MOST_THREADS / 32];
unsigned current;
void *scheduler;
// The last to be freed is used first, so a kernel that never waits stays on one warm stack.
std::vector<char *> free_stacks;
unsigned arrivals, votes, last_votes;
int barrier_line;

template <class Visit> void for_each_lane(unsigned lanes, Visit visit) {
    for (; lanes; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

void note_fault(const std::string &why, int line) {
    const Kernel &kernel = *running->kernel;
    uint3 index = threads[current].index;
    std::string place = kernel.source_path + (line ? format(":%d", line) : "");
    fail(LaunchFailed, format("%s, in thread (%u, %u) of (%u, %u) and block %u of %u, in %s at %s", why.c_str(),
                              index.x, index.y, blockDim.x, blockDim.y, blockIdx.x, gridDim.x,
                              kernel.entry.c_str(), place.c_str()));
    has_faulted = true;
}

void yield() { switch_fibre(&threads[current].saved, scheduler); }

void thread_main() {
    running->kernel->code->run(running->parameter.data());
    warps[current / 32].live &= ~(1u << current % 32);
    yield();
}

char *take_stack() {
    if (!free_stacks.empty()) {
        char *stack = free_stacks.back();
        free_stacks.pop_back();
        return stack;
    }
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    void *stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, PAGE_BYTES, PROT_NONE)) abort();
    return static_cast<char *>(stack);
}

void release_stack(Thread &thread) {
    if (thread.stack) free_stacks.push_back(thread.stack);
    thread.stack = nullptr;
}

void resume(unsigned position) {
    Thread &thread = threads[current = position];
    if (!thread.stack) {
        thread.stack = take_stack();
        // Staggered tops keep the stacks from sharing cache sets.
        size_t stagger = reinterpret_cast<uintptr_t>(thread.stack) / STACK_BYTES % 251 * 64;
        void **top = reinterpret_cast<void **>(thread.stack + STACK_BYTES - stagger);
        top[-1] = nullptr;
        top[-2] = reinterpret_cast<void *>(thread_main);
        thread.saved = top - 8;
    }
    threadIdx = thread.index;
    own_stack = {reinterpret_cast<uintptr_t>(thread.stack), STACK_BYTES};
    accesses_since_switch = 0;
    switch_fibre(&scheduler, thread.saved);
}

// Releases the lanes that wait with `lane`, if they have all come. One that has exited need not.
void try_to_complete(unsigned warp_position, int lane) {
    Warp &warp = warps[warp_position];
    Thread *lanes = threads + 32 * warp_position;
    const Thread &own = lanes[lane];
    unsigned members = own.mask & warp.live, ballot = 0;
    if (members & (warp.ready | warp.at_barrier)) return;
    bool is_same = true;
    for_each_lane(members, [&](int other) {
        const Thread &peer = lanes[other];
        is_same &= peer.mask == own.mask && peer.kind == own.kind &&
                   (peer.line == own.line || own.kind == Collective::SyncWarp);
        ballot |= unsigned(peer.value != 0) << other;
    });
    if (!is_same) return;
    for_each_lane(members, [&](int other) {
        Thread &peer = lanes[other];
        peer.result = own.kind == Collective::Shuffle ? lanes[peer.source].value : ballot;
        if (own.kind == Collective::Shuffle && !(members >> peer.source & 1) && !has_faulted) {
            current = 32 * warp_position + other;
            note_fault(format("a divergent shuffle reads lane %d, which takes no part in it (mask %08x)",
                              peer.source, own.mask), own.line);
        }
    });
    warp.ready |= members;
}

unsigned waiting_lanes(const Warp &warp) { return warp.live & ~(warp.ready | warp.at_barrier); }

void run_warp(unsigned position) {
    Warp &warp = warps[position];
    while (warp.ready && !has_faulted) {
        int lane = is_reversed ? 31 - __builtin_clz(warp.ready) : __builtin_ctz(warp.ready);
        warp.ready &= ~(1u << lane);
        resume(32 * position + lane);
        if (has_faulted) return;
        if (waiting_lanes(warp) >> lane & 1) {
            try_to_complete(position, lane);
        } else if (!(warp.live >> lane & 1)) {
            release_stack(threads[32 * position + lane]);
            for_each_lane(waiting_lanes(warp), [&](int other) { try_to_complete(position, other); });
        }
    }
    if (waiting_lanes(warp) && !has_faulted) {
        const Thread &stuck = threads[current = 32 * position + __builtin_ctz(waiting_lanes(warp))];
        note_fault(format("deadlock: the lanes of mask %08x do not all reach this point with that mask", stuck.mask),
                   stuck.line);
    }
}

void run_block(unsigned count) {
    unsigned warp_count = (count + 31) / 32;
    for (unsigned k = 0; k < warp_count; k++) {
        unsigned lanes = count - 32 * k >= 32 ? ~0u : (1u << count % 32) - 1;
        warps[k] = {lanes, lanes, 0};
    }
    while (true) {
        arrivals = votes = 0;
        for (unsigned k = 0; k < warp_count; k++) run_warp(is_reversed ? warp_count - 1 - k : k);
        if (has_faulted || arrivals == 0) return;
        if (arrivals < count) {
            return note_fault(format("a divergent barrier: only %u of %u threads reach it", arrivals, count), barrier_line);
        }
        last_votes = votes;
        for (unsigned k = 0; k < warp_count; k++) warps[k] = {warps[k].live, warps[k].live, 0};
    }
}

uint3 unravel(uint64_t position, uint3 sizes) {
    return {unsigned(position % sizes.x), unsigned(position / sizes.x % sizes.y), unsigned(position / sizes.x / sizes.y)};
}

}

void run(const Launch &launch) {
    running = &launch;
    gridDim = launch.grid;
    blockDim = launch.block;
    const Kernel &kernel = *launch.kernel;
    char *static_shared = kernel.code->anchor() - kernel.anchor_offset;
    allow_memory(launch, {reinterpret_cast<uintptr_t>(static_shared), kernel.static_shared_bytes});

    unsigned count = blockDim.x * blockDim.y * blockDim.z;
    for (unsigned k = 0; k < count; k++) threads[k].index = unravel(k, blockDim);
    uint64_t blocks = uint64_t(gridDim.x) * gridDim.y * gridDim.z;
    for (uint64_t k = 0; k < blocks && !has_faulted; k++) {
        blockIdx = unravel(is_reversed ? blocks - 1 - k : k, gridDim);
        memset(static_shared, POISON, kernel.static_shared_bytes);
        memset(stand_in_dynamic_shared, POISON, launch.shared_bytes);
        run_block(count);
    }
    for (unsigned k = 0; k < count; k++) release_stack(threads[k]);
}

void fault(const std::string &why, int line) {
    note_fault(why, line);
    yield();
    abort();
}

int stand_in_barrier(int vote, int line) {
    if (arrivals++ && line != barrier_line) {
        fault(format("a divergent barrier: other threads wait at line %d", barrier_line), line);
    }
    barrier_line = line;
    votes += vote != 0;
    warps[current / 32].at_barrier |= 1u << current % 32;
    yield();
    return last_votes;
}

unsigned long long stand_in_collective(Collective kind, unsigned mask, unsigned long long value, int source, int line) {
    if (!(mask >> current % 32 & 1)) fault(format("the mask %08x leaves out the lane that gives it", mask), line);
    Thread &own = threads[current];
    own.kind = kind;
    own.mask = mask;
    own.value = value;
    own.source = source;
    own.line = line;
    yield();
    return own.result;
}

void stand_in_trap(int line) { fault("the kernel trapped", line); }
