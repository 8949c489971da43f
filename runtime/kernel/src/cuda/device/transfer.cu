// Copies between any two layouts and dtypes, and adds up along the axes that the target lacks.

using namespace opsmith;

struct Axis {
  u64 length;
  i64 from, to;
};

struct Transfer {
  const char* from;
  char* to;
  i64 from_dtype, to_dtype;
  u64 points, terms;
  // Each part of a sum goes to a target of its own, this far from the last.
  u64 parts;
  i64 part_stride;
  // The kept axes come first, and then the summed ones. Each kind has its innermost first.
  i64 kept, summed;
  Axis axes[OPSMITH_AXES];
};

template <class T> OPSMITH_INLINE void transfer(const Transfer& call) {
  const Group group;
  for (u64 task = group.number(); task < call.points * call.parts; task += group.count()) {
    Digits digits{task};
    const char* from = call.from;
    char* to = call.to;
    for (int axis = 0; axis < call.kept; ++axis) {
      const i64 index = digits.take(call.axes[axis].length);
      from += index * call.axes[axis].from;
      to += index * call.axes[axis].to;
    }
    const u64 part = digits.rest;
    if (call.summed == 0) {
      store_any(to, int(call.to_dtype), load_any<T>(from, int(call.from_dtype)));
      continue;
    }
    Sum<T> sum;
    for (u64 term = part * group.size + group.lane; term < call.terms; term += call.parts * group.size) {
      Digits inner{term};
      const char* at = from;
      for (int axis = int(call.kept); axis < call.kept + call.summed; ++axis) {
        at += inner.take(call.axes[axis].length) * call.axes[axis].from;
      }
      // Shares are nearly always float32, and aligned.
      const bool is_usual = call.from_dtype == FLOAT32 && u64(at) % 4 == 0;
      sum.add(is_usual ? T(*(const float*)at) : load_any<T>(at, int(call.from_dtype)));
    }
    const T total = group.fold(sum);
    if (group.lane == 0) store_any(to + part * call.part_stride, int(call.to_dtype), total);
  }
}

extern "C" __global__ void __launch_bounds__(512) opsmith_transfer(const Transfer call) {
  if (call.from_dtype <= INT64) transfer<i64>(call);
  else transfer<double>(call);
}
