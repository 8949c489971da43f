//! Each file in `ui/` is a crate with wrong kernels for the ops in `ops.yaml`, beside its errors.
//! `TRYBUILD=overwrite` rewrites those.

#[test]
fn wrong_kernels_are_refused() {
    let specs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ops.yaml");
    // SAFETY: this is the only test here, so no other thread reads the environment.
    unsafe { std::env::set_var("OPSMITH_OP_DEFS", specs) };
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
