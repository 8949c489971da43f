//! What a type in the function's signature is, going by its spelling.

use syn::{GenericArgument, PathArguments, Type};

pub struct Form {
    pub is_optional: bool,
    pub container: Container,
    /// The last name of the element's path: `T`, `f32` or `str`.
    pub element: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Container {
    /// `T`
    Value,
    /// `&T`
    Reference { is_mutable: bool },
    /// `&[T]`
    Slice { is_mutable: bool },
    /// `ArrayView1<T>`, or if borrowed `&ArrayView1<T>` and `&ArrayRef1<T>`.
    View { rank: Rank, is_mutable: bool, is_borrowed: bool },
    /// `Vec<T>`
    Vec,
    /// `Array1<T>`
    Array(Rank),
}

/// None for `IxDyn`.
pub type Rank = Option<usize>;

impl Form {
    pub fn of(ty: &Type) -> Option<Self> {
        let (is_optional, ty) = wrapped(ty, "Option").map_or((false, ty), |inner| (true, inner));
        let (container, element) = match plain(ty) {
            Type::Reference(reference) => {
                borrowed(&reference.elem, reference.mutability.is_some())?
            }
            ty => owned(ty)?,
        };
        let (element, arguments) = named(element)?;
        // A view that is borrowed inside an `Option` would not live until the call.
        let is_temporary =
            is_optional && matches!(container, Container::View { is_borrowed: true, .. });
        (arguments.is_empty() && !is_temporary).then_some(Self { is_optional, container, element })
    }
}

impl Container {
    pub fn is_mutable(self) -> bool {
        use Container::{Reference, Slice, View};
        matches!(self, Reference { is_mutable } | Slice { is_mutable } | View { is_mutable, .. } if is_mutable)
    }

    pub fn has_rank(self, wanted: usize) -> bool {
        match self {
            Self::Value | Self::Reference { .. } => wanted == 0,
            Self::Slice { .. } | Self::Vec => wanted == 1,
            Self::View { rank, .. } | Self::Array(rank) => rank.is_none_or(|rank| rank == wanted),
        }
    }
}

fn borrowed(ty: &Type, is_mutable: bool) -> Option<(Container, &Type)> {
    if let Type::Slice(slice) = plain(ty) {
        return Some((Container::Slice { is_mutable }, &slice.elem));
    }
    let family = if is_mutable { "ArrayViewMut" } else { "ArrayView" };
    Some(match array(ty, "ArrayRef").or_else(|| array(ty, family)) {
        Some((rank, element)) => (Container::View { rank, is_mutable, is_borrowed: true }, element),
        None => (Container::Reference { is_mutable }, ty),
    })
}

fn owned(ty: &Type) -> Option<(Container, &Type)> {
    let view = |family, is_mutable| {
        let (rank, element) = array(ty, family)?;
        Some((Container::View { rank, is_mutable, is_borrowed: false }, element))
    };
    (view("ArrayView", false).or_else(|| view("ArrayViewMut", true)))
        .or_else(|| array(ty, "Array").map(|(rank, element)| (Container::Array(rank), element)))
        .or_else(|| wrapped(ty, "Vec").map(|element| (Container::Vec, element)))
        .or(Some((Container::Value, ty)))
}

/// The rank and the element of `Family2<T>`, `FamilyD<T>` or `Family<T, Ix2>`.
fn array<'a>(ty: &'a Type, family: &str) -> Option<(Rank, &'a Type)> {
    let (name, arguments) = named(ty)?;
    let (suffix, element) = match (name.strip_prefix(family)?, &arguments[..]) {
        ("", &[element, axes]) => (named(axes)?.0.strip_prefix("Ix")?.to_owned(), element),
        (suffix, &[element]) => (suffix.to_owned(), element),
        _ => return None,
    };
    let rank = if ["D", "Dyn"].contains(&&*suffix) { None } else { Some(suffix.parse().ok()?) };
    Some((rank, element))
}

/// The first argument of `Wrapper<..>`.
pub fn wrapped<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    named(ty).filter(|(name, _)| name == wrapper)?.1.first().copied()
}

/// The last name of a path, and its type arguments.
fn named(ty: &Type) -> Option<(String, Vec<&Type>)> {
    let Type::Path(path) = plain(ty) else { return None };
    let last = path.path.segments.last()?;
    let mut types = Vec::new();
    if let PathArguments::AngleBracketed(list) = &last.arguments {
        for argument in &list.args {
            if let GenericArgument::Type(ty) = argument {
                types.push(ty);
            }
        }
    }
    Some((last.ident.to_string(), types))
}

/// Without parentheses, or the invisible ones that `macro_rules` adds.
pub fn plain(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => plain(&group.elem),
        Type::Paren(paren) => plain(&paren.elem),
        _ => ty,
    }
}
