//! An op's tensors as its kernels see them, and the table by which the kernel crate makes them so.

use opsmith_signature::{Arg, ArgType, DType, Element, Rule, Signature, TensorType};
use opsmith_spec::model::{Op, Prim};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use crate::loops::functions::function;

/// The op with an axis for each part of a grouped one. If it reads `batch_index`, its last two arguments
/// are the batch's places and its first number.
pub fn unfolded(op: &Op) -> Op {
    let mut op = op.clone();
    let Signature { args, returns, reads_batch_index, .. } = &mut op.signature;
    let of_args = args.iter_mut().filter_map(|arg| match &mut arg.ty {
        ArgType::Tensor(tensor) => Some(tensor),
        _ => None,
    });
    for tensor in of_args.chain(returns.iter_mut().map(|output| &mut output.ty)) {
        tensor.axes = tensor.parts().cloned().collect();
        tensor.groups.clear();
    }
    let scalar = |name: &str, dtype, batched| {
        let (element, axes, groups) = (Element::Fixed(dtype), Vec::new(), Vec::new());
        let ty = ArgType::Tensor(TensorType { element, batched, axes, groups });
        Arg { name: name.to_owned(), ty, optional: !batched, default: None }
    };
    if *reads_batch_index {
        args.push(scalar("batch places", DType::UInt8, true));
        args.push(scalar("first place", DType::Int64, false));
    }
    op
}

/// The kernel crate's `Port` for each argument, and for each return.
pub fn ports(signature: &Signature) -> [Vec<TokenStream>; 2] {
    let port = |tensor: &TensorType| {
        let core = Literal::usize_unsuffixed(tensor.axes.len());
        if tensor.batched { quote!(Port::Batched(#core)) } else { quote!(Port::Plain(#core)) }
    };
    let args = signature.args.iter().map(|arg| arg.tensor().map_or(quote!(Port::Attribute), port));
    [args.collect(), signature.returns.iter().map(|output| port(&output.ty)).collect()]
}

/// The kernel crate's `Option<&Unfolding>`, given the signature that callers see.
pub fn unfolding(signature: &Signature) -> TokenStream {
    let of_returns = signature.returns.iter().map(|output| Some(&output.ty));
    let tensors = signature.args.iter().map(Arg::tensor).chain(of_returns).enumerate();
    let tensors: Vec<_> = tensors.filter_map(|(at, tensor)| grouped(at, tensor?)).collect();
    let reads_batch_index = signature.reads_batch_index;
    if tensors.is_empty() && !reads_batch_index {
        return quote!(None);
    }
    let [args, returns] =
        [signature.args.len(), signature.returns.len()].map(Literal::usize_unsuffixed);
    quote! {
        Some(&Unfolding {
            args: #args,
            returns: #returns,
            tensors: &[#(#tensors),*],
            reads_batch_index: #reads_batch_index,
        })
    }
}

/// The kernel crate's name for a dtype.
pub fn dtype_path(dtype: DType) -> TokenStream {
    let name = format_ident!("{}", format!("{dtype:?}"));
    quote!(DType::#name)
}

fn grouped(position: usize, tensor: &TensorType) -> Option<TokenStream> {
    let axes = (0..tensor.axes.len()).map(|axis| match tensor.parts_of(axis) {
        [_] => quote!(&[]),
        parts => {
            let lengths = parts.iter().map(length);
            quote!(&[#(|inputs| #lengths),*])
        }
    });
    let position = Literal::usize_unsuffixed(position);
    (!tensor.groups.is_empty())
        .then(|| quote!(Grouped { position: #position, axes: &[#(#axes),*] }))
}

fn length(rule: &Rule) -> TokenStream {
    let position = Literal::usize_unsuffixed;
    let (prim, operands) = match rule {
        Rule::Int(value) => return quote!(#value),
        Rule::Size(size) => {
            let size = position(size.0);
            return quote!(inputs.size(#size));
        }
        Rule::Attr(arg) => {
            let arg = position(arg.0);
            return quote!(inputs.int(#arg));
        }
        Rule::Neg(operand) => (Prim::Neg, vec![length(operand)]),
        Rule::Binary(operator, left, right) => {
            (Prim::in_axis(*operator), vec![length(left), length(right)])
        }
        _ => unreachable!("not an axis"),
    };
    let function = format_ident!("{}", function(prim));
    quote!(int::#function(#(#operands),*))
}
