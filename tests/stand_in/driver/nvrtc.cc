// Stands in for NVRTC, with the host's C++ compiler. A cubin is one line that names a shared library.
// Those are kept under a hash of all that goes into them, so a second run compiles nothing.

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "state.h"

namespace {

// The values of nvrtcResult.
enum CompilerStatus { Compiled = 0, InvalidOption = 5, CompilationError = 6 };

const int ARCHITECTURES[] = {80, 86, 90};
const char *const FLAGS[] = {
    "-std=c++17", "-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-exceptions", "-fno-rtti",
    "-fno-asynchronous-unwind-tables", "-fno-threadsafe-statics", "-fno-stack-protector", "-fvisibility=hidden",
    "-fsanitize=kernel-address,alignment,bounds,integer-divide-by-zero", "-nostdinc", "-nostdlib",
    "-Werror=return-type", "-shared", "-fPIC", "-pipe",
};

// The runtime names a program after its entry.
struct Program {
    std::string source, entry, log = "", cubin = "";
};

std::string read_file(const std::string &path) {
    std::string text;
    if (FILE *file = fopen(path.c_str(), "re")) {
        char block[4096];
        while (size_t count = fread(block, 1, sizeof block, file)) text.append(block, count);
        fclose(file);
    }
    return text;
}

void write_file(const std::string &path, const std::string &text) {
    FILE *file = fopen(path.c_str(), "we");
    if (!file || fwrite(text.data(), 1, text.size(), file) != text.size() || fclose(file)) abort();
}

std::string parent_of(const std::string &path) { return path.substr(0, path.rfind('/')); }

std::string own_path() {
    Dl_info info;
    dladdr(FLAGS, &info);
    return info.dli_fname;
}

// Turns each `extern __shared__ T name[];` into a pointer to the driver's memory.
std::string with_dynamic_shared(std::string source) {
    const std::string keywords = "extern __shared__";
    for (size_t at = 0; (at = source.find(keywords, at)) != std::string::npos; at++) {
        size_t end = source.find("[]", at);
        if (end == std::string::npos || end > source.find('\n', at)) continue;
        size_t start = source.rfind(' ', end) + 1;
        std::string name = source.substr(start, end - start);
        source.replace(start, end + 2 - start, format("*const %s = (decltype(%s))stand_in_dynamic_shared", name.c_str(), name.c_str()));
        source.erase(at, keywords.size());
    }
    return source;
}

// What stands in the entry's `__launch_bounds__(...)`.
std::string launch_bounds(const Program &program) {
    const std::string &source = program.source, opening = "__launch_bounds__(";
    size_t name = source.find(program.entry + "(", source.rfind("__global__"));
    size_t start = source.rfind(opening, name), last_item = source.find_last_of(";}", name);
    if (start == std::string::npos || (last_item != std::string::npos && start < last_item)) return "1024";
    size_t end = start += opening.size();
    for (int depth = 1; end < source.size(); end++) {
        depth += (source[end] == '(') - (source[end] == ')');
        if (depth == 0) break;
    }
    return source.substr(start, end - start);
}

bool run_compiler(const std::vector<std::string> &paths, const std::string &log) {
    std::vector<const char *> words{getenv("CXX") ? getenv("CXX") : "c++"};
    words.insert(words.end(), std::begin(FLAGS), std::end(FLAGS));
    for (const std::string &word : paths) words.push_back(word.c_str());
    words.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
    pid_t child;
    int status = posix_spawnp(&child, words[0], &actions, nullptr, const_cast<char **>(words.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (status) return false;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) return false;
    }
    return status == 0;
}

// Gives the library's path without its suffix, or nothing.
std::string build(Program &program) {
    std::string folder = parent_of(own_path()), prelude = folder + "/prelude.h";
    std::string text = with_dynamic_shared(program.source) +
                       format("\nSTAND_IN_EXPORT(%s, %s)\n", program.entry.c_str(), launch_bounds(program).c_str());
    std::string key = text + read_file(prelude);
    for (const char *flag : FLAGS) key += flag;
    std::string stem = format("%s/kernels/%016zx", parent_of(folder).c_str(), std::hash<std::string>()(key));
    if (access((stem + ".so").c_str(), R_OK) == 0) return stem;

    // Other threads and processes may be at the same work.
    std::string own = format("%s.%d", stem.c_str(), gettid());
    write_file(own, text);
    rename(own.c_str(), (stem + ".cu").c_str());
    bool is_built = run_compiler({"-include", prelude, "-x", "c++", stem + ".cu", "-x", "none", own_path(), "-o", own}, own + ".log");
    program.log = read_file(own + ".log");
    unlink((own + ".log").c_str());
    return is_built && rename(own.c_str(), (stem + ".so").c_str()) == 0 ? stem : "";
}

}

extern "C" {

CompilerStatus nvrtcVersion(int *major, int *minor) {
    *major = 12;
    *minor = 8;
    return Compiled;
}

CompilerStatus nvrtcGetNumSupportedArchs(int *count) {
    *count = std::size(ARCHITECTURES);
    return Compiled;
}

CompilerStatus nvrtcGetSupportedArchs(int *architectures) {
    memcpy(architectures, ARCHITECTURES, sizeof ARCHITECTURES);
    return Compiled;
}

CompilerStatus nvrtcCreateProgram(Program **program, const char *source, const char *name, int, const char **, const char **) {
    *program = new Program{source, std::string(name, strcspn(name, "."))};
    return Compiled;
}

CompilerStatus nvrtcDestroyProgram(Program **program) {
    delete *program;
    *program = nullptr;
    return Compiled;
}

CompilerStatus nvrtcCompileProgram(Program *program, int count, const char **options) {
    int architecture = 0;
    bool may_fuse = true;
    for (int k = 0; k < count; k++) {
        sscanf(options[k], "--gpu-architecture=sm_%d", &architecture);
        may_fuse &= strcmp(options[k], "--fmad=false") != 0;
    }
    if (!architecture || may_fuse) {
        program->log = "the stand-in needs --gpu-architecture=sm_NN and --fmad=false";
        return InvalidOption;
    }
    std::string stem = build(*program);
    if (stem.empty()) return CompilationError;
    program->cubin = format("stand-in sm_%d %s %s\n", architecture, program->entry.c_str(), stem.c_str());
    LOCKED;
    counts["compiles"]++;
    return Compiled;
}

CompilerStatus nvrtcGetProgramLogSize(const Program *program, size_t *bytes) {
    *bytes = program->log.size() + 1;
    return Compiled;
}

CompilerStatus nvrtcGetProgramLog(const Program *program, char *log) {
    strcpy(log, program->log.c_str());
    return Compiled;
}

CompilerStatus nvrtcGetCUBINSize(const Program *program, size_t *bytes) {
    *bytes = program->cubin.size() + 1;
    return Compiled;
}

CompilerStatus nvrtcGetCUBIN(const Program *program, char *cubin) {
    strcpy(cubin, program->cubin.c_str());
    return Compiled;
}

}
