// What the generated loop around a kernel needs. The structs' words are written by parameter.rs.

namespace opsmith::shim {

constexpr int NEAR_AXES = 3;

// The batch axes come innermost first. Those past the near ones are rare, and lie in memory.
struct Batch {
  u64 report, tag;
  i64 rows, rank, is_ordered;
  u64 lengths[NEAR_AXES];
};

// A batch element's index on each near axis, and its place among the far ones.
struct Row {
  u64 near[NEAR_AXES], far;
  i64 far_rank;

  OPSMITH_INLINE Row(const Batch& batch, u64 rest) : far_rank(batch.rank - NEAR_AXES) {
    for (int axis = 0; axis < NEAR_AXES; ++axis) {
      // The outermost axis needs no division.
      const u64 outer = axis + 1 < batch.rank ? rest / batch.lengths[axis] : 0;
      near[axis] = rest - outer * batch.lengths[axis];
      rest = outer;
    }
    far = rest;
  }
};

struct Attribute {
  i64 present, bits;
};

struct Scalars {
  char* data;
  unsigned char present, wanted, dtype;
  // In bytes.
  i64 steps[NEAR_AXES];
  // A length and a step for each far axis.
  const i64* far;

  template <class T> OPSMITH_INLINE T* at(const Row& row) const {
    i64 offset = 0;
    for (int axis = 0; axis < NEAR_AXES; ++axis) offset += i64(row.near[axis]) * steps[axis];
    u64 rest = row.far;
    for (int axis = 0; axis < row.far_rank; ++axis) {
      offset += i64(rest % far[2 * axis]) * far[2 * axis + 1];
      rest /= far[2 * axis];
    }
    return reinterpret_cast<T*>(data + offset);
  }

  // Only a `float` may be stored as another dtype, which is then a narrower float.
  template <class T> OPSMITH_INLINE T load(const Row& row) const {
    char* const place = at<char>(row);
    if constexpr (IS_SAME<T, bool>) return *place != 0;
    if constexpr (IS_SAME<T, float>) {
      if (dtype == FLOAT16) return *reinterpret_cast<float16*>(place);
      if (dtype == BFLOAT16) return *reinterpret_cast<bfloat16*>(place);
      if (dtype == E4M3) return *reinterpret_cast<float8_e4m3fn*>(place);
      if (dtype == E5M2) return *reinterpret_cast<float8_e5m2*>(place);
    }
    return *reinterpret_cast<T*>(place);
  }

  template <class T> OPSMITH_INLINE void store(const Row& row, T value) const {
    char* const place = at<char>(row);
    if constexpr (IS_SAME<T, float>) {
      if (dtype == FLOAT16) return void(*reinterpret_cast<float16*>(place) = value);
      if (dtype == BFLOAT16) return void(*reinterpret_cast<bfloat16*>(place) = value);
      if (dtype == E4M3) return void(*reinterpret_cast<float8_e4m3fn*>(place) = value);
      if (dtype == E5M2) return void(*reinterpret_cast<float8_e5m2*>(place) = value);
    }
    *reinterpret_cast<T*>(place) = value;
  }
};

template <int N> struct Views {
  Scalars first;
  i64 shape[N], strides[N];

  template <class T> OPSMITH_INLINE View<T, N> view(const Row& row, bool is_dense) const {
    View<T, N> view;
    view.data = first.at<T>(row);
    view.wanted = first.wanted;
    for (int axis = 0; axis < N; ++axis) {
      view.shape[axis] = shape[axis];
      view.strides[axis] = is_dense && axis == N - 1 ? 1 : strides[axis];
    }
    return view;
  }
};

// The team of a kernel that asks for none.
struct Thread {
  static constexpr int rank = 0;
};

// The three forms that a function with this signature may take.
template <class R, class... A> struct Forms {
  static constexpr __device__ auto choose(R (*kernel)(A...)) { return kernel; }
  static constexpr __device__ auto choose(R (*kernel)(Block, A...)) { return kernel; }
  static constexpr __device__ auto choose(R (*kernel)(Grid, A...)) { return kernel; }

  static OPSMITH_INLINE Thread team(R (*)(A...)) { return {}; }
  static OPSMITH_INLINE Block team(R (*)(Block, A...)) { return {int(threadIdx.x)}; }
  static OPSMITH_INLINE Grid team(R (*)(Grid, A...)) {
    return {i64(blockIdx.x) * Block::size + threadIdx.x, i64(gridDim.x) * Block::size};
  }

  template <class Kernel, class Team> static OPSMITH_INLINE R call(Kernel kernel, Team team, A... args) {
    if constexpr (IS_SAME<Team, Thread>) return kernel(args...);
    else return kernel(team, args...);
  }
};

// The batch elements of this thread's team. An ordered launch has one block.
template <class Team> struct Rows {
  i64 at, step, end;

  OPSMITH_INLINE Rows(const Batch& batch, Team) : at(0), step(1), end(batch.rows) {
    report_address = batch.report;
    report_tag = batch.tag;
    if constexpr (IS_SAME<Team, Block>) {
      at = blockIdx.x;
      step = gridDim.x;
    } else if constexpr (IS_SAME<Team, Thread>) {
      at = batch.is_ordered && threadIdx.x > 0 ? end : i64(blockIdx.x) * Block::size + threadIdx.x;
      step = batch.is_ordered ? 1 : i64(gridDim.x) * Block::size;
    }
  }

  OPSMITH_INLINE void advance() {
    // The next element may reuse the kernel's shared memory, or read what this one wrote.
    if constexpr (!IS_SAME<Team, Thread>) __syncthreads();
    at += step;
  }
};

}  // namespace opsmith::shim
