// `uniform`, as in the kernel crate's `random`.

namespace opsmith {

// The four words that neighbouring counters share.
struct RandomBlock {
  unsigned word0, word1, word2, word3;

  static OPSMITH_INLINE RandomBlock at(i64 seed, u64 number) {
    unsigned key0 = unsigned(seed), key1 = unsigned(u64(seed) >> 32);
    RandomBlock block{unsigned(number), unsigned(number >> 32), 0, 0};
#pragma unroll
    for (int round = 0; round < 10; ++round, key0 += 0x9e3779b9u, key1 += 0xbb67ae85u) {
      const u64 first = u64(block.word0) * 0xd2511f53u, second = u64(block.word2) * 0xcd9e8d57u;
      block = {unsigned(second >> 32) ^ block.word1 ^ key0, unsigned(second),
               unsigned(first >> 32) ^ block.word3 ^ key1, unsigned(first)};
    }
    return block;
  }

  OPSMITH_INLINE float pick(i64 counter) const {
    const unsigned word = counter & 2 ? (counter & 1 ? word3 : word2) : (counter & 1 ? word1 : word0);
    return float(word >> 8) * (1.0f / 16777216);
  }
};

OPSMITH_INLINE float uniform(i64 seed, i64 counter) { return RandomBlock::at(seed, u64(counter) >> 2).pick(counter); }

// The same numbers, for a thread that takes counters in turn.
struct LastBlock {
  RandomBlock block{};
  i64 seed = 0;
  u64 number = ~0ULL;

  OPSMITH_INLINE float operator()(i64 wanted_seed, i64 counter) {
    if (wanted_seed != seed || u64(counter) >> 2 != number) {
      seed = wanted_seed, number = u64(counter) >> 2;
      block = RandomBlock::at(seed, number);
    }
    return block.pick(counter);
  }
};

}  // namespace opsmith
