//! The views that a stage declares, and what its dense variants assume of them.

use opsmith_signature::{DType, Element};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::Emitter;
use crate::loops::graph::{BufferId, Ty};
use crate::loops::program::Storage;
use crate::ports::dtype_path;

const DENSE_DTYPES: [DType; 3] = [DType::Float32, DType::BFloat16, DType::Float16];
/// Past this size, a stage's dense variants would cost much build time and save little.
const MOST_DENSE_VALUES: usize = 400;

pub struct View {
    name: Ident,
    /// Whether a vector lies along its last axis.
    pub has_rows: bool,
}

impl Emitter<'_, '_> {
    pub(super) fn view(&mut self, buffer: BufferId) -> Ident {
        if !self.views.contains_key(&buffer) {
            let name = self.name(&self.program.buffer(buffer).name.clone());
            self.views.insert(buffer, View { name, has_rows: false });
        }
        self.views[&buffer].name.clone()
    }

    fn element(&self, buffer: BufferId) -> Option<Element> {
        let signature = self.program.signature;
        match self.program.buffer(buffer).storage {
            Storage::Arg(arg) => Some(signature.args[arg.0].tensor()?.element),
            Storage::Return(output) => Some(signature.returns[output.0].ty.element),
            Storage::Temp(_) => None,
        }
    }

    /// The type variable of a tensor, if it can be a storage type of the dense variants.
    fn dense_variable(&self, buffer: BufferId) -> Option<usize> {
        let Element::Var(var) = self.element(buffer)? else { return None };
        let dtypes = &self.program.signature.type_vars[var.0].dtypes;
        dtypes.iter().any(|dtype| DENSE_DTYPES.contains(dtype)).then_some(var.0)
    }

    /// Whether a tensor of floats has another type variable than the one that picks the stage's variant, which is that
    /// of the first tensor with rows in vectors, and with batch axes if there is one.
    fn has_other_dtype(&self, buffer: BufferId) -> bool {
        let variables = self.views.iter().filter_map(|(&id, view)| {
            Some(((!view.has_rows, !self.program.buffer(id).batched, id), self.dense_variable(id)?))
        });
        let main = variables.min().map(|first| first.1);
        self.program.buffer(buffer).ty == Ty::Real
            && matches!(self.element(buffer), Some(Element::Var(own)) if Some(own.0) != main)
    }

    /// What the dense variants assume of a tensor's dtype: the variant's own, or a fixed one. None if nothing.
    fn assumed_dtype(&self, buffer: BufferId) -> Option<Option<DType>> {
        match self.element(buffer)? {
            Element::Var(_) => {
                self.dense_variable(buffer).filter(|_| !self.has_other_dtype(buffer)).map(|_| None)
            }
            _ if !self.views[&buffer].has_rows => None,
            Element::Fixed(dtype) => Some(Some(dtype)),
            Element::Compute => Some(Some(DType::Float32)),
        }
    }

    pub(super) fn declare_views(&mut self) -> TokenStream {
        self.uses.any |= self.views.keys().any(|&id| !self.program.buffer(id).batched);
        let declarations = self.views.iter().map(|(&id, View { name, .. })| {
            let buffer = self.program.buffer(id);
            let access = match (self.assumed_dtype(id), buffer.temp().map(|_| buffer.ty)) {
                (_, Some(Ty::Bool)) => quote!(Dense<Bool>),
                (_, Some(Ty::Int)) => quote!(Dense<I64>),
                (_, Some(Ty::Wide)) => quote!(Dense<F64>),
                (_, Some(_)) => quote!(V::Storage),
                _ if buffer.is_packed => quote!(V::Storage),
                (None, _) if self.has_other_dtype(id) => quote!(S::Other),
                (None, _) => quote!(Any),
                (Some(None), _) => quote!(S),
                (Some(Some(dtype)), _) => {
                    let element = element_type(dtype);
                    quote!(S::Fixed<#element>)
                }
            };
            let getter = if buffer.batched { quote!(rows_view) } else { quote!(view) };
            let [rank, slot] = [buffer.shape.len(), id.0].map(Literal::usize_unsuffixed);
            quote!(let #name = frame.#getter::<#access, #rank>(#slot);)
        });
        declarations.collect()
    }

    /// What the stage's dense variants assume, and their storage types.
    pub(super) fn dense_variants(&self) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let assumed: Vec<_> = self
            .views
            .iter()
            .filter_map(|(&id, view)| Some((id, self.assumed_dtype(id)?, view.has_rows)))
            .collect();
        let needs = assumed.iter().map(|&(id, dtype, dense)| {
            let (slot, dtype) = (
                Literal::usize_unsuffixed(id.0),
                dtype.map(dtype_path).map_or(quote!(None), |dtype| quote!(Some(#dtype))),
            );
            quote!(Need { slot: #slot, dtype: #dtype, dense: #dense })
        });
        let is_allowed = |dtype: &DType| {
            self.program.signature.type_vars.iter().any(|var| var.dtypes.contains(dtype))
        };
        let dtypes = if assumed.iter().any(|(_, dtype, _)| dtype.is_none()) {
            DENSE_DTYPES.into_iter().filter(is_allowed).collect()
        } else {
            vec![DType::Float32]
        };
        let is_worth_it = self.stage.plan.has_lanes() && self.values_printed <= MOST_DENSE_VALUES;
        (needs.collect(), dtypes.into_iter().filter(|_| is_worth_it).map(dtype_path).collect())
    }
}

fn element_type(dtype: DType) -> Ident {
    let name = match dtype {
        DType::Float8E4M3Fn => "E4M3".to_owned(),
        DType::Float8E5M2 => "E5M2".to_owned(),
        _ => format!("{dtype:?}").replace("UInt", "U").replace("Int", "I").replace("Float", "F"),
    };
    format_ident!("{name}")
}
