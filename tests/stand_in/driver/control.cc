// What tests set and ask, and the account of what went wrong.

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "state.h"

namespace {

std::string first_failure;
// It keeps the text that was last handed out.
thread_local std::string answer;

}

std::string format(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    char *text;
    if (vasprintf(&text, pattern, values) < 0) abort();
    va_end(values);
    std::string result = text;
    free(text);
    return result;
}

Status fail(Status status, const std::string &why) {
    if (first_failure.empty()) first_failure = why;
    return status;
}

extern "C" {

Status cuGetErrorString(Status status, const char **text) {
    LOCKED;
    answer = "stand-in: " + (first_failure.empty() ? format("status %d", status) : first_failure);
    *text = answer.c_str();
    return Success;
}

// The first misuse or fault since the last call, or null. The devices are then as good as new.
const char *stand_in_take_failure() {
    LOCKED;
    answer = first_failure;
    first_failure.clear();
    has_faulted = false;
    return answer.empty() ? nullptr : answer.c_str();
}

// It applies to work when that runs, and not when it is queued.
void stand_in_set_reversed(bool reversed) {
    LOCKED;
    is_reversed = reversed;
}

// Of "compiles", "loads", "launches" or "waits", so far.
long long stand_in_count(const char *name) {
    LOCKED;
    return counts[name];
}

}
