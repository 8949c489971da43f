//! What the back ends call the language's functions.

use opsmith_signature::Comparison;
use opsmith_spec::model::Prim;

/// The name of a function in the `real` and `int` modules of the kernel crate, and of its CUDA prelude.
pub fn function(prim: Prim) -> String {
    let name = match prim {
        Prim::Compare(Comparison::Less) => "lt",
        Prim::Compare(Comparison::LessEqual) => "le",
        Prim::Compare(Comparison::Greater) => "gt",
        Prim::Compare(Comparison::GreaterEqual) => "ge",
        Prim::Compare(Comparison::Equal) => "eq",
        Prim::Compare(Comparison::NotEqual) => "ne",
        Prim::FloorDiv => "floor_div",
        Prim::Mod => "floor_mod",
        Prim::IsNan => "is_nan",
        Prim::IsInf => "is_inf",
        Prim::ToInt => "to_int",
        Prim::BitAnd => "bit_and",
        Prim::BitOr => "bit_or",
        Prim::BitXor => "bit_xor",
        Prim::ShiftLeft => "shift_left",
        Prim::ShiftRight => "shift_right",
        Prim::Cast(_) => "cast",
        _ => return format!("{prim:?}").to_lowercase(),
    };
    name.to_owned()
}
