//! XLA makes its threads treat subnormal numbers as zero, and an op must give the same bits everywhere.

/// Runs `work` with IEEE 754's subnormals, which Rust code assumes.
pub fn kept<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(control::Word);

    impl Drop for Restore {
        fn drop(&mut self) {
            control::write(self.0);
        }
    }

    let before = control::read();
    let _restore = (before & control::FLUSH != 0).then(|| {
        control::write(before & !control::FLUSH);
        Restore(before)
    });
    work()
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    pub type Word = u32;
    /// "Flush to zero" and "denormals are zero", in MXCSR.
    pub const FLUSH: Word = 0x8040;

    pub fn read() -> Word {
        let mut word = 0;
        // SAFETY: it only writes `word`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack)) };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: it sets either the default that Rust expects, or what XLA had before it called us.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub type Word = u64;
    /// "Flush to zero", in FPCR.
    pub const FLUSH: Word = 1 << 24;

    pub fn read() -> Word {
        let word;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack)) };
        word
    }

    pub fn write(word: Word) {
        // SAFETY: it sets either the default that Rust expects, or what XLA had before it called us.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod control {
    pub type Word = u32;
    pub const FLUSH: Word = 0;

    pub fn read() -> Word {
        0
    }

    pub fn write(_: Word) {}
}
