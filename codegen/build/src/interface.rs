//! How one op looks in Rust: its names, and the types of its tensors.

use opsmith_signature::{ArgType, DType, Element, Signature, TensorType, TypeVarId};
use opsmith_spec::kernel::rust::MOST_FIXED_AXES;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::names::{Names, camel_case};

pub struct Interface<'a> {
    pub signature: &'a Signature,
    /// Of the function, and of the module that holds its types.
    pub name: Ident,
    pub args: Vec<Ident>,
    pub returns: Vec<Ident>,
    /// All names that are taken, in the op's functions and in its module.
    pub names: Names,
    /// By argument, the enum of a `Literal`.
    pub enums: Vec<Option<Ident>>,
    pub parameters: Vec<Parameter>,
    pub results: Ident,
    pub gradients: Ident,
    /// The static in the op's module that calls go through.
    pub handle: Ident,
}

/// A type parameter of the op's functions.
pub struct Parameter {
    pub name: Ident,
    pub element: Element,
    /// The name of a trait in the op's module, unless `opsmith` has one for these dtypes.
    pub own_bound: Option<Ident>,
    pub dtypes: Vec<DType>,
}

impl<'a> Interface<'a> {
    pub fn new(signature: &'a Signature, name: Ident) -> Self {
        let mut names = Names::default();
        let args = names.claim(signature.args.iter().map(|arg| &*arg.name));
        let returns = names.claim(signature.returns.iter().map(|result| &*result.name));
        let mut parameters = Vec::new();
        for (position, var) in signature.type_vars.iter().enumerate() {
            let element = Element::Var(TypeVarId(position));
            let is_chosen = arg_types(signature).any(|ty| ty.element == element)
                || signature.args.iter().any(|arg| arg.ty == ArgType::DType(TypeVarId(position)));
            if var.dtypes.len() > 1 && is_chosen {
                let is_usual = var.dtypes.len() == 4
                    && var.dtypes.iter().all(|dtype| dtype.is_float() && !dtype.is_float8());
                let name = names.fresh(&var.name);
                let own_bound = (!is_usual).then(|| names.fresh(&format!("{}Dtype", var.name)));
                parameters.push(Parameter { name, element, own_bound, dtypes: var.dtypes.clone() });
            }
        }
        let (results, gradients) = (names.fresh("Results"), names.fresh("Gradients"));
        let enums = signature.args.iter().map(|arg| {
            let is_literal = matches!(arg.ty, ArgType::Literal(_));
            is_literal.then(|| names.fresh(&camel_case(&arg.name, "Choice")))
        });
        let (enums, handle) = (enums.collect(), names.fresh("OP"));
        let mut interface = Self {
            signature,
            name,
            args,
            returns,
            names,
            enums,
            parameters,
            results,
            gradients,
            handle,
        };
        let takes_float = arg_types(signature).any(|ty| ty.element == Element::Compute);
        if takes_float && interface.deciders().is_empty() {
            let (name, dtypes) = (interface.names.fresh("F"), vec![DType::Float32, DType::Float64]);
            let element = Element::Compute;
            interface.parameters.push(Parameter { name, element, own_bound: None, dtypes });
        }
        interface
    }

