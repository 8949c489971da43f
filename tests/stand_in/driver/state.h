// What the parts of the stand-in share. One lock guards it all, so one kernel runs at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#define STAND_IN_DRIVER
#include "prelude.h"

// The values of CUresult.
enum Status {
    Success = 0,
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    NoBinaryForGpu = 209,
    InvalidHandle = 400,
    NotFound = 500,
    LaunchFailed = 719,
    CaptureUnsupported = 900,
    CaptureInvalidated = 901,
};

constexpr int DEVICES = 2;
constexpr int PINNED = -1;
constexpr unsigned MOST_THREADS = 1024;
constexpr unsigned USUAL_SHARED_BYTES = 48 << 10;
constexpr unsigned MOST_SHARED_BYTES = 99 << 10;
// NaN as a float of any width, and -1 as an integer.
constexpr int POISON = 0xff;

struct Region {
    uintptr_t start = 0;
    size_t bytes = 0;

    bool holds(uintptr_t address, size_t length) const {
        return address - start < bytes && length <= bytes - (address - start);
    }
};

struct Context;
using Work = std::function<void()>;

// Work runs as late as it may: when something waits for its stream.
struct Stream {
    Context *context;
    std::deque<Work> pending = {};
    std::vector<Work> *capture = nullptr;
    bool is_capture_spoilt = false;
};

// A device's primary context.
struct Context {
    int device;
    int multiprocessors;
    int architecture;
    Stream default_stream{this};
};

// A module, which holds one function.
struct Kernel {
    Context *context;
    std::string entry, source_path;
    const StandInKernel *code;
    Region image;
    size_t static_shared_bytes, anchor_offset;
    size_t most_dynamic_shared_bytes;
};

struct Launch {
    const Kernel *kernel;
    uint3 grid, block;
    unsigned shared_bytes;
    std::vector<uint64_t> parameter;
};

inline std::recursive_mutex big_lock;
#define LOCKED std::lock_guard<std::recursive_mutex> guard(big_lock)
#define TRY(call) if (Status status = (call)) return status

// control.cc
std::string format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
// Notes a misuse, for the test to take and for cuGetErrorString to give.
Status fail(Status status, const std::string &why);
// Until a test takes it, a kernel's fault fails every wait and launch, as it would poison a context.
inline bool has_faulted;
inline bool is_reversed;
inline std::map<std::string, long long> counts;

// contexts.cc
Status current_context(Context *&context);
Status find_stream(Stream *handle, Stream *&stream);
Status enqueue(Stream *stream, Work work);
Status wait_for(Stream *stream);
// Refuses a call that is unsafe during any capture, unless the thread's mode is relaxed.
Status forbid_in_capture(const char *call);

// memory.cc
// The allocation that holds these bytes, if `device` may use it. Else its size is 0.
Region allocation_of(uintptr_t address, size_t bytes, int device);
std::string describe_address(uintptr_t address, int device);

// threads.cc
void run(const Launch &launch);
// Ends the running kernel. `line` is 0 if it is unknown.
[[noreturn]] void fault(const std::string &why, int line);

// checks.cc
void allow_memory(const Launch &launch, Region static_shared);
inline Region own_stack;
inline unsigned long long accesses_since_switch;
