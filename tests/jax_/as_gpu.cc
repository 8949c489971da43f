// A handler for XLA's CPU platform that passes its call to opsmith's CUDA handler, with the functions
// that only a GPU has. It is built against jaxlib's own header, so it checks opsmith's layouts.

#include "xla/ffi/api/c_api.h"

struct Hooks {
  XLA_FFI_Handler* handler;
  void* stream;
  void (*lend)(void* data, int dtype, int64_t count);
  void* (*allocate)(size_t size, size_t alignment);
  void (*free)(void* data, size_t size);
  void (*finish)();
};

extern "C" {
Hooks hooks;
}

namespace {

XLA_FFI_Error* Stream(XLA_FFI_Stream_Get_Args* args) {
  if (args->struct_size >= XLA_FFI_Stream_Get_Args_STRUCT_SIZE) args->stream = hooks.stream;
  return nullptr;
}

XLA_FFI_Error* Ordinal(XLA_FFI_DeviceOrdinal_Get_Args* args) {
  if (args->struct_size >= XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE) args->device_ordinal = 1;
  return nullptr;
}

XLA_FFI_Error* Allocate(XLA_FFI_DeviceMemory_Allocate_Args* args) {
  if (args->struct_size < XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE) return nullptr;
  args->data = hooks.allocate(args->size, args->alignment);
  return nullptr;
}

XLA_FFI_Error* Free(XLA_FFI_DeviceMemory_Free_Args* args) {
  if (args->struct_size < XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE) return nullptr;
  hooks.free(args->data, args->size);
  return nullptr;
}

void Lend(void** buffers, int64_t count) {
  for (int64_t at = 0; at < count; ++at) {
    auto* buffer = static_cast<XLA_FFI_Buffer*>(buffers[at]);
    int64_t elements = 1;
    for (int64_t axis = 0; axis < buffer->rank; ++axis) elements *= buffer->dims[axis];
    if (elements) hooks.lend(buffer->data, buffer->dtype, elements);
  }
}

}  // namespace

extern "C" XLA_FFI_Error* as_gpu(XLA_FFI_CallFrame* frame) {
  if (frame->extension_start) return hooks.handler(frame);
  XLA_FFI_Api api = *frame->api;
  api.XLA_FFI_Stream_Get = Stream;
  api.XLA_FFI_DeviceOrdinal_Get = Ordinal;
  api.XLA_FFI_DeviceMemory_Allocate = Allocate;
  api.XLA_FFI_DeviceMemory_Free = Free;
  XLA_FFI_CallFrame on_gpu = *frame;
  on_gpu.api = &api;
  Lend(frame->args.args, frame->args.size);
  Lend(frame->rets.rets, frame->rets.size);
  XLA_FFI_Error* error = hooks.handler(&on_gpu);
  hooks.finish();
  return error;
}