    /// The path to the op's module, from beside it.
    pub fn module(&self) -> TokenStream {
        let name = &self.name;
        quote!(self::#name)
    }

    /// The type parameters with their bounds. `module` is the path to the op's module.
    pub fn generics(&self, module: &TokenStream) -> TokenStream {
        let tensors =
            arg_types(self.signature).chain(self.signature.returns.iter().map(|it| &it.ty));
        let has_float = tensors.into_iter().any(|ty| ty.element == Element::Compute);
        let bounded =
            self.parameters.iter().map(|Parameter { name, element, own_bound, .. }| {
                let bound = match own_bound {
                    Some(bound) => quote!(#module::#bound),
                    None if *element == Element::Compute => quote!(::opsmith::call::Compute),
                    None => quote!(::opsmith::Float),
                };
                let decides = has_float && self.signature.is_float(*element);
                let precision = decides.then(|| quote!(+ ::opsmith::call::Precision));
                quote!(#name: #bound #precision)
            });
        quote!(<#(#bounded),*>)
    }

    pub fn element(&self, element: Element) -> TokenStream {
        if let Some(Parameter { name, .. }) = self.parameter(element) {
            return quote!(#name);
        }
        if let Some(dtype) = self.fixed_dtype(element) {
            return rust_type(dtype);
        }
        let mut computes = self.deciders().into_iter().map(|element| {
            let element = self.element(element);
            quote!(<#element as ::opsmith::call::Precision>::Compute)
        });
        let first = computes.next().unwrap_or(quote!(f32));
        computes.fold(first, |a, b| quote!(<#a as ::opsmith::call::Compute>::With<#b>))
    }

    /// `Array2<T>` or the like, for the kind `Array`.
    pub fn array(&self, kind: &str, ty: &TensorType) -> TokenStream {
        let (alias, element) = (array_alias(kind, ty), self.element(ty.element));
        quote!(#alias<#element>)
    }

    pub fn parameter(&self, element: Element) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.element == element)
    }

    /// A type variable that no argument chooses has the dtype that the runtime gives it.
    fn fixed_dtype(&self, element: Element) -> Option<DType> {
        match element {
            Element::Fixed(dtype) => Some(dtype),
            Element::Compute => None,
            Element::Var(var) => Some(self.signature.type_vars[var.0].unbound_dtype()),
        }
    }

    /// The element types that can make a call compute in float64.
    fn deciders(&self) -> Vec<Element> {
        let required = self.signature.args.iter().filter(|arg| !arg.optional);
        let returns = self.signature.returns.iter().filter(|result| result.like.is_none());
        let tensors = required.filter_map(|arg| arg.tensor()).chain(returns.map(|it| &it.ty));
        let mut deciders = Vec::new();
        for element in tensors.map(|ty| ty.element).filter(|it| *it != Element::Compute) {
            let may_be_wide = match self.parameter(element) {
                Some(parameter) => parameter.dtypes.contains(&DType::Float64),
                None => self.fixed_dtype(element) == Some(DType::Float64),
            };
            if may_be_wide && !deciders.contains(&element) {
                deciders.push(element);
            }
        }
        deciders
    }
}

/// None where the number of axes is not known, or is more than `ndarray` has a type for.
pub fn fixed_rank(ty: &TensorType) -> Option<usize> {
    Some(ty.axes.len()).filter(|&rank| !ty.batched && rank <= MOST_FIXED_AXES)
}

pub fn array_alias(kind: &str, ty: &TensorType) -> TokenStream {
    let rank = fixed_rank(ty).map_or("D".to_owned(), |rank| rank.to_string());
    let alias = format_ident!("{kind}{rank}");
    quote!(::opsmith::ndarray::#alias)
}

pub fn rust_type(dtype: DType) -> TokenStream {
    match dtype {
        DType::Bool => quote!(bool),
        DType::Int8 => quote!(i8),
        DType::UInt8 => quote!(u8),
        DType::Int16 => quote!(i16),
        DType::Int32 => quote!(i32),
        DType::Int64 => quote!(i64),
        DType::Float16 => quote!(::opsmith::f16),
        DType::BFloat16 => quote!(::opsmith::bf16),
        DType::Float32 => quote!(f32),
        DType::Float64 => quote!(f64),
        DType::Float8E4M3Fn => quote!(::opsmith::f8e4m3fn),
        DType::Float8E5M2 => quote!(::opsmith::f8e5m2),
    }
}

fn arg_types(signature: &Signature) -> impl Iterator<Item = &TensorType> {
    signature.args.iter().filter_map(|arg| arg.tensor())
}
