// The driver's devices, contexts, streams and captures.

#include <cstdio>
#include <set>

#include "state.h"

namespace {

constexpr int RELAXED = 2;

Context contexts[DEVICES] = {{0, 2, 80}, {1, 5, 86}};
std::set<Stream *> streams;
bool is_initialised;
thread_local std::vector<Context *> context_stack;
thread_local int capture_mode;

Status check_device(int device) {
    if (!is_initialised) return fail(NotInitialized, "cuInit was not called");
    return device >= 0 && device < DEVICES ? Success : InvalidDevice;
}

bool spoil_captures() {
    bool any = false;
    for (Stream *stream : streams) {
        if (stream->capture) any = stream->is_capture_spoilt = true;
    }
    return any;
}

}

Status current_context(Context *&context) {
    if (context_stack.empty()) return fail(InvalidContext, "no context is current");
    context = context_stack.back();
    return Success;
}

Status find_stream(Stream *handle, Stream *&stream) {
    Context *context;
    TRY(current_context(context));
    // The null, legacy and per-thread streams.
    if (reinterpret_cast<uintptr_t>(handle) <= 2) {
        stream = &context->default_stream;
        return spoil_captures() ? fail(CaptureUnsupported, "the default stream is used during a capture") : Success;
    }
    if (!streams.count(handle)) return fail(InvalidHandle, "no such stream");
    stream = handle;
    if (stream->context == context) return Success;
    return fail(InvalidHandle, format("the stream is device %d's, but device %d is current", stream->context->device, context->device));
}

Status enqueue(Stream *stream, Work work) {
    if (stream->capture) {
        stream->capture->push_back(std::move(work));
    } else {
        stream->pending.push_back(std::move(work));
    }
    return Success;
}

Status wait_for(Stream *stream) {
    if (stream->capture) {
        stream->is_capture_spoilt = true;
        return fail(CaptureUnsupported, "a wait for a stream that is being captured");
    }
    counts["waits"]++;
    while (!stream->pending.empty()) {
        Work work = std::move(stream->pending.front());
        stream->pending.pop_front();
        work();
    }
    return has_faulted ? LaunchFailed : Success;
}

Status forbid_in_capture(const char *call) {
    if (capture_mode == RELAXED || !spoil_captures()) return Success;
    return fail(CaptureUnsupported, format("%s is called during a capture, in a mode that is not relaxed", call));
}

extern "C" {

Status cuInit(unsigned) {
    LOCKED;
    is_initialised = true;
    return Success;
}

Status cuDriverGetVersion(int *version) {
    *version = 12080;
    return Success;
}

Status cuDeviceGetCount(int *count) {
    LOCKED;
    *count = DEVICES;
    return check_device(0);
}

Status cuDeviceGet(int *device, int ordinal) {
    LOCKED;
    return check_device(*device = ordinal);
}

Status cuDeviceGetName(char *name, int length, int device) {
    LOCKED;
    snprintf(name, length, "stand-in %d (emulated on the host)", device);
    return check_device(device);
}

Status cuDeviceGetAttribute(int *value, int attribute, int device) {
    LOCKED;
    TRY(check_device(device));
    switch (attribute) {
        case 16: *value = contexts[device].multiprocessors; return Success;
        case 75: *value = contexts[device].architecture / 10; return Success;
        case 76: *value = contexts[device].architecture % 10; return Success;
        case 97: *value = MOST_SHARED_BYTES; return Success;
        default: return fail(InvalidValue, format("the stand-in has no device attribute %d", attribute));
    }
}

Status cuDevicePrimaryCtxRetain(Context **context, int device) {
    LOCKED;
    TRY(check_device(device));
    *context = &contexts[device];
    return Success;
}

Status cuCtxGetCurrent(Context **context) {
    *context = context_stack.empty() ? nullptr : context_stack.back();
    return Success;
}

Status cuCtxPushCurrent_v2(Context *context) {
    context_stack.push_back(context);
    return Success;
}

Status cuCtxPopCurrent_v2(Context **popped) {
    LOCKED;
    Context *context;
    TRY(current_context(context));
    if (popped) *popped = context;
    context_stack.pop_back();
    return Success;
}

Status cuCtxSynchronize() {
    LOCKED;
    Context *context;
    TRY(current_context(context));
    Status worst = wait_for(&context->default_stream);
    for (Stream *stream : streams) {
        Status status = stream->context == context ? wait_for(stream) : Success;
        worst = status ? status : worst;
    }
    return worst;
}

// No stream waits for the default one, whatever its flags.
Status cuStreamCreate(Stream **stream, unsigned) {
    LOCKED;
    Context *context;
    TRY(current_context(context));
    streams.insert(*stream = new Stream{context});
    return Success;
}

Status cuStreamSynchronize(Stream *stream) {
    LOCKED;
    TRY(find_stream(stream, stream));
    return wait_for(stream);
}

Status cuStreamBeginCapture_v2(Stream *stream, int) {
    LOCKED;
    if (!streams.count(stream) || stream->capture) return fail(CaptureUnsupported, "this stream cannot be captured");
    stream->capture = new std::vector<Work>;
    stream->is_capture_spoilt = false;
    return Success;
}

// The graph needs no instantiating.
Status cuStreamEndCapture(Stream *stream, std::vector<Work> **graph) {
    LOCKED;
    if (!streams.count(stream) || !stream->capture) return fail(InvalidValue, "this stream is not being captured");
    *graph = stream->capture;
    stream->capture = nullptr;
    return stream->is_capture_spoilt ? CaptureInvalidated : Success;
}

Status cuGraphLaunch(const std::vector<Work> *graph, Stream *stream) {
    LOCKED;
    TRY(find_stream(stream, stream));
    for (const Work &work : *graph) enqueue(stream, work);
    return Success;
}

Status cuStreamIsCapturing(Stream *stream, int *capture_status) {
    LOCKED;
    TRY(find_stream(stream, stream));
    *capture_status = stream->capture ? 1 + stream->is_capture_spoilt : 0;
    return Success;
}

Status cuThreadExchangeStreamCaptureMode(int *mode) {
    std::swap(*mode, capture_mode);
    return Success;
}

// The runtime asks once, so this must come before the device's first use.
void stand_in_set_multiprocessors(int device, int count) {
    LOCKED;
    contexts[device].multiprocessors = count;
}

}
