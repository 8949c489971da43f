// Loads what nvrtc.cc compiled, and checks launches.

#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "state.h"

namespace {

constexpr int STATIC_SHARED_BYTES = 1, MOST_DYNAMIC_SHARED_BYTES = 8;
constexpr uintptr_t PARAMETER_POINTER = 1, PARAMETER_SIZE = 2;
constexpr size_t MOST_PARAMETER_BYTES = 4096;

// Finds the kernel's constants, and its thread-local segment, which is its static shared memory.
void measure(Kernel &kernel, void *library) {
    link_map *map;
    char *shared, *anchor = kernel.code->anchor();
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) || dlinfo(library, RTLD_DI_TLS_DATA, &shared)) abort();
    kernel.anchor_offset = anchor - shared;
    kernel.image.start = map->l_addr;
    auto *header = reinterpret_cast<const ElfW(Ehdr) *>(map->l_addr);
    auto *segments = reinterpret_cast<const ElfW(Phdr) *>(map->l_addr + header->e_phoff);
    for (int k = 0; k < header->e_phnum; k++) {
        if (segments[k].p_type == PT_LOAD) kernel.image.bytes = segments[k].p_vaddr + segments[k].p_memsz;
        if (segments[k].p_type == PT_TLS) kernel.static_shared_bytes = segments[k].p_memsz;
    }
}

// The anchor is no part of the kernel.
size_t declared_shared_bytes(const Kernel &kernel) { return kernel.static_shared_bytes / 4 * 4; }

std::string refusal(const Launch &launch, size_t parameter_bytes) {
    const Kernel &kernel = *launch.kernel;
    auto [grid, block] = std::pair(launch.grid, launch.block);
    uint64_t threads = uint64_t(block.x) * block.y * block.z;
    if (!grid.x || !grid.y || !grid.z || !threads) return "an empty grid or block";
    if (grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) return "too many blocks";
    if (threads > std::min(MOST_THREADS, kernel.code->most_threads) || block.z > 64) {
        return format("too many threads: %zu, where it allows %u", threads, kernel.code->most_threads);
    }
    if (launch.shared_bytes > kernel.most_dynamic_shared_bytes) {
        return format("too much shared memory: %u bytes, where it allows %zu", launch.shared_bytes, kernel.most_dynamic_shared_bytes);
    }
    if (parameter_bytes != kernel.code->parameter_bytes || parameter_bytes > MOST_PARAMETER_BYTES) {
        return format("a parameter of %zu bytes, where it takes %lu, and no kernel takes more than %zu",
                      parameter_bytes, kernel.code->parameter_bytes, MOST_PARAMETER_BYTES);
    }
    return "";
}

}

extern "C" {

Status cuModuleLoadData(Kernel **module, const char *cubin) {
    LOCKED;
    Context *context;
    TRY(current_context(context));
    TRY(forbid_in_capture("cuModuleLoadData"));
    int architecture;
    char entry[1024], stem[4096];
    if (sscanf(cubin, "stand-in sm_%d %1023s %4095[^\n]", &architecture, entry, stem) != 3) return InvalidImage;
    if (architecture / 10 != context->architecture / 10 || architecture > context->architecture) {
        return fail(NoBinaryForGpu, format("a cubin for sm_%d on sm_%d", architecture, context->architecture));
    }
    void *library = dlopen(format("%s.so", stem).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) return fail(InvalidImage, dlerror());
    auto *code = static_cast<const StandInKernel *>(dlsym(library, "stand_in_kernel"));
    Kernel kernel{context, entry, format("%s.cu", stem), code, {}, 0, 0, 0};
    measure(kernel, library);
    if (declared_shared_bytes(kernel) > USUAL_SHARED_BYTES) return fail(InvalidImage, "too much static shared memory");
    kernel.most_dynamic_shared_bytes = USUAL_SHARED_BYTES - declared_shared_bytes(kernel);
    *module = new Kernel(kernel);
    counts["loads"]++;
    return Success;
}

Status cuModuleGetFunction(Kernel **function, Kernel *module, const char *name) {
    *function = module;
    return module->entry == name ? Success : NotFound;
}

Status cuFuncGetAttribute(int *value, int attribute, const Kernel *kernel) {
    LOCKED;
    switch (attribute) {
        case STATIC_SHARED_BYTES: *value = declared_shared_bytes(*kernel); return Success;
        case MOST_DYNAMIC_SHARED_BYTES: *value = kernel->most_dynamic_shared_bytes; return Success;
        default: return fail(InvalidValue, format("the stand-in has no function attribute %d", attribute));
    }
}

Status cuFuncSetAttribute(Kernel *kernel, int attribute, int value) {
    LOCKED;
    if (attribute != MOST_DYNAMIC_SHARED_BYTES || value < 0 || value + declared_shared_bytes(*kernel) > MOST_SHARED_BYTES) {
        return fail(InvalidValue, format("attribute %d of %s cannot be %d", attribute, kernel->entry.c_str(), value));
    }
    kernel->most_dynamic_shared_bytes = value;
    return Success;
}

Status cuLaunchKernel(const Kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream *stream, void **parameters,
                      const uintptr_t *extra) {
    LOCKED;
    if (has_faulted) return LaunchFailed;
    TRY(find_stream(stream, stream));
    if (kernel->context != stream->context) return fail(InvalidHandle, "the function was loaded in another context");
    const void *words = parameters ? parameters[0] : nullptr;
    size_t bytes = parameters ? kernel->code->parameter_bytes : 0;
    for (; extra && *extra; extra += 2) {
        if (*extra == PARAMETER_POINTER) words = reinterpret_cast<const void *>(extra[1]);
        if (*extra == PARAMETER_SIZE) bytes = *reinterpret_cast<const size_t *>(extra[1]);
    }
    Launch launch{kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, {}};
    if (std::string why = refusal(launch, bytes); !why.empty()) {
        return fail(InvalidValue, format("a launch of %s with %s", kernel->entry.c_str(), why.c_str()));
    }
    launch.parameter.resize((bytes + 7) / 8);
    memcpy(launch.parameter.data(), words, bytes);
    if (getenv("STAND_IN_TRACE")) {
        fprintf(stderr, "%s<<<%u, (%u, %u), %u>>> %s\n", kernel->entry.c_str(), grid_x, block_x, block_y, shared_bytes,
                kernel->source_path.c_str());
    }
    counts["launches"]++;
    return enqueue(stream, [launch] { run(launch); });
}

}
