//! Which instruction set to build for, when a library will run only on this machine.

/// The x86 levels above the portable one, each with the target features that it adds.
const LEVELS: [(&str, &str); 2] =
    [("avx2", "+avx2,+fma,+f16c,+bmi2"), ("avx512", "+avx512f,+avx512dq,+avx512bw,+avx512vl")];

/// The flags that make rustc and the kernel crate's `host-only` feature choose this machine's best
/// level, up to `cap`, which is the value of `OPSMITH_MAX_ISA`.
pub fn rustflags(cap: Option<&str>) -> Result<Vec<String>, String> {
    let allowed = match cap.map(|cap| cap.trim().to_ascii_lowercase()).as_deref() {
        None | Some("") => LEVELS.len(),
        Some("portable") => 0,
        Some(cap) => match LEVELS.iter().position(|&(name, _)| name == cap) {
            Some(position) => position + 1,
            None => {
                return Err(format!("OPSMITH_MAX_ISA is {cap:?}, not portable, avx2 or avx512"));
            }
        },
    };
    let levels = &LEVELS[..allowed.min(supported_levels())];
    Ok(levels.iter().map(|(_, features)| format!("-Ctarget-feature={features}")).collect())
}

#[cfg(target_arch = "x86_64")]
fn supported_levels() -> usize {
    use std::arch::is_x86_feature_detected as has;
    let avx2 = has!("avx2") && has!("fma") && has!("f16c") && has!("bmi2");
    let avx512 = has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl");
    usize::from(avx2) + usize::from(avx2 && avx512)
}

#[cfg(not(target_arch = "x86_64"))]
fn supported_levels() -> usize {
    0
}
