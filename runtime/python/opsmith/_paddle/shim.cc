// Registers custom operators with Paddle, and passes their calls to opsmith's runtime. It knows no op.
//
// Each operator has three attributes: its own name, words for the runtime, and its results' types.

#include <algorithm>
#include <array>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "paddle/common/enforce.h"
#include "paddle/common/flags.h"
#include "paddle/phi/api/ext/op_meta_info.h"
#include "paddle/phi/api/include/api.h"

// This is `Tensor::stream`, which Paddle's header declares only beside those of a CUDA toolkit.
extern "C" void* CurrentStream(const paddle::Tensor*) asm("_ZNK6paddle6Tensor6streamEv")
    __attribute__((weak));

namespace {

// These four mirror src/adapters/paddle/graph.rs.

struct Tensor {
  void* data;
  size_t dtype;
  size_t rank;
  const int64_t* shape;
  int64_t device;
};

enum class Failure { Type, Value, Index, Other };

struct Node {
  void* context;
  const Tensor* inputs;
  size_t input_count;
  const int64_t* words;
  size_t word_count;
  void* stream;
  bool deterministic;
  bool (*allocate)(void* context, size_t output, Tensor* tensor);
  void (*fail)(void* context, Failure failure, const char* message, size_t length);
};

struct Kernel {
  bool (*run)(const Kernel* kernel, const Node* node);
  uint64_t attributes;
};

constexpr size_t kScratch = SIZE_MAX;
constexpr int64_t kOnCpu = -1;

using phi::DataType;
using Words = std::vector<int64_t>;
using Attributes = std::vector<paddle::any>;

constexpr std::array kDTypes = {
    DataType::BOOL,  DataType::INT8,    DataType::UINT8,    DataType::INT16,   DataType::INT32,
    DataType::INT64, DataType::FLOAT16, DataType::BFLOAT16, DataType::FLOAT32, DataType::FLOAT64,
    DataType::FLOAT8_E4M3FN, DataType::FLOAT8_E5M2};

std::mutex kernels_lock;
std::unordered_map<std::string, const Kernel*> kernels;

const Kernel* KernelOf(const Attributes& attributes) {
  std::lock_guard guard(kernels_lock);
  return kernels.at(paddle::any_cast<const std::string&>(attributes[0]));
}

// Paddle turns these codes into the Python exceptions of the same meaning.
[[noreturn]] void Throw(Failure failure, const std::string& message) {
  using common::ErrorCode;
  constexpr std::array codes = {ErrorCode::INVALID_TYPE, ErrorCode::INVALID_ARGUMENT,
                                ErrorCode::OUT_OF_RANGE, ErrorCode::PRECONDITION_NOT_MET};
  throw common::enforce::EnforceNotMet(
      common::ErrorSummary(codes[static_cast<int>(failure)], message), "opsmith", 0);
}

struct Context {
  paddle::CustomOpKernelContext* call;
  Failure failure;
  std::string message;
  std::vector<paddle::Tensor> scratch;
};

bool IsDeterministic() {
  const auto& flags = phi::GetExportedFlagInfoMap();
  auto flag = flags.find("cudnn_deterministic");
  return flag != flags.end() && *static_cast<bool*>(flag->second.value_ptr);
}

bool Allocate(void* context, size_t output, Tensor* tensor) noexcept {
  try {
    auto& own = *static_cast<Context*>(context);
    phi::Place place = phi::CPUPlace();
    if (tensor->device != kOnCpu) place = phi::GPUPlace(tensor->device);
    auto result = paddle::experimental::empty(Words(tensor->shape, tensor->shape + tensor->rank),
                                              kDTypes[tensor->dtype], place);
    // Paddle allocates on the executor's device, and the stream is that device's too.
    if (tensor->device != kOnCpu && result.numel() && result.place() != place) return false;
    tensor->data = result.numel() ? result.data() : nullptr;
    if (output == kScratch) {
      own.scratch.push_back(result);
    } else {
      paddle::AssignTensorImpl(result, own.call->MutableOutputAt(output));
    }
    return true;
  } catch (...) {
    return false;
  }
}

void Fail(void* context, Failure failure, const char* message, size_t length) noexcept {
  static_cast<Context*>(context)->failure = failure;
  static_cast<Context*>(context)->message.assign(message, length);
}

void Run(paddle::CustomOpKernelContext* call) {
  const Kernel* kernel = KernelOf(call->Attrs());
  std::vector<paddle::Tensor>& operands = *call->AllMutableInput();
  std::list<paddle::Tensor> copies;
  std::vector<Words> shapes(operands.size());
  std::vector<Tensor> inputs;
  const paddle::Tensor* on_cuda = nullptr;
  for (size_t at = 0; at < operands.size(); ++at) {
    bool must_move = at < 64 && (kernel->attributes >> at & 1) && !operands[at].is_cpu();
    if (must_move) copies.push_back(operands[at].copy_to(phi::CPUPlace(), /*blocking=*/true));
    paddle::Tensor& operand = must_move ? copies.back() : operands[at];
    shapes[at] = operand.shape();
    bool is_empty = operand.numel() == 0;
    bool is_cuda = operand.has_allocation() && operand.is_gpu() && CurrentStream;
    if (is_cuda) on_cuda = &operand;
    // The runtime refuses a dtype past the end of the list, and names the argument.
    size_t dtype = std::find(kDTypes.begin(), kDTypes.end(), operand.dtype()) - kDTypes.begin();
    if (!is_empty && !is_cuda && !operand.is_cpu()) dtype = kDTypes.size();
    inputs.push_back({is_empty ? nullptr : operand.data(), dtype, shapes[at].size(),
                      shapes[at].data(), is_cuda ? operand.place().GetDeviceId() : kOnCpu});
  }
  // Paddle may leave an empty tensor with no place.
  for (Tensor& input : inputs) {
    if (on_cuda && !input.data) input.device = on_cuda->place().GetDeviceId();
  }

  const Words& words = paddle::any_cast<const Words&>(call->Attrs()[1]);
  Context context{call};
  Node node{&context,
            inputs.data(),
            inputs.size(),
            words.data(),
            words.size(),
            on_cuda ? CurrentStream(on_cuda) : nullptr,
            on_cuda && IsDeterministic(),
            Allocate,
            Fail};
  if (!kernel->run(kernel, &node)) Throw(context.failure, context.message);
}

// The results' types are those found when the graph was built. A run replaces them with real ones.
std::vector<Words> Shapes(const std::vector<Words>&, const std::vector<std::vector<Words>>&,
                          const Attributes& attributes) {
  const Words& words = paddle::any_cast<const Words&>(attributes[2]);
  std::vector<Words> shapes;
  for (auto at = words.begin(); at < words.end(); at += 2 + at[1]) {
    shapes.emplace_back(at + 2, at + 2 + at[1]);
  }
  return shapes;
}

std::vector<DataType> DTypes(const std::vector<DataType>&,
                             const std::vector<std::vector<DataType>>&,
                             const Attributes& attributes) {
  const Words& words = paddle::any_cast<const Words&>(attributes[2]);
  std::vector<DataType> dtypes;
  for (auto at = words.begin(); at < words.end(); at += 2 + at[1]) {
    dtypes.push_back(kDTypes.at(at[0]));
  }
  return dtypes;
}

void Refuse(paddle::CustomOpKernelContext*) {
  Throw(Failure::Other, "opsmith cannot differentiate its ops in this kind of graph");
}

std::vector<std::string> Names(const std::string& prefix, int count, const char* suffix = "") {
  std::vector<std::string> names;
  for (int at = 0; at < count; ++at) names.push_back(prefix + std::to_string(at) + suffix);
  return names;
}

}  // namespace

extern "C" void opsmith_define(const char* name, int inputs, int outputs, const Kernel* kernel) {
  {
    std::lock_guard guard(kernels_lock);
    kernels[name] = kernel;
  }
  paddle::OpMetaInfoBuilder(name, 0)
      .Inputs(Names("x", inputs))
      .Outputs(Names("y", outputs))
      .Attrs({"node: std::string", "words: std::vector<int64_t>", "results: std::vector<int64_t>"})
      .SetKernelFn(Run)
      .SetInferShapeFn(Shapes)
      .SetInferDtypeFn(DTypes);
  // This only tells Paddle that there is a gradient. graph_gradients.py adds the real one.
  paddle::OpMetaInfoBuilder(name, 1)
      .Inputs(Names("x", inputs))
      .Outputs(Names("x", inputs, paddle::kGradTensorSuffix))
      .SetKernelFn(Refuse);
}

extern "C" paddle::OpMetaInfoMap& PD_GetOpMetaInfoMap() { return paddle::OpMetaInfoMap::Instance(); }
