// `uniform`, as in the kernel crate's `random`.

namespace opsmith {

OPSMITH_INLINE float uniform(i64 seed, i64 counter) {
  const u64 block = u64(counter) >> 2;
  unsigned key0 = unsigned(seed), key1 = unsigned(u64(seed) >> 32);
  unsigned word0 = unsigned(block), word1 = unsigned(block >> 32), word2 = 0, word3 = 0;
#pragma unroll
  for (int round = 0; round < 10; ++round, key0 += 0x9e3779b9u, key1 += 0xbb67ae85u) {
    const u64 first = u64(word0) * 0xd2511f53u, second = u64(word2) * 0xcd9e8d57u;
    word0 = unsigned(second >> 32) ^ word1 ^ key0, word1 = unsigned(second);
    word2 = unsigned(first >> 32) ^ word3 ^ key1, word3 = unsigned(first);
  }
  const unsigned word = counter & 2 ? (counter & 1 ? word3 : word2) : (counter & 1 ? word1 : word0);
  return float(word >> 8) * (1.0f / 16777216);
}

}  // namespace opsmith
