// Tensors as a kernel's variant sees them. The launcher defines the variant's macros before this file.

namespace opsmith {

typedef OPSMITH_REAL Real;
// The neighbouring steps of a loop that one thread takes together.
constexpr int WIDTH = OPSMITH_WIDTH;
// Unless a loop may end inside a pack, no branch stands between a step's loads, and they overlap.
typedef TurnsOf<WIDTH, OPSMITH_IS_RAGGED> Turns;
typedef TurnsOf<1, false> SingleTurns;
constexpr int BATCH_RANK = OPSMITH_BATCH_RANK;
// For each tensor of the kernel: its dtype, plus PACKED if its packs are dense and aligned.
constexpr int PACKED = 16;
constexpr int LAYOUTS[] = {OPSMITH_LAYOUTS};

// A batch element, by its place on the batch axes that are left once those that can be are merged.
struct Row {
  i64 index[BATCH_RANK];

  // The launcher sees to it that no pack runs past the end of the last axis.
  OPSMITH_INLINE Row operator+(int steps) const {
    Row next = *this;
    next.index[BATCH_RANK - 1] += steps;
    return next;
  }
};

struct Batch {
  u64 lengths[BATCH_RANK];

  OPSMITH_INLINE Row row(u64 number) const {
    Digits digits{number};
    Row row;
#pragma unroll
    for (int axis = BATCH_RANK - 1; axis > 0; --axis) row.index[axis] = digits.take(lengths[axis]);
    row.index[0] = i64(digits.rest);
    return row;
  }
};

template <class T> struct Pack {
  T items[WIDTH];

  OPSMITH_INLINE T& operator[](int at) { return items[at]; }
  OPSMITH_INLINE T operator[](int at) const { return items[at]; }
};

// What one instruction moves: up to 128 bits.
template <int BYTES> struct Word;
template <> struct Word<1> { typedef unsigned char Type; };
template <> struct Word<2> { typedef unsigned short Type; };
template <> struct Word<4> { typedef unsigned Type; };
#ifdef __CUDA_ARCH__
template <> struct Word<8> { typedef uint2 Type; };
template <> struct Word<16> { typedef uint4 Type; };
#else
template <int BYTES> struct Word { struct __align__(BYTES) Type { char bytes[BYTES]; }; };
#endif

// IS_CONSTANT promises that the kernel never writes there, so the read may pass any store.
template <class T, bool IS_CONSTANT> OPSMITH_INLINE T read(const char* at) {
  typedef typename Word<(sizeof(T) < 16 ? sizeof(T) : 16)>::Type W;
  W words[sizeof(T) / sizeof(W)];
#pragma unroll
  for (unsigned word = 0; word < sizeof(T) / sizeof(W); ++word) {
#ifdef __CUDA_ARCH__
    if constexpr (IS_CONSTANT) words[word] = __ldg((const W*)at + word);
    else
#endif
      words[word] = ((const W*)at)[word];
  }
  T value;
  memcpy(&value, words, sizeof(T));
  return value;
}

template <class T> OPSMITH_INLINE void write(char* at, const T& value) {
  typedef typename Word<(sizeof(T) < 16 ? sizeof(T) : 16)>::Type W;
  W words[sizeof(T) / sizeof(W)];
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (unsigned word = 0; word < sizeof(T) / sizeof(W); ++word) ((W*)at)[word] = words[word];
}

OPSMITH_INLINE void add_atomically(float* at, float value) { atomicAdd(at, value); }
OPSMITH_INLINE void add_atomically(double* at, double value) { atomicAdd(at, value); }
OPSMITH_INLINE void add_atomically(i64* at, i64 value) { atomicAdd((u64*)at, u64(value)); }

// The bits of floats are ordered as signed integers above zero, and the other way as unsigned ones below.
// In that order a NaN with no sign is above every number, and one with a sign is below.
template <bool IS_MAX, class T> OPSMITH_INLINE T with_winning_nan(T value) {
  if constexpr (IS_SAME<T, float>) return value != value ? __int_as_float(IS_MAX ? 0x7fffffff : -1) : value;
  else if constexpr (IS_SAME<T, double>) return value != value ? __longlong_as_double(IS_MAX ? LARGEST : -1) : value;
  else return value;
}

template <bool IS_MAX, class I> OPSMITH_INLINE void keep_best_integer(I* at, I value) {
  if constexpr (IS_MAX) atomicMax(at, value);
  else atomicMin(at, value);
}

template <bool IS_MAX, class I, class U> OPSMITH_INLINE void keep_best_bits(char* at, I bits) {
  if (bits >= 0) keep_best_integer<IS_MAX>((I*)at, bits);
  else keep_best_integer<!IS_MAX>((U*)at, U(bits));
}

template <bool IS_MAX, class T> OPSMITH_INLINE void keep_best_atomically(char* at, T value) {
  if constexpr (IS_SAME<T, float>) keep_best_bits<IS_MAX, int, unsigned>(at, __float_as_int(value));
  else if constexpr (IS_SAME<T, double>) keep_best_bits<IS_MAX, i64, u64>(at, __double_as_longlong(value));
  else keep_best_integer<IS_MAX>((i64*)at, value);
}

// A row of an argument, held in shared memory from one loop over it to the next. Each thread reads back
// only what it wrote, so no barrier is needed.
struct KeptRow {
  char* data;
  bool has_room, is_filling = false, is_filled = false;

