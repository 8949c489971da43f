//! What generated code links: the ABI, vectors, maths and the stage driver.

pub mod abi;
