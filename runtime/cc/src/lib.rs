//! Builds a library's C and C++ kernels, and embeds its CUDA ones, from its build script.

mod cuda;

use std::collections::BTreeSet;
use std::env;
use std::path::Path;

pub use cuda::embed;

/// The x86 features that Rust may be building with, and that a C compiler spells the same way.
const FEATURES: [&str; 8] =
    ["avx2", "fma", "f16c", "bmi2", "avx512f", "avx512dq", "avx512bw", "avx512vl"];

/// Compiles and links each shim, or ends the script with the compiler's errors.
///
/// `generated` holds `include/` and the shims, and `project` may be relative to it. Each pair is a
/// shim, and the file of the project that it includes.
pub fn build(generated: impl AsRef<Path>, project: impl AsRef<Path>, shims: &[(&str, &str)]) {
    let (generated, project) = (generated.as_ref(), generated.as_ref().join(project));
    // A file's folder has its headers too. The project's own folder may also have the build's output.
    let sources = shims.iter().flat_map(|(shim, file)| {
        let source = project.join(file);
        let folder = source.parent().filter(|folder| *folder != project).map(Path::to_owned);
        [generated.join(shim), folder.unwrap_or(source)]
    });
    let headers = project.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let headers = headers.filter(|path| is_header(path) || path.ends_with("include"));
    let watched: BTreeSet<_> = sources.chain(headers).chain([generated.join("include")]).collect();
    for path in watched {
        println!("cargo::rerun-if-changed={}", path.display());
    }

    for is_cpp in [false, true] {
        let own = shims.iter().filter(|(shim, _)| shim.ends_with(".c") != is_cpp);
        let files: Vec<_> = own.map(|(shim, _)| generated.join(shim)).collect();
        if !files.is_empty() {
            let mut build = compiler(is_cpp);
            build.includes([generated.join("include"), project.clone(), project.join("include")]);
            build.files(files).compile(if is_cpp { "opsmith_cpp" } else { "opsmith_c" });
        }
    }
    let is_linux = env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux");
    if is_linux && env::var_os("CARGO_FEATURE_CDYLIB").is_some() {
        // Else a function that is declared and never defined is missed until the library is loaded.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,defs");
    }
}

fn compiler(is_cpp: bool) -> cc::Build {
    let mut build = cc::Build::new();
    build.cpp(is_cpp).std(if is_cpp { "c++17" } else { "gnu11" });
    // Two libraries may define the same names, and each must keep its own.
    build.flag("-fvisibility=hidden");
    // Fusing differs between a loop and its tail, so the bits would depend on the threads.
    build.flag("-ffp-contract=off").flag("-fno-math-errno");
    if !is_cpp {
        build.flag("-Werror=incompatible-pointer-types");
        build.flag("-Werror=implicit-function-declaration");
    }
    let enabled = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    for feature in enabled.split(',').filter(|feature| FEATURES.contains(feature)) {
        build.flag(format!("-m{feature}"));
    }
    build
}

fn is_header(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ["h", "hh", "hpp", "hxx"].iter().any(|it| ending == *it))
}
