//! The driver, and what it wraps kernels in. `tests/toolchain` runs the code that comes out.

use std::collections::BTreeSet;

use opsmith_compile::output::File;
use opsmith_compile::{Kernels, Library, Source, check, compile, host, missing_kernels};

const LIBRARY: Library = Library {
    name: "test",
    module: "ops",
    binary: None,
    command: "a test",
    project: "..",
    revision: "",
};

fn sources(text: &str) -> [Source; 1] {
    [Source { path: "test.yaml".into(), text: text.into() }]
}

fn files(text: &str) -> Vec<File> {
    compile(&sources(text), &LIBRARY).unwrap()
}

fn unary(name: &str, keys: &str) -> String {
    format!("- {{op: {name}, args: {{x: 'T[...]'}}, returns: {{y: 'T[...]'}}, {keys}}}\n")
}

/// The fingerprint of the op `f`, from the crate's table.
fn fingerprint(text: &str) -> String {
    let root = files(text).into_iter().find(|file| file.path == "src/lib.rs").unwrap().text;
    let before = &root[..root.find("&op_f::KERNEL").unwrap()];
    before.rsplit('"').nth(1).unwrap().to_owned()
}

#[test]
fn every_op_gets_a_file_on_any_file_system() {
    let long = "n".repeat(300);
    let names = ["f", "F", "_f", "f_", "f_2", "lib", "con", "σ", "Σ", &long, &format!("{long}n")];
    let spec: String = names.map(|name| unary(name, "formula: y = x, grad_order: 0")).concat();
    let paths: BTreeSet<_> = files(&spec).iter().map(|file| file.path.to_lowercase()).collect();
    // The CPU's module, the CUDA source and its launcher.
    assert_eq!(paths.iter().filter(|path| path.starts_with("src/op")).count(), 3 * names.len());
    assert!(paths.iter().all(|path| path.is_ascii() && path.len() < 100), "{paths:?}");
}

#[test]
fn output_is_repeatable() {
    let spec = include_str!("../../../op-defs/activations.yaml");
    assert_eq!(files(spec), files(spec));
}

#[test]
fn a_fingerprint_follows_the_op_and_the_ops_it_calls() {
    let library = |f: &str, g: &str| unary("f", f) + &unary("g", g);
    let original = library("formula: y = g(x) + 1", "formula: y = x * 2");
    let same = format!("# A comment.\n{}{original}", unary("other", "formula: y = x"));
    assert_eq!(fingerprint(&original), fingerprint(&same));
    for edited in [
        library("formula: y = g(x) + 2", "formula: y = x * 2"),
        library("formula: y = g(x) + 1", "formula: y = x * 3"),
        library("formula: y = g(x) + 1, grad_order: 2", "formula: y = x * 2"),
    ] {
        assert_ne!(fingerprint(&original), fingerprint(&edited), "{edited}");
    }
}

#[test]
fn a_fingerprint_leaves_out_the_doc() {
    let documented = |doc: &str| fingerprint(&unary("f", &format!("formula: y = x, doc: {doc}")));
    assert_eq!(documented("Old."), documented("New."));
}

#[test]
fn a_fingerprint_follows_the_backward_op() {
    let library = |slope: u32| {
        unary("f", "formula: y = x, backward: _slope")
            + "- {op: _slope, args: {x: 'T[...]', grad_y: 'T[...]'}, returns: {grad_x: like(x)}, "
            + &format!("formula: grad_x += {slope} * grad_y}}\n")
    };
    assert_ne!(fingerprint(&library(1)), fingerprint(&library(2)));
}

#[test]
fn a_missing_kernel_is_reported_where_it_is_named() {
    let keys = ["{cpu: rust}", "{cpu: gone.cc}", "{cpu: ./here.c}", "{cuda: gone.cu}"];
    let spec: String =
        (0..4).map(|at| unary(&format!("f{at}"), &format!("kernel: {}", keys[at]))).collect();
    let (ops, cuda_files) = (check(&sources(&spec)).unwrap(), vec!["gone.cu".into()]);
    assert_eq!(
        Kernels::of(&ops),
        Kernels { rust: true, files: vec!["gone.cc".into(), "here.c".into()], cuda_files }
    );
    let errors = missing_kernels(&ops, |path| path == "here.c");
    let places =
        errors.iter().map(|error| &spec[error.span.start as usize..error.span.end as usize]);
    assert_eq!(places.collect::<Vec<_>>(), ["rust", "gone.cc", "gone.cu"]);
}

#[test]
fn a_cuda_kernel_needs_a_build_script_and_no_shim_for_the_cpu() {
    let files = files(&unary("f", "formula: y = x, kernel: {cuda: f.cu}"));
    assert!(files.iter().any(|file| file.path == "build.rs"));
    assert!(!files.iter().any(|file| file.path.starts_with("shims/")));
}

#[test]
fn a_fingerprint_follows_the_code_of_a_kernel() {
    let root = |keys, revision| {
        let files = compile(&sources(&unary("f", keys)), &Library { revision, ..LIBRARY });
        files.unwrap().into_iter().find(|file| file.path == "src/lib.rs").unwrap()
    };
    assert_ne!(root("kernel: {cpu: rust}", "old"), root("kernel: {cpu: rust}", "new"));
    assert_eq!(root("formula: y = x", "old"), root("formula: y = x", "new"));
}

#[test]
fn the_instruction_set_can_be_capped() {
    assert!(host::rustflags(Some("portable")).unwrap().is_empty());
    assert!(!host::rustflags(Some("avx2")).unwrap().concat().contains("avx512"));
    assert_eq!(host::rustflags(Some("avx512")), host::rustflags(None));
    assert!(host::rustflags(Some("sse9")).unwrap_err().contains("sse9"));
}
