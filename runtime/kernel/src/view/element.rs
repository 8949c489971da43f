//! Dtypes as types, and how much a kernel knows about a tensor when it is compiled.

use core::marker::PhantomData;

use crate::abi::DType;

pub trait Element: Copy {
    const DTYPE: DType;
    const BYTES: usize = Self::DTYPE.bytes();
}

pub trait Access: Copy {
    /// The access to use, in the same variant of a kernel, for a tensor whose dtype is always `E`.
    type Fixed<E: Element>: Access;
    /// The same, for a tensor with a float dtype of its own, such as weights beside half activations.
    type Other: Access;
    /// The element of a dense access. It means nothing otherwise.
    type Element: Element;
    const DTYPE: Option<DType>;
    const DENSE: bool = Self::DTYPE.is_some();
    const IS_MIXED: bool = false;
}

/// The dtype is `E`, and the elements of a row are adjacent.
#[derive(Clone, Copy)]
pub struct Dense<E>(PhantomData<E>);

/// The dtype and the strides are known only at run time.
#[derive(Clone, Copy)]
pub struct Any;

/// As [`Any`], within a dense variant. Most of its vectors are whole, so narrow floats get quick paths.
#[derive(Clone, Copy)]
pub struct Mixed;

impl<E: Element> Access for Dense<E> {
    type Fixed<X: Element> = Dense<X>;
    type Other = Mixed;
    type Element = E;
    const DTYPE: Option<DType> = Some(E::DTYPE);
}

impl Access for Any {
    type Fixed<X: Element> = Any;
    type Other = Any;
    type Element = U8;
    const DTYPE: Option<DType> = None;
}

impl Access for Mixed {
    type Fixed<X: Element> = Mixed;
    type Other = Mixed;
    type Element = U8;
    const DTYPE: Option<DType> = None;
    const IS_MIXED: bool = true;
}

macro_rules! elements {
    ($($name:ident = $dtype:ident),*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Element for $name {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(Bool = Bool, I8 = Int8, U8 = UInt8, I16 = Int16, I32 = Int32, I64 = Int64);
elements!(F16 = Float16, BF16 = BFloat16, F32 = Float32, F64 = Float64);
elements!(E4M3 = Float8E4M3Fn, E5M2 = Float8E5M2);

/// Evaluates `$body` with `$E` as the element of a run-time dtype. Other dtypes give `$otherwise`.
macro_rules! with_element {
    (floats $($rest:tt)*) => { with_element!([E4M3 E5M2 F16 BF16 F32 F64] $($rest)*) };
    (integers $($rest:tt)*) => { with_element!([Bool I8 U8 I16 I32 I64] $($rest)*) };
    (all $($rest:tt)*) => { with_element!([Bool I8 U8 I16 I32 I64 E4M3 E5M2 F16 BF16 F32 F64] $($rest)*) };
    ([$($element:ident)*] $dtype:expr, $E:ident => $body:expr $(, else $otherwise:expr)?) => {
        match $dtype {
            $(<$crate::view::$element as Element>::DTYPE => {
                type $E = $crate::view::$element;
                $body
            })*
            $(_ => $otherwise,)?
        }
    };
}
