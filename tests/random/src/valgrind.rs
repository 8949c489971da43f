//! Asks things of valgrind, as its header `memcheck.h` does. Outside it, every answer is 0.

use std::ops::Range;

const RUNNING: usize = 0x1001;
const COUNT_ERRORS: usize = 0x1201;
const MAKE_NO_ACCESS: usize = 0x4d43_0000;
const MAKE_DEFINED: usize = 0x4d43_0002;

pub fn is_running() -> bool {
    request(RUNNING, 0, 0) > 0
}

/// How many errors it has seen in this process.
pub fn errors() -> usize {
    request(COUNT_ERRORS, 0, 0)
}

/// Makes any access to these addresses an error, until it is dropped.
pub struct Fence(Range<usize>);

impl Fence {
    pub fn new(addresses: Range<usize>) -> Self {
        request(MAKE_NO_ACCESS, addresses.start, addresses.len());
        Self(addresses)
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        request(MAKE_DEFINED, self.0.start, self.0.len());
    }
}

#[cfg(target_arch = "x86_64")]
fn request(code: usize, first: usize, second: usize) -> usize {
    let (words, mut answer) = ([code, first, second, 0, 0, 0], 0);
    // SAFETY: the rotations add up to whole turns, so a CPU changes only its flags. Valgrind takes them
    // as the sign to read `words`, and to answer in rdx.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3",
            "rol rdi, 13",
            "rol rdi, 61",
            "rol rdi, 51",
            "xchg rbx, rbx",
            in("rax") words.as_ptr(),
            inout("rdx") answer,
            options(nostack),
        );
    }
    answer
}

#[cfg(not(target_arch = "x86_64"))]
fn request(_code: usize, _first: usize, _second: usize) -> usize {
    0
}