  OPSMITH_INLINE KeptRow(char* data, bool has_room) : data(data), has_room(has_room) {}
  OPSMITH_INLINE void end_loop() { is_filled = is_filling; }
};

// AXES counts the subscripts. If BATCHED, the first is a Row. Strides are in bytes.
template <int LAYOUT, int AXES, bool BATCHED, bool IS_CONSTANT> struct Tensor {
  static constexpr int DTYPE = LAYOUT % PACKED;
  static constexpr int MORE = BATCHED ? BATCH_RANK - 1 : 0;
  typedef typename Storage<DTYPE>::Type S;

  char* data;
  i64 dtype;
  i64 strides[AXES > 0 ? AXES + MORE : 1];

  OPSMITH_INLINE Tensor moved_to(char* place, bool moves) const {
    Tensor moved = *this;
    if (moves) moved.data = place;
    return moved;
  }

  template <int AXIS> OPSMITH_INLINE i64 offset() const { return 0; }

  template <int AXIS, class... I> OPSMITH_INLINE i64 offset(i64 index, I... rest) const {
    return index * strides[AXIS] + offset<AXIS + 1>(rest...);
  }

  template <int AXIS, class... I> OPSMITH_INLINE i64 offset(const Row& row, I... rest) const {
    i64 sum = offset<BATCH_RANK>(rest...);
#pragma unroll
    for (int axis = 0; axis < BATCH_RANK; ++axis) sum += row.index[axis] * strides[axis];
    return sum;
  }

  template <class... I> OPSMITH_INLINE char* at(I... index) const { return data + offset<0>(index...); }

  template <class T, class... I> OPSMITH_INLINE T load(I... index) const {
    if constexpr (DTYPE == ANY) return load_any<T>(at(index...), int(dtype));
    else return widen<T>(read<S, IS_CONSTANT>(at(index...)));
  }

  template <class T, class... I> OPSMITH_INLINE void store(T value, I... index) const {
    if constexpr (DTYPE == ANY) store_any(at(index...), int(dtype), value);
    else write(at(index...), narrow<S>(value));
  }

  // Only temporaries are added to, and their dtypes are always known.
  template <class T, class... I> OPSMITH_INLINE void add(T value, I... index) const {
    store(Sum<S>::combine(load<S>(index...), S(value)), index...);
  }

  template <class T, class... I> OPSMITH_INLINE void scatter(T value, I... index) const {
    add_atomically((S*)at(index...), S(value));
  }

  // A maximum or a minimum. An atomic kernel may follow, so this too stores only the NaN that wins there.
  template <bool IS_MAX, class... I> OPSMITH_INLINE void keep_best(S value, I... index) const {
    const S old = load<S>(index...);
    store(with_winning_nan<IS_MAX>(IS_MAX ? Max<S>::combine(old, value) : Min<S>::combine(old, value)), index...);
  }

  template <bool IS_MAX, class... I> OPSMITH_INLINE void scatter_best(S value, I... index) const {
    keep_best_atomically<IS_MAX>(at(index...), with_winning_nan<IS_MAX>(value));
  }

  // `count` elements from `first` on, along AXIS.
  template <int AXIS> OPSMITH_INLINE Pack<S> read_pack(int count, const char* first) const {
    if (LAYOUT >= PACKED && count == WIDTH) return read<Pack<S>, IS_CONSTANT>(first);
    Pack<S> stored = {};
#pragma unroll
    for (int k = 0; k < WIDTH; ++k) {
      if (k < count) stored[k] = read<S, IS_CONSTANT>(first + k * strides[AXIS + MORE]);
    }
    return stored;
  }

  template <class T> static OPSMITH_INLINE Pack<T> widened(const Pack<S>& stored) {
    Pack<T> pack;
#pragma unroll
    for (int k = 0; k < WIDTH; ++k) pack[k] = widen<T>(stored[k]);
    return pack;
  }

  // A variant with run-time dtypes has a WIDTH of 1.
  template <class T, int AXIS, class... I> OPSMITH_INLINE Pack<T> load_pack(int count, I... index) const {
    if constexpr (DTYPE == ANY) return Pack<T>{{load<T>(index...)}};
    else return widened<T>(read_pack<AXIS>(count, at(index...)));
  }

  template <class T, int AXIS, class... I>
  OPSMITH_INLINE Pack<T> load_kept(KeptRow& row, const Turns& turns, I... index) const {
    if (DTYPE == ANY || !row.has_room) return load_pack<T, AXIS>(turns.count(), index...);
    char* place = row.data + unsigned(turns.at) * sizeof(S);
    if (row.is_filled) return widened<T>(read<Pack<S>, false>(place));
    const Pack<S> stored = read_pack<AXIS>(turns.count(), at(index...));
    write(place, stored);
    row.is_filling = true;
    return widened<T>(stored);
  }

  template <int AXIS, class T, class... I>
  OPSMITH_INLINE void store_pack(const Pack<T>& pack, int count, I... index) const {
    if constexpr (DTYPE == ANY) {
      store(pack[0], index...);
    } else {
      Pack<S> stored;
#pragma unroll
      for (int k = 0; k < WIDTH; ++k) stored[k] = narrow<S>(pack[k]);
      char* first = at(index...);
      if (LAYOUT >= PACKED && count == WIDTH) return write(first, stored);
#pragma unroll
      for (int k = 0; k < WIDTH; ++k) {
        if (k < count) write(first + k * strides[AXIS + MORE], stored[k]);
      }
    }
  }
};

// A group's share of a sum over the batch, in shared memory. Each thread has its own elements, and
// neighbouring threads have neighbouring banks.
struct Share {
  Real* own;
  i64 length;

  OPSMITH_INLINE Share(const Group& group, char* data, i64 length) : own((Real*)data + group.lane), length(length) {
    for (Turns turns(0, length, group.lane, group.size); turns.remain(); turns.advance()) {
      for (int k = 0; k < WIDTH; ++k) at(group, turns, k) = 0;
    }
  }

  OPSMITH_INLINE Real& at(const Group& group, const Turns& turns, int k) const {
    return own[(turns.turn * WIDTH + k) * group.size];
  }

  // Writes the group's row of `shares`, which a later launch adds up.
  OPSMITH_INLINE void publish(const Group& group, Real* shares) const {
    for (Turns turns(0, length, group.lane, group.size); turns.remain(); turns.advance()) {
      for (int k = 0; k < turns.count(); ++k) shares[group.number() * length + turns.at + k] = at(group, turns, k);
    }
  }
};

}  // namespace opsmith

using namespace opsmith;
