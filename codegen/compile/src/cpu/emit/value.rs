//! A printed value, in the cheapest form that holds it.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::block::grouped;
use crate::loops::graph::{Fold, Node, Ty};

#[derive(Clone)]
pub enum Value {
    /// The same in every lane.
    Scalar(TokenStream),
    Vector(TokenStream),
    /// Integers, of which lane `k` has `first + k * step`.
    Line {
        first: TokenStream,
        step: TokenStream,
    },
    /// Bools, as the set of lanes where they hold.
    Lanes(TokenStream),
}

impl Value {
    pub fn new(tokens: TokenStream, is_vector: bool) -> Self {
        if is_vector { Self::Vector(tokens) } else { Self::Scalar(tokens) }
    }

    pub fn varies(&self) -> bool {
        !matches!(self, Self::Scalar(_))
    }

    /// The value of the first lane of a line, or of a scalar.
    pub fn first(&self) -> TokenStream {
        match self {
            Self::Scalar(first) | Self::Line { first, .. } => first.clone(),
            _ => unreachable!("not a scalar or a line"),
        }
    }

    pub fn vector(&self, ty: Ty) -> TokenStream {
        match (self, ty) {
            (Self::Vector(tokens), _) => tokens.clone(),
            (Self::Line { first, step }, _) => quote!(V::ramp(#first, #step)),
            (Self::Lanes(lanes), _) => quote!(V::mask(#lanes)),
            (Self::Scalar(tokens), Ty::Bool) => quote!(V::Mask::splat(#tokens)),
            (Self::Scalar(tokens), Ty::Int) => quote!(V::Int::splat(#tokens)),
            (Self::Scalar(tokens), Ty::Divisor) => quote!(Divisor::<V>::splat(#tokens)),
            (Self::Scalar(tokens), _) => quote!(V::splat(#tokens)),
        }
    }

    pub fn lifted(&self, ty: Ty, is_vector: bool) -> TokenStream {
        if is_vector { self.vector(ty) } else { self.first() }
    }

    /// The lanes where a bool holds.
    pub fn lanes(&self) -> TokenStream {
        if let Self::Lanes(lanes) = self {
            return lanes.clone();
        }
        let mask = self.vector(Ty::Bool);
        quote!(V::lanes(#mask))
    }
}

/// The type of a real, as a scalar or as a vector.
pub fn real_type(is_vector: bool) -> TokenStream {
    if is_vector { quote!(V) } else { quote!(V::Scalar) }
}

pub fn int(value: i64) -> TokenStream {
    let literal = Literal::u64_unsuffixed(value.unsigned_abs());
    match value {
        i64::MIN => quote!(i64::MIN),
        i64::MAX => quote!(i64::MAX),
        0.. => quote!(#literal),
        _ => grouped(quote!(-#literal)),
    }
}

pub fn float(value: f64) -> TokenStream {
    let magnitude = match value.abs() {
        nan if nan.is_nan() => return quote!(f64::NAN),
        f64::INFINITY => quote!(f64::INFINITY),
        finite => format!("{finite:?}").parse().expect("Rust reads its own floats"),
    };
    if value.is_sign_negative() { grouped(quote!(-#magnitude)) } else { magnitude }
}

/// A number's own value, or what fills the lanes where a value is not needed.
pub fn constant(number: f64, ty: Ty, is_vector: bool) -> TokenStream {
    let (real, float) = (real_type(is_vector), float(number));
    match ty {
        Ty::Real => quote!(#real::constant(#float)),
        Ty::Wide => quote!(f64::constant(#float)),
        Ty::Int => Value::Scalar(int(number as i64)).lifted(ty, is_vector),
        Ty::Bool => Value::Scalar(if number == 0.0 { quote!(false) } else { quote!(true) })
            .lifted(ty, is_vector),
        Ty::Divisor => quote!(Divisor::new(#real::constant(1.0))),
    }
}

/// Each lane of `then` where the mask holds, and of `otherwise` elsewhere.
pub fn select(
    mask: &TokenStream,
    then: &TokenStream,
    otherwise: &TokenStream,
    ty: Ty,
) -> TokenStream {
    match ty {
        Ty::Int => quote!(int::select(#mask, #then, #otherwise)),
        Ty::Bool => quote!(Mask::choose(#mask, #then, #otherwise)),
        _ => quote!(real::select(#mask, #then, #otherwise)),
    }
}

pub fn identity(fold: Fold, ty: Ty, is_vector: bool) -> TokenStream {
    match fold.identity(ty) {
        Node::Int(value) => Value::Scalar(int(value)).lifted(ty, is_vector),
        Node::Float(bits) => constant(f64::from_bits(bits), ty, is_vector),
        _ => unreachable!("not a number"),
    }
}

/// The fold of a vector's lanes.
pub fn across_lanes(fold: Fold, ty: Ty, vector: &TokenStream) -> TokenStream {
    let function =
        format_ident!("reduce_{}{}", if ty == Ty::Int { "int_" } else { "" }, fold.name());
    quote!(V::#function(#vector))
}
