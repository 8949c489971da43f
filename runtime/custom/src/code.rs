//! What the user's side gives: a loop over a block, for each combination of dtypes.

use opsmith_kernel::abi::DType;

use crate::Block;

/// Runs the kernel for each row of a block. If one fails, it calls [`Block::fail`] and stops.
pub type Entry = unsafe extern "C-unwind" fn(&Block);

pub struct Code {
    /// From the narrowest dtypes to the widest, with the last variable changing fastest.
    pub instances: &'static [Instance],
    /// A bit for each return that the code always writes whole, so that it needs no zeros first.
    pub returned: u64,
    /// A bit for each return that the code leaves alone unless it is wanted.
    pub skippable: u64,
}

pub struct Instance {
    /// For each type variable, and then for `float` if the op uses it.
    pub dtypes: &'static [DType],
    pub entry: Entry,
}

/// Stands for the op whose name and types have this hash.
pub struct Key<const HASH: u64>;

/// How a library finds a `#[custom_op]`, whatever its crate and module.
///
/// The macro implements this for the op's [`Key`], with a `Marker` of its own, which the orphan rule
/// asks for. The library leaves the marker to inference, which finds the one implementation.
///
/// # Safety
/// The code must use its slots as the types of that op say.
pub unsafe trait Provides<Marker> {
    const CODE: &'static Code;
}
