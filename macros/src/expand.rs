//! The loop over a block that calls the function, and the table of its instances.

use opsmith_signature::{ArgType, DType};
use opsmith_spec::kernel::{self, rust};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use crate::binding::{Binding, Kind, Use};
use crate::form::{Container, Rank};
use crate::specs::VARIABLE;
use crate::typing::Choice;

/// `specs` are the files whose change must rebuild the crate.
pub fn expand(binding: &Binding, specs: &[&str]) -> TokenStream {
    let Binding { signature, function, parameters, results, .. } = binding;
    let (name, generics) = (&function.ident, &binding.typing.generics);
    let (declared, _, bounds) = function.generics.split_for_impl();
    let bounds = bounds.into_iter().flat_map(|clause| &clause.predicates);
    let [block, row] = ["block", "row"].map(local);

    let setup = parameters.iter().chain(results).map(|it| setup(binding, it));
    let arguments = parameters.iter().map(argument);
    let mut call = quote!(#name::<#(#generics),*>(#(#arguments),*));
    if binding.is_fallible {
        let error = local("error");
        let fail = quote_spanned!(function.output.span()=> ::opsmith::glue::fail(#block, #error));
        call = quote!(match #call {
            ::core::result::Result::Ok(#row) => #row,
            ::core::result::Result::Err(#error) => return #fail,
        });
    }
    let values = results.iter().map(|it| variable("value", it));
    let stores = results.iter().map(|it| store(binding, it));

    let instances = binding.typing.instances().into_iter().map(|instance| {
        let types = instance.of_generics.iter().map(|&dtype| primitive(dtype));
        let dtypes = instance.of_variables.iter().map(|it| format_ident!("{}", format!("{it:?}")));
        // A bound that a dtype does not meet is blamed on the function's own parameters.
        let types = types.map(|ty| respanned(ty, function.generics.span()));
        quote!(::opsmith::glue::Instance {
            dtypes: &[#(::opsmith::glue::DType::#dtypes),*],
            entry: __opsmith_rows::<#(#types),*>,
        })
    });
    let bit = |it: &Use| it.port.checked_sub(signature.args.len()).map_or(0, |at| 1u64 << at);
    let returned: u64 = results.iter().map(bit).sum();
    let optional = parameters.iter().filter(|it| it.form.is_optional);
    let skippable: u64 = optional.chain(results).map(bit).sum();
    let key = kernel::key(signature);

    // The driver gives each slot the type that the op with this key has, and `Binding` has checked the
    // function against the same op. That is why the `unsafe` code here is sound.
    quote! {
        #[allow(unused, non_snake_case, non_camel_case_types, clippy::all, clippy::pedantic)]
        const _: () = {
            #(const _: &[u8] = ::core::include_bytes!(#specs);)*
            const _: ::core::option::Option<&str> = ::core::option_env!(#VARIABLE);

            unsafe extern "C-unwind" fn __opsmith_rows #declared(#block: &::opsmith::glue::Block)
            where
                #(#generics: ::opsmith::Element,)*
                #(#bounds,)*
            {
                ::opsmith::glue::with_best_isa(#block, #[inline(always)] || unsafe {
                    #(#setup)*
                    for #row in 0..#block.rows() {
                        let (#(#values),*) = #call;
                        #(#stores)*
                    }
                });
            }

            static __OPSMITH_CODE: ::opsmith::glue::Code = ::opsmith::glue::Code {
                instances: &[#(#instances),*],
                returned: #returned,
                skippable: #skippable,
            };

            pub struct __OpsmithMarker;

            unsafe impl ::opsmith::glue::Provides<__OpsmithMarker> for ::opsmith::glue::Key<#key> {
                const CODE: &'static ::opsmith::glue::Code = &__OPSMITH_CODE;
            }
        };
    }
}

/// Reads a port's slot once, outside the loop.
fn setup(binding: &Binding, it: &Use) -> TokenStream {
    let (block, port) = (local("block"), it.port);
    let (slot, name) = (variable("slot", it), variable("port", it));
    let value = match it.kind {
        Kind::Attribute(ArgType::Int) => quote!(#slot.value),
        Kind::Attribute(ArgType::Bool) => quote!(#slot.value != 0),
        Kind::Attribute(ArgType::Literal(_) | ArgType::DType(_)) => {
            let choices = binding.signature.choices(&binding.signature.args[port]);
            quote!([#(#choices),*][#slot.value as usize])
        }
        Kind::Attribute(_) => quote!(f64::from_bits(#slot.value as u64)),
        Kind::Tensor { element, rank, is_dense } => {
            let element = match element {
                Choice::Generic(at) => binding.typing.generics[at].to_token_stream(),
                Choice::Concrete(dtype) => primitive(dtype),
            };
            let rows = |axes: Rank| {
                let axes = axes.map_or(format_ident!("IxDyn"), |rank| format_ident!("Ix{rank}"));
                quote!(::opsmith::glue::Rows::<#element, ::opsmith::ndarray::#axes, #is_dense>::new(#slot, #rank))
            };
            match it.form.container {
                Container::Value | Container::Reference { .. } => {
                    quote!(::opsmith::glue::Scalars::<#element>::new(#slot))
                }
                Container::Slice { .. } | Container::Vec => rows(Some(1)),
                Container::View { rank, .. } | Container::Array(rank) => rows(rank),
            }
        }
    };
    quote! {
        let #slot = #block.slot(#port);
        let mut #name = #value;
    }
}

fn argument(it: &Use) -> TokenStream {
    let (slot, name, row) = (variable("slot", it), variable("port", it), local("row"));
    let value = match (&it.kind, it.form.container) {
        (Kind::Attribute(_), _) => quote!(#name),
        (_, Container::Reference { .. }) => quote!(#name.get_mut(#row)),
        (_, Container::Slice { is_mutable: false }) => quote!(#name.slice(#row)),
        (_, Container::Slice { is_mutable: true }) => quote!(#name.slice_mut(#row)),
        (_, Container::View { is_mutable: false, .. }) => quote!(#name.view(#row)),
        (_, Container::View { is_mutable: true, .. }) => quote!(#name.view_mut(#row)),
        _ => quote!(#name.get(#row)),
    };
    let value = match it.form.container {
        Container::View { is_borrowed: true, is_mutable: false, .. } => quote!(&#value),
        Container::View { is_borrowed: true, is_mutable: true, .. } => quote!(&mut #value),
        _ => value,
    };
    let value = respanned(value, it.written.span());
    let option = quote!(::core::option::Option);
    match it.form.is_optional {
        true => quote!(if #slot.present { #option::Some(#value) } else { #option::None }),
        false => value,
    }
}

fn store(binding: &Binding, it: &Use) -> TokenStream {
    let [slot, name, value] = ["slot", "port", "value"].map(|role| variable(role, it));
    let (block, row, port) = (local("block"), local("row"), it.port);
    let result = &binding.signature.returns[port - binding.signature.args.len()];
    let view = match it.form.container {
        Container::Vec => quote!(::opsmith::ndarray::ArrayView1::from(&#value[..])),
        _ => quote!(#value.view()),
    };
    let store = match it.form.container {
        Container::Value => quote!(#name.set(#row, #value);),
        _ if !result.found_axes.is_empty() => quote!(#name.deliver(#block, #port, #view);),
        _ => quote!(if !#name.set(#block, #port, #row, #view) { return; }),
    };
    let may_be_absent = result.like.is_some() || result.condition.is_some();
    if may_be_absent { quote!(if #slot.present { #store }) } else { store }
}

fn primitive(dtype: DType) -> TokenStream {
    let name = format_ident!("{}", rust::primitive(dtype));
    match dtype {
        _ if kernel::is_narrow_float(dtype) => quote!(::opsmith::#name),
        _ => quote!(::core::primitive::#name),
    }
}

fn respanned(tokens: TokenStream, span: Span) -> TokenStream {
    let respan = |mut token: proc_macro2::TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.into_iter().map(respan).collect()
}

/// A name that none of the user's can hide, or be hidden by.
fn local(name: &str) -> Ident {
    Ident::new(&format!("__opsmith_{name}"), Span::mixed_site())
}

fn variable(role: &str, it: &Use) -> Ident {
    local(&format!("{role}{}", it.port))
}
