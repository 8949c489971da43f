//! The form in which a formula is differentiated.
//!
//! It mirrors the checked op, with one difference: an index is named by its position. So two pieces
//! of maths that differ only in their index names are equal, and can be merged or shared.

pub mod affine;
pub mod algebra;
mod bounds;
mod export;
mod import;
mod program;
mod scope;
mod term;

pub use export::{Names, export};
pub use import::{import, import_axes};
pub use program::{Body, Local, Program, Update};
pub use scope::{Scope, conjuncts, margins};
pub use term::{Clause, Hint, Index, Kind, Substitution, Term};
