//! The types of `Literal` attributes and of `float` tensors.

use crate::{Float, bf16, f8e4m3fn, f8e5m2, f16};

/// A value for the `Literal` attribute whose enum is `E`: one of its variants, or its string.
#[diagnostic::on_unimplemented(message = "expected a variant of `{E}` or a `&str`, not `{Self}`")]
pub trait Choice<E> {
    fn as_str(&self) -> &str;
}

impl<E> Choice<E> for &str {
    fn as_str(&self) -> &str {
        self
    }
}

/// A float dtype, with the type that a call on it computes in.
pub trait Precision {
    type Compute: Compute;
}

/// `f32` or `f64`: what the spec's type `float` can stand for.
pub trait Compute: Float + Precision<Compute = Self> {
    /// The compute type of a call that has tensors of both.
    type With<Other: Compute>: Compute;
}

impl Compute for f32 {
    type With<Other: Compute> = Other;
}

impl Compute for f64 {
    type With<Other: Compute> = f64;
}

macro_rules! precisions {
    ($($storage:ty => $compute:ty),*) => {
        $(impl Precision for $storage {
            type Compute = $compute;
        })*
    };
}

precisions!(f16 => f32, bf16 => f32, f32 => f32, f64 => f64);
precisions!(f8e4m3fn => f32, f8e5m2 => f32);
