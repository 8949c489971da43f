//! An op's functions: `name`, `name_` and `name::gradient`.

use opsmith_signature::{Arg, ArgId, ArgType, Element, Gradient, TensorType};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use crate::interface::{Interface, fixed_rank};
use crate::items::{Field, Record, doc};

/// A function's parameter, and how it becomes a `Value`.
struct Input {
    /// None for a `dtype` attribute, which is a type parameter.
    parameter: Option<TokenStream>,
    value: TokenStream,
}

pub fn call(op: &Interface) -> TokenStream {
    let (name, module) = (&op.name, op.module());
    let (parameters, values) = split(inputs(op, &module, false));
    let results = op.result_record();
    let (slots, outputs) = slots(op, &results.fields);
    let (ty, value) = match &results.fields[..] {
        [only] => (only.ty(op), only.taken()),
        _ => (results.ty(op, &module), results.value(&module)),
    };
    let (generics, docs) = (op.generics(&module), doc(&op.description()));
    let handle = &op.handle;
    quote! {
        #docs
        pub fn #name #generics(#(#parameters),*) -> ::opsmith::call::Result<#ty> {
            #slots
            #module::#handle.call(&[#(#values),*], #outputs)?;
            Ok(#value)
        }
    }
}

pub fn in_place(op: &Interface, name: &Ident) -> TokenStream {
    let (signature, module) = (op.signature, op.module());
    let (parameters, values) = split(inputs(op, &module, true));
    let fields = op.result_record().fields;
    let (slots, outputs) = slots(op, &fields);
    let is_written = |position| signature.inplace.iter().any(|pair| pair.0.0 == position);
    let rest = fields.iter().enumerate().filter(|(position, _)| !is_written(*position));
    let (types, taken): (Vec<_>, Vec<_>) = rest.map(|(_, it)| (it.ty(op), it.taken())).unzip();
    let (ty, value) = match (&types[..], &taken[..]) {
        ([ty], [value]) => (ty.clone(), value.clone()),
        _ => (quote!((#(#types),*)), quote!((#(#taken),*))),
    };
    let pairs = signature.inplace.iter().map(|(result, arg)| {
        format!("`{}` into `{}`", signature.returns[result.0].name, signature.args[arg.0].name)
    });
    let pairs = pairs.collect::<Vec<_>>().join(", and ");
    let docs = doc(&format!("As `{}`, but writes {pairs}.", signature.name));
    let (generics, handle) = (op.generics(&module), &op.handle);
    quote! {
        #docs
        pub fn #name #generics(#(#parameters),*) -> ::opsmith::call::Result<#ty> {
            #slots
            #module::#handle.call_in_place(&[#(#values),*], #outputs)?;
            Ok(#value)
        }
    }
}

/// The function and the struct that it gives, for the op's module.
pub fn gradient(op: &Interface, link: &Gradient) -> TokenStream {
    let (signature, module, mut names) = (op.signature, quote!(self), op.names.clone());
    let (mut parameters, values) = split(inputs(op, &module, false));
    let results = op.result_record().fields;
    let is_float = |field: &Field| signature.is_float(field.tensor.element);
    let has_several = results.iter().filter(|field| is_float(field)).count() > 1;
    let mut upstream = Vec::new();
    for (field, result) in results.iter().zip(&signature.returns) {
        let name = names.fresh(&format!("grad_{}", result.name));
        let input = tensor(op, &name, field.tensor, has_several || field.is_optional);
        upstream.push(if is_float(field) { input.value } else { value(quote!(NONE)) });
        parameters.extend(input.parameter.filter(|_| is_float(field)));
    }

    let field = |&ArgId(position): &ArgId| {
        let arg = &signature.args[position];
        let (name, slot) = (op.args[position].clone(), names.fresh(&format!("d_{}", arg.name)));
        let tensor = arg.tensor().expect("only tensors have gradients");
        Field { name, slot, tensor, is_optional: arg.optional }
    };
    let fields = link.returns.iter().map(field).collect();
    let gradients = Record { name: op.gradients.clone(), fields };
    let (result_slots, results) = slots(op, &results);
    let (gradient_slots, outputs) = slots(op, &gradients.fields);
    let definition = gradients.definition(op, "The gradient of each float argument.");
    let (ty, value) = (gradients.ty(op, &module), gradients.value(&module));
    let (generics, handle) = (op.generics(&module), &op.handle);
    let none = if has_several { " None stands for zeros." } else { "" };
    let docs =
        doc(&format!("Takes the op's arguments, then a gradient for each float result.{none}"));
    quote! {
        #definition

        #docs
        pub fn gradient #generics(#(#parameters),*) -> ::opsmith::call::Result<#ty> {
            #result_slots
            #gradient_slots
            #module::#handle.gradient(&[#(#values),*], #results, &[#(#upstream),*], #outputs)?;
            Ok(#value)
        }
    }
}

fn inputs(op: &Interface, module: &TokenStream, in_place: bool) -> Vec<Input> {
    let input = |(position, Arg { ty, optional, .. }): (usize, &Arg)| {
        let name = &op.args[position];
        let is_written = in_place && op.signature.inplace.iter().any(|pair| pair.1.0 == position);
        let (ty, kind) = match ty {
            ArgType::Tensor(ty) if is_written => return destination(op, name, ty, *optional),
            ArgType::Tensor(ty) => return tensor(op, name, ty, *optional),
            ArgType::DType(var) => {
                let element = op.element(Element::Var(*var));
                return Input { parameter: None, value: value(quote!(dtype::<#element>())) };
            }
            ArgType::Literal(_) => {
                let choices = &op.enums[position];
                return literal(name, &quote!(#module::#choices), *optional);
            }
            ArgType::Int => (quote!(i64), quote!(int)),
            ArgType::Float => (quote!(f64), quote!(float)),
            ArgType::Bool => (quote!(bool), quote!(bool)),
        };
        match optional {
            true => optional_input(name, &ty, &value(kind)),
            false => {
                Input { parameter: Some(quote!(#name: #ty)), value: value(quote!(#kind(#name))) }
            }
        }
    };
    op.signature.args.iter().enumerate().map(input).collect()
}

/// An optional one is a plain view, since `None` would leave a generic type unknown.
fn tensor(op: &Interface, name: &Ident, ty: &TensorType, is_optional: bool) -> Input {
    if is_optional {
        return optional_input(name, &op.array("ArrayView", ty), &value(quote!(tensor)));
    }
    let arguments = tensor_arguments(op, ty);
    Input {
        parameter: Some(quote!(#name: impl ::opsmith::call::Tensor<#arguments>)),
        value: value(quote!(tensor(::opsmith::call::Tensor::as_view(&#name)))),
    }
}

fn destination(op: &Interface, name: &Ident, ty: &TensorType, is_optional: bool) -> Input {
    if is_optional {
        return optional_input(name, &op.array("ArrayViewMut", ty), &value(quote!(destination)));
    }
    let arguments = tensor_arguments(op, ty);
    Input {
        parameter: Some(quote!(mut #name: impl ::opsmith::call::TensorMut<#arguments>)),
        value: value(quote!(destination(::opsmith::call::TensorMut::as_view_mut(&mut #name)))),
    }
}

fn tensor_arguments(op: &Interface, ty: &TensorType) -> TokenStream {
    let (element, rank) = (op.element(ty.element), fixed_rank(ty).map(Literal::usize_unsuffixed));
    let rank = rank.map(|rank| quote!(, Dim: ::opsmith::call::Rank<#rank>));
    quote!(#element #rank)
}

fn literal(name: &Ident, choices: &TokenStream, is_optional: bool) -> Input {
    if is_optional {
        let text = value(quote!(text(#name.as_str())));
        return optional_input(name, choices, &quote!(|#name| #text));
    }
    Input {
        parameter: Some(quote!(#name: impl ::opsmith::call::Choice<#choices>)),
        value: value(quote!(text(::opsmith::call::Choice::as_str(&#name)))),
    }
}

fn optional_input(name: &Ident, ty: &TokenStream, convert: &TokenStream) -> Input {
    let none = value(quote!(NONE));
    Input {
        parameter: Some(quote!(#name: Option<#ty>)),
        value: quote!(#name.map_or(#none, #convert)),
    }
}

fn value(constructor: TokenStream) -> TokenStream {
    quote!(::opsmith::call::private::Value::#constructor)
}

fn split(inputs: Vec<Input>) -> (Vec<TokenStream>, Vec<TokenStream>) {
    let parameters = inputs.iter().filter_map(|input| input.parameter.clone()).collect();
    (parameters, inputs.into_iter().map(|input| input.value).collect())
}

/// The statements that make a slot for each field, and the list of them.
fn slots(op: &Interface, fields: &[Field]) -> (TokenStream, TokenStream) {
    let names: Vec<_> = fields.iter().map(|field| &field.slot).collect();
    let elements = fields.iter().map(|field| op.element(field.tensor.element));
    let slots = quote!(#(let mut #names = ::opsmith::call::private::Slot::<#elements>::EMPTY;)*);
    (slots, quote!(&mut [#(&mut #names),*]))
}
