//! The Rust module of an op with a hand-written kernel.

use opsmith_signature::{ArgId, Element, ReturnId, Signature, TensorType};
use opsmith_spec::Source;
use opsmith_spec::kernel::{self, written_into};
use opsmith_spec::model::{Kernel, Op};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::native::{Function, cuda};
use super::{Place, embedded_name};
use crate::library::formatted;
use crate::ports::dtype_path;

/// The source of a module that defines `pub static KERNEL`.
pub fn module(op: &Op, kernel: &Kernel, library: &str, sources: &[Source]) -> String {
    let signature = &op.signature;
    let is_ordered = !signature.unified;
    let (code, support) = if kernel.is_rust() {
        let key = Literal::u64_unsuffixed(kernel::key(signature));
        let lookup = lookup(op, &Place::of(kernel.span, sources));
        (quote!(<Key<#key> as Written<_>>::CODE), lookup)
    } else {
        (quote!(&CODE), native_code(&Function::new(op, kernel, library)))
    };
    let item = quote!(pub static KERNEL: Kernel = Kernel::new(PORTS, #is_ordered, #code););
    with_ports(op, kernel, [item, support])
}

/// The source of a module that defines `pub static ENTRY`.
pub fn cuda_module(op: &Op, kernel: &Kernel, library: &str, sources: &[Source]) -> String {
    let (signature, function) = (&op.signature, Function::new(op, kernel, library));
    let (is_ordered, found_sizes) = (!signature.unified, function.found_sizes());
    let variables = cuda::dtypes(signature).into_iter().map(|choices| {
        let choices = choices.into_iter().map(dtype_path);
        quote!(&[#(#choices),*])
    });
    let stored = Literal::u64_unsuffixed(cuda::stored(&function).iter().map(|id| 1 << id.0).sum());
    let plain = signature.name.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_');
    let entry = format!("opsmith_kernel_{}", plain.take(64).collect::<String>());
    let file = embedded_name(library, &kernel.source);
    let shim = cuda::shim(&function, &Place::of(kernel.span, sources));
    let shim = shim.lines();
    let item = quote! {
        static KERNEL: cuda::Kernel = cuda::Kernel {
            ports: PORTS,
            is_ordered: #is_ordered,
            variables: &[#(#variables),*],
            stored: #stored,
            found_sizes: &[#(#found_sizes),*],
            entry: #entry,
            source: include_str!(concat!(env!("OUT_DIR"), "/", #file)),
            shim: &[#(#shim),*],
        };
    };
    with_ports(
        op,
        kernel,
        [
            item,
            quote!(
                pub static ENTRY: cuda::Entry = cuda::entry(&KERNEL);
            ),
        ],
    )
}

/// A module of `items`, which may name `PORTS`.
fn with_ports(op: &Op, kernel: &Kernel, items: [TokenStream; 2]) -> String {
    let signature = &op.signature;
    let args = (0..signature.args.len()).map(|at| argument(signature, ArgId(at)));
    let returns = (0..signature.returns.len()).map(|at| result(signature, ReturnId(at)));
    let lines = super::prototypes(op, kernel).into_iter().map(|prototype| format!(" {prototype}"));
    let head = [
        quote! {
            #![doc = " The kernel is hand-written:"]
            #![doc = " ```text"]
            #(#![doc = #lines])*
            #![doc = " ```"]
            #![allow(unused, improper_ctypes)]
        },
        quote!(
            use opsmith_custom::*;
        ),
        quote! {
            static ARGS: &[Port] = &[#(#args),*];
            static RETURNS: &[Port] = &[#(#returns),*];
            const PORTS: Ports = Ports { args: ARGS, returns: RETURNS };
        },
    ];
    head.into_iter().chain(items).map(formatted).collect::<Vec<_>>().join("\n")
}

/// A trait that only passes the code on, so that its absence has an error of its own.
fn lookup(op: &Op, Place { file, line }: &Place) -> TokenStream {
    let name = &op.signature.name;
    let message = format!("{file}:{line}: the kernel of `{name}` is missing");
    let label = format!("no `#[custom_op]` implements `{name}` as {file} declares it");
    let function = kernel::rust::function(&op.signature);
    let note = format!("write it in src/lib.rs or one of its modules: #[custom_op] {function}");
    quote! {
        #[diagnostic::on_unimplemented(message = #message, label = #label, note = #note)]
        trait Written<Marker> {
            const CODE: &'static Code;
        }
        #[diagnostic::do_not_recommend]
        impl<Marker, K: Provides<Marker>> Written<Marker> for K {
            const CODE: &'static Code = K::CODE;
        }
    }
}

fn native_code(function: &Function) -> TokenStream {
    let instances = function.instances();
    let symbols: Vec<_> = instances.iter().map(|it| format_ident!("{}", it.symbol)).collect();
    let dtypes = instances.iter().map(|instance| {
        let dtypes = instance.dtypes.iter().map(|&it| dtype_path(it));
        quote!(&[#(#dtypes),*])
    });
    let returned = Literal::u64_unsuffixed(function.returned().map_or(0, |id| 1 << id.0));
    quote! {
        static CODE: Code = Code {
            instances: &[#(Instance { dtypes: #dtypes, entry: #symbols }),*],
            returned: #returned,
            skippable: 0,
        };
        unsafe extern "C-unwind" {
            #(fn #symbols(block: &Block);)*
        }
    }
}

fn argument(signature: &Signature, id: ArgId) -> TokenStream {
    let arg = &signature.args[id.0];
    let name = &arg.name;
    let Some(ty) = arg.tensor() else { return quote!(Port::attribute(#name)) };
    let role = match written_into(signature, id) {
        Some(_) => quote!(Destination),
        None if signature.skip_transform.contains(&id) => quote!(Untouched),
        None => quote!(Input),
    };
    port(signature, name, ty, role)
}

fn result(signature: &Signature, id: ReturnId) -> TokenStream {
    let result = &signature.returns[id.0];
    let position = |arg: ArgId| Literal::usize_unsuffixed(arg.0);
    let role = if let Some(&(_, arg)) = signature.inplace.iter().find(|pair| pair.0 == id) {
        let (is_untouched, arg) = (signature.skip_transform.contains(&arg), position(arg));
        quote!(Updated { arg: #arg, is_untouched: #is_untouched })
    } else if let Some(arg) = result.like.filter(|_| result.condition.is_none()).map(position) {
        quote!(Like { arg: #arg })
    } else if result.found_axes.is_empty() {
        quote!(Output)
    } else {
        let names = (0..result.ty.axes.len()).map(|axis| {
            result.found_axes.iter().find(|found| found.0 == axis).map_or("", |found| &found.1)
        });
        quote!(Found(&[#(#names),*]))
    };
    port(signature, &result.name, &result.ty, role)
}

fn port(signature: &Signature, name: &str, ty: &TensorType, role: TokenStream) -> TokenStream {
    let number = |position| Literal::usize_unsuffixed(position).into_token_stream();
    let (kind, detail) = match ty.element {
        Element::Fixed(fixed) => (quote!(Fixed), dtype_path(fixed)),
        Element::Var(var) => (quote!(Variable), number(var.0)),
        Element::Compute => (quote!(Compute), number(signature.type_vars.len())),
    };
    let (element, core_rank) = (quote!(Element::#kind(#detail)), number(ty.axes.len()));
    quote!(Port { name: #name, role: Role::#role, element: #element, core_rank: #core_rank })
}
