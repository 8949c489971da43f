//! The types and constants in an op's module, and the docs.

use opsmith_signature::{Arg, ArgType, Constant, Element, TensorType};
use opsmith_spec::print;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use crate::interface::{Interface, Parameter, array_alias, rust_type};
use crate::names::{Names, camel_case};

/// A struct of arrays.
pub struct Record<'a> {
    pub name: Ident,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub name: Ident,
    /// The variable that a call fills.
    pub slot: Ident,
    pub tensor: &'a TensorType,
    pub is_optional: bool,
}

/// All that the op's module holds, but for its gradient.
pub fn items(op: &Interface) -> TokenStream {
    let results = op.result_record();
    let results = (results.fields.len() > 1).then(|| results.definition(op, "The op's results."));
    let bounds = op.parameters.iter().filter_map(|parameter| bound(op, parameter));
    let mut names = op.names.clone();
    let mut attributes = TokenStream::new();
    for (arg, choices) in op.signature.args.iter().zip(&op.enums) {
        let mut variants = Vec::new();
        if let (ArgType::Literal(texts), Some(choices)) = (&arg.ty, choices) {
            variants = variants_of(texts);
            attributes.extend(enumeration(arg, choices, texts, &variants));
        }
        if let Some((ty, value)) = default(arg, choices.as_ref(), &variants) {
            let name = names.fresh(&arg.name.to_uppercase());
            let docs = doc(&format!("The default of `{}`.", arg.name));
            attributes.extend(quote!(#docs pub const #name: #ty = #value;));
        }
    }
    quote!(#results #(#bounds)* #attributes)
}

/// The user's text must stay text: no line of it may start a doctest, or be refused by rustc.
pub fn doc(text: &str) -> TokenStream {
    let lines = text.lines().map(|line| {
        let is_odd = |it: char| {
            it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let words: Vec<_> = line.split(is_odd).flat_map(str::split_whitespace).collect();
        format!(" {}", words.join(" ").replace("```", r"\`\`\`").replace("~~~", r"\~\~\~"))
    });
    quote!(#(#[doc = #lines])*)
}

impl<'a> Interface<'a> {
    pub fn result_record(&self) -> Record<'a> {
        let signature = self.signature;
        let fields = signature.returns.iter().zip(&self.returns).map(|(result, name)| Field {
            name: name.clone(),
            slot: name.clone(),
            tensor: &result.ty,
            is_optional: signature.may_be_none(result),
        });
        Record { name: self.results.clone(), fields: fields.collect() }
    }

    /// The spec's `doc`, and its types, which say more of the shapes than Rust's can.
    pub fn description(&self) -> String {
        let signature = self.signature;
        let args = signature.args.iter().map(|arg| (&arg.name, print::arg_type(signature, arg)));
        let returns =
            signature.returns.iter().map(|it| (&it.name, print::return_type(signature, it)));
        let item = |(name, ty)| format!("- `{name}: {ty}`\n");
        let (args, returns): (String, String) =
            (args.map(item).collect(), returns.map(item).collect());
        let doc = signature.doc.as_ref().map(|doc| format!("{doc}\n\n")).unwrap_or_default();
        format!("{doc}Takes:\n{args}\nGives:\n{returns}")
    }
}

impl Record<'_> {
    /// It has a type parameter for each element type that is not fixed.
    pub fn definition(&self, op: &Interface, about: &str) -> TokenStream {
        let (name, docs, varying) = (&self.name, doc(about), self.varying(op));
        let mut names = op.names.clone();
        let parameters: Vec<_> = (varying.iter())
            .map(|&element| {
                op.parameter(element).map_or_else(|| names.fresh("F"), |it| it.name.clone())
            })
            .collect();
        let fields = self.fields.iter().map(|field| {
            let own = varying.iter().zip(&parameters).find(|it| *it.0 == field.tensor.element);
            let element =
                own.map_or_else(|| op.element(field.tensor.element), |(_, it)| quote!(#it));
            let (name, ty) = (&field.name, field.ty_of(&element));
            quote!(pub #name: #ty)
        });
        quote! {
            #docs
            #[derive(Clone, Debug, PartialEq)]
            pub struct #name<#(#parameters),*> { #(#fields),* }
        }
    }

    pub fn ty(&self, op: &Interface, module: &TokenStream) -> TokenStream {
        let (name, elements) = (&self.name, self.varying(op).into_iter().map(|it| op.element(it)));
        quote!(#module::#name<#(#elements),*>)
    }

    pub fn value(&self, module: &TokenStream) -> TokenStream {
        let (name, names) = (&self.name, self.fields.iter().map(|field| &field.name));
        let values = self.fields.iter().map(Field::taken);
        quote!(#module::#name { #(#names: #values),* })
    }

    fn varying(&self, op: &Interface) -> Vec<Element> {
        let parameters = op.parameters.iter().map(|parameter| parameter.element);
        let elements = parameters.filter(|it| *it != Element::Compute).chain([Element::Compute]);
        elements.filter(|&it| self.fields.iter().any(|field| field.tensor.element == it)).collect()
    }
}

impl Field<'_> {
    pub fn ty(&self, op: &Interface) -> TokenStream {
        self.ty_of(&op.element(self.tensor.element))
    }

    /// Its value, once the slot is filled.
    pub fn taken(&self) -> TokenStream {
        let slot = &self.slot;
        if self.is_optional { quote!(#slot.optional()) } else { quote!(#slot.array()) }
    }

    fn ty_of(&self, element: &TokenStream) -> TokenStream {
        let array = array_alias("Array", self.tensor);
        if self.is_optional { quote!(Option<#array<#element>>) } else { quote!(#array<#element>) }
    }
}

fn bound(op: &Interface, parameter: &Parameter) -> Option<TokenStream> {
    let name = parameter.own_bound.as_ref()?;
    let family = match op.signature.is_float(parameter.element) {
        _ if parameter.dtypes.iter().any(|dtype| dtype.is_float8()) => quote!(Stored),
        true => quote!(Float),
        false => quote!(Int),
    };
    let types = parameter.dtypes.iter().map(|&dtype| rust_type(dtype));
    let docs = doc(&format!("The types that `{}` stands for.", parameter.name));
    Some(quote!(#docs pub trait #name: ::opsmith::#family {} #(impl #name for #types {})*))
}

fn variants_of(texts: &[String]) -> Vec<Ident> {
    let mut names = Names::of_variants();
    texts.iter().map(|text| names.fresh(&camel_case(text, "Is"))).collect()
}

fn enumeration(arg: &Arg, name: &Ident, texts: &[String], variants: &[Ident]) -> TokenStream {
    let docs = doc(&format!("The choices of `{}`.", arg.name));
    let variant_docs = texts.iter().map(|text| doc(&format!("`{text:?}`")));
    quote! {
        #docs
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum #name { #(#variant_docs #variants),* }

        impl #name {
            /// As the spec writes it.
            pub const fn as_str(self) -> &'static str {
                match self { #(Self::#variants => #texts),* }
            }
        }

        impl ::opsmith::call::Choice<#name> for #name {
            fn as_str(&self) -> &str {
                #name::as_str(*self)
            }
        }
    }
}

/// The type and value of an attribute's default, as its parameter takes it.
fn default(
    arg: &Arg,
    choices: Option<&Ident>,
    variants: &[Ident],
) -> Option<(TokenStream, TokenStream)> {
    let (ty, value) = match arg.default? {
        Constant::None => return None,
        Constant::Bool(value) => (quote!(bool), quote!(#value)),
        Constant::Int(value) => (quote!(i64), quote!(#value)),
        Constant::FloatBits(bits) if f64::from_bits(bits).is_finite() => {
            let value = Literal::f64_unsuffixed(f64::from_bits(bits));
            (quote!(f64), quote!(#value))
        }
        Constant::FloatBits(bits) => (quote!(f64), quote!(f64::from_bits(#bits))),
        Constant::Choice(position) => {
            let variant = variants.get(position)?;
            (quote!(#choices), quote!(#choices::#variant))
        }
    };
    Some(if arg.optional { (quote!(Option<#ty>), quote!(Some(#value))) } else { (ty, value) })
}
