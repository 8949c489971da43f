//! An empty table, until `cargo xtask gen` writes the standard ops here.

use opsmith_kernel::abi;

pub fn library() -> &'static abi::Library {
    static LIBRARY: abi::Library = abi::Library {
        version: abi::VERSION,
        struct_size: size_of::<abi::Library>() as u32,
        op_count: 0,
        ops: std::ptr::dangling(),
    };
    &LIBRARY
}
