//! Philox4x32-10, as Salmon, Moraes, Dror and Shaw define it in "Parallel random numbers: as easy as 1, 2, 3".

const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

pub fn uniform(seed: i64, counter: i64) -> f64 {
    let halves = |value: u64| [value as u32, (value >> 32) as u32];
    let [low, high] = halves(counter as u64 >> 2);
    let word = block([low, high, 0, 0], halves(seed as u64))[(counter & 3) as usize];
    f64::from(word >> 8) / f64::from(1 << 24)
}

fn block(mut words: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let [a, b] = [0, 1].map(|half| MULTIPLIERS[half] * u64::from(words[2 * half]));
        let mixed = |product: u64, word: u32, key: u32| (product >> 32) as u32 ^ word ^ key;
        words = [mixed(b, words[1], key[0]), b as u32, mixed(a, words[3], key[1]), a as u32];
        key = [0, 1].map(|half| key[half].wrapping_add(KEY_STEPS[half]));
    }
    words
}

#[cfg(test)]
mod tests {
    use super::block;

    /// The known answers that come with the authors' Random123 library.
    #[test]
    fn blocks_are_the_published_ones() {
        assert_eq!(block([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        assert_eq!(block([!0; 4], [!0; 2]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
        assert_eq!(
            block([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344], [0xa409_3822, 0x299f_31d0]),
            [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
        );
    }
}
