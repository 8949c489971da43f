//! Loads and stores, with the checks that their subscripts still need.

use opsmith_signature::{DType, Element};
use opsmith_spec::model::Prim;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::Emitter;
use super::value::{Value, constant, int, real_type, select};
use crate::loops::access::{Pattern, Stride};
use crate::loops::graph::{BufferId, Node, NodeId, Operation, Ty};
use crate::loops::place::Placer;
use crate::loops::program::{Storage, Write};
use crate::loops::uses::Uses;

/// Past this size, a stage's dense variants would cost much build time and save little.
const MOST_DENSE_VALUES: usize = 400;

pub struct View {
    name: Ident,
    /// Whether a vector lies along its last axis.
    has_rows: bool,
}

/// The subscripts of one access, once they are known to be in range.
pub struct Place {
    pub view: Ident,
    pub subscripts: Vec<Value>,
    /// With the first lane's subscripts.
    pub index: TokenStream,
}

impl Emitter<'_, '_> {
    pub(super) fn load(&mut self, buffer: BufferId, subscripts: &[NodeId], ty: Ty) -> Value {
        self.check_subscripts(buffer, subscripts);
        self.prefetch(buffer, subscripts);
        self.read(buffer, subscripts, ty)
    }

    pub(super) fn table_element(&mut self, table: NodeId, subscripts: &[NodeId]) -> Value {
        self.value(table);
        let Node::Table { buffer, .. } = *self.graph().node(table) else {
            unreachable!("not a table")
        };
        self.read(buffer, subscripts, self.graph().ty(table))
    }

    fn read(&mut self, buffer: BufferId, subscripts: &[NodeId], ty: Ty) -> Value {
        let place = self.place(buffer, subscripts);
        if let Some((window, axis, lanes)) =
            self.open_window(buffer, subscripts, quote!(ReadWindow))
        {
            let Place { view, index, .. } = place;
            let columns =
                self.value(self.program.buffer(buffer).shape[subscripts.len() - 1]).first();
            return Value::Vector(quote!(#window.load(&#view, #index, #axis, #columns, #lanes)));
        }
        let (elements, is_vector) = self.elements(buffer, subscripts, &place);
        let (real, zero) = (real_type(is_vector), constant(0.0, Ty::Real, is_vector));
        let value = match ty {
            Ty::Int => quote!(#elements.load_int::<#real>()),
            Ty::Bool if is_vector => quote!(real::ne(#elements.load::<V>(), #zero)),
            Ty::Bool => quote!(#elements.load_int::<#real>() != 0),
            _ => quote!(#elements.load::<#real>()),
        };
        Value::new(value, is_vector)
    }

    pub(super) fn keep(&mut self, buffer: BufferId, subscripts: &[NodeId], value: NodeId) -> Value {
        let kept = self.value(value);
        let exists = self.program.buffer(buffer).temp().and_then(|temp| temp.only_if);
        let opening = exists.map(|exists| self.open_branch((exists, true)));
        self.store(&Write::store(buffer, subscripts.to_vec(), value));
        opening.into_iter().for_each(|opening| self.close(opening));
        kept
    }

    /// What a write needs. A float on its way to an integer is stored without a vector of integers.
    pub(super) fn operands_of(&self, write: &Write) -> Vec<(NodeId, Uses)> {
        let operands =
            write.subscripts.iter().copied().chain([self.truncated(write).unwrap_or(write.value)]);
        operands.map(|operand| (operand, Uses::always())).collect()
    }

    fn truncated(&self, write: &Write) -> Option<NodeId> {
        let Node::Apply(Operation::Prim(Prim::ToInt), operands) = self.graph().node(write.value)
        else {
            return None;
        };
        (!write.adds && self.graph().ty(operands[0]) == Ty::Real).then_some(operands[0])
    }

    pub(super) fn store(&mut self, write: &Write) {
        let Write { buffer, ref subscripts, adds, .. } = *write;
        let source = self.truncated(write).unwrap_or(write.value);
        let (ty, value) = (self.graph().ty(source), self.value(source));
        self.check_subscripts(buffer, subscripts);
        if adds {
            self.prefetch(buffer, subscripts);
        }
        let place = self.place(buffer, subscripts);
        if !adds
            && let Some((window, axis, lanes)) =
                self.open_window(buffer, subscripts, quote!(WriteWindow))
        {
            let (Place { view, index, .. }, value) = (place, value.vector(ty));
            self.push(quote!(#window.store(&#view, #index, #axis, #lanes, #value);));
            let inner = self
                .scopes
                .iter_mut()
                .rfind(|scope| scope.var.is_some())
                .expect("a window has a loop");
            return inner.afterwards.extend(quote!(#window.flush(&#view, #axis, #lanes);));
        }
        let (elements, is_vector) = self.elements(buffer, subscripts, &place);
        // Every lane adds, even where all have the same place and value.
        let folds = adds && !is_vector && self.scope().lane.is_some();
        let (real, mut stored) = (real_type(is_vector), value.lifted(ty, is_vector || folds));
        if folds {
            let active = self.active_lanes();
            let terms = select(&quote!(V::mask(#active)), &stored, &constant(0.0, ty, true), ty);
            stored = if ty == Ty::Int {
                quote!(V::reduce_int_sum(#terms))
            } else {
                quote!(V::reduce_sum(#terms))
            };
        }
        self.push(match (ty, adds) {
            (Ty::Real, true) => quote!(#elements.add(#stored);),
            (Ty::Int, true) => quote!(#elements.add_int::<#real>(#stored);),
            (Ty::Real, false) if source != write.value => quote!(#elements.store_truncated(#stored);),
            (Ty::Real, false) => quote!(#elements.store(#stored);),
            (Ty::Int, false) => quote!(#elements.store_int::<#real>(#stored);),
            _ if is_vector => quote!(#elements.store_truncated(real::select(#stored, V::constant(1.0), V::constant(0.0)));),
            _ => quote!(#elements.store_int::<#real>(i64::from(#stored));),
        });
        if !adds
            && source == write.value
            && self.program.buffer(buffer).temp().is_some_and(|temp| temp.only_if.is_none())
        {
            let element = self.program.graph.intern(Node::Load(buffer, subscripts.clone()), ty);
            self.scope_mut().values.insert(element, (value, Vec::new()));
        }
    }

    fn check_subscripts(&mut self, buffer: BufferId, subscripts: &[NodeId]) {
        subscripts.iter().for_each(|&subscript| drop(self.value(subscript)));
        let tensor = self.program.buffer(buffer).clone();
        for (axis, (&value, &size)) in
            subscripts.iter().zip(&tensor.shape).enumerate().skip(tensor.batched.into())
        {
            self.check_subscript(value, size, &tensor.name, axis - usize::from(tensor.batched));
        }
    }

    pub(super) fn check_subscript(
        &mut self,
        value: NodeId,
        size: NodeId,
        tensor: &str,
        axis: usize,
    ) {
        let subscript = self.value(value);
        if self.program.prover.is_in_range(self.graph(), self.scope().facts, value, size) {
            return;
        }
        let (size, axis) = (self.value(size).first(), Literal::usize_unsuffixed(axis));
        let active = self.scope().lane.as_ref().map(|lane| lane.active.clone());
        self.push(match subscript {
            Value::Scalar(value) => quote!(frame.check(#value, #size, #tensor, #axis)?;),
            Value::Line { first, step } => {
                quote!(frame.check_line((#first, #step), #active, #size, #tensor, #axis)?;)
            }
            Value::Vector(values) | Value::Lanes(values) => {
                quote!(frame.check_lanes::<V>(#values, #active, #size, #tensor, #axis)?;)
            }
        });
    }

    pub(super) fn place(&mut self, buffer: BufferId, subscripts: &[NodeId]) -> Place {
        let mut subscripts: Vec<Value> =
            subscripts.iter().map(|&subscript| self.value(subscript)).collect();
        if let Some((axis, steps)) = self.program.buffer(buffer).temp().and_then(|temp| temp.ring) {
            let (step, mask) = (subscripts[axis].first(), int(steps - 1));
            subscripts[axis] = Value::Scalar(quote!(#step & #mask));
        }
        let firsts = subscripts
            .iter()
            .map(|value| if let Value::Vector(_) = value { int(0) } else { value.first() });
        Place { view: self.view(buffer), index: quote!([#(#firsts),*]), subscripts }
    }

    pub(super) fn view(&mut self, buffer: BufferId) -> Ident {
        if !self.views.contains_key(&buffer) {
            let name = self.name(&self.program.buffer(buffer).name.clone());
            self.views.insert(buffer, View { name, has_rows: false });
        }
        self.views[&buffer].name.clone()
    }

    /// The elements of every lane, and whether there are several.
    fn elements(
        &mut self,
        buffer: BufferId,
        nodes: &[NodeId],
        place: &Place,
    ) -> (TokenStream, bool) {
        let Place { view, subscripts, index } = place;
        let Some(lane) = self.scope().lane.clone().filter(|_| subscripts.iter().any(Value::varies))
        else {
            return (quote!(#view.at(#index)), false);
        };
        let active = lane.active;
        let elements = match Pattern::of(self.graph(), nodes, lane.var) {
            _ if subscripts.iter().any(|value| matches!(value, Value::Vector(_))) => {
                let vectors = subscripts.iter().map(|value| {
                    let vector = value.vector(Ty::Int);
                    if value.varies() { quote!(Some(#vector)) } else { quote!(None) }
                });
                quote!(#view.scattered::<V>(#index, [#(#vectors),*], #active))
            }
            Pattern::Along(axis) | Pattern::Stepped(axis)
                if Some(axis) == self.program.buffer(buffer).innermost() =>
            {
                self.views.entry(buffer).and_modify(|view| view.has_rows = true);
                let Value::Line { step, .. } = &subscripts[axis] else {
                    unreachable!("it has a stride")
                };
                let is_adjacent =
                    Stride::of(self.graph(), nodes[axis], lane.var) == Stride::Literal(1);
                let axis = Literal::usize_unsuffixed(axis);
                if is_adjacent {
                    quote!(#view.row(#index, #axis, #active))
                } else {
                    quote!(#view.stepped(#index, #axis, #step, #active))
                }
            }
            _ => {
                let steps = subscripts.iter().map(|value| {
                    if let Value::Line { step, .. } = value { step.clone() } else { int(0) }
                });
                quote!(#view.line(#index, [#(#steps),*], #active))
            }
        };
        (elements, true)
    }

    /// Declares a window before the innermost loop, if the access can use one. Gives its axis and lanes too.
    fn open_window(
        &mut self,
        buffer: BufferId,
        subscripts: &[NodeId],
        kind: TokenStream,
    ) -> Option<(Ident, Literal, Ident)> {
        let inner = self.scopes.iter().rposition(|scope| scope.var.is_some())?;
        let lane = self.scope().lane.as_ref()?.var;
        let outer =
            self.scopes[..inner].iter().rfind(|scope| scope.var == Some(lane))?.lane.clone()?;
        let axis = self.program.window_axis(
            buffer,
            subscripts,
            lane,
            self.scopes[inner].var.filter(|&var| var != lane)?,
        )?;
        let name = self.name("window");
        self.scopes[inner - 1].block.push(quote!(let mut #name = #kind::<V>::new();));
        Some((name, Literal::usize_unsuffixed(axis), outer.active))
    }

    /// What the dense variants assume of a tensor's dtype: the variant's own, or a fixed one. None if nothing.
    fn assumed_dtype(&self, buffer: BufferId) -> Option<Option<DType>> {
        let signature = self.program.signature;
        let element = match self.program.buffer(buffer).storage {
            Storage::Arg(arg) => signature.args[arg.0].tensor()?.element,
            Storage::Return(output) => signature.returns[output.0].ty.element,
            Storage::Temp(_) => return None,
        };
        match element {
            Element::Var(_) => signature.is_float(element).then_some(None),
            _ if !self.views[&buffer].has_rows => None,
            Element::Fixed(dtype) => Some(Some(dtype)),
            Element::Compute => Some(Some(DType::Float32)),
        }
    }

    pub(super) fn declare_views(&self) -> TokenStream {
        let declarations = self.views.iter().map(|(&id, View { name, .. })| {
            let buffer = self.program.buffer(id);
            let access = match (self.assumed_dtype(id), buffer.temp().map(|_| buffer.ty)) {
                (_, Some(Ty::Bool)) => quote!(Dense<Bool>),
                (_, Some(Ty::Int)) => quote!(Dense<I64>),
                (_, Some(Ty::Wide)) => quote!(Dense<F64>),
                (_, Some(_)) => quote!(V::Storage),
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
            [DType::Float32, DType::BFloat16, DType::Float16]
                .into_iter()
                .filter(is_allowed)
                .collect()
        } else {
            vec![DType::Float32]
        };
        let is_worth_it = self.stage.plan.has_lanes() && self.values_printed <= MOST_DENSE_VALUES;
        (needs.collect(), dtypes.into_iter().filter(|_| is_worth_it).map(dtype_path).collect())
    }
}

fn dtype_path(dtype: DType) -> TokenStream {
    let name = format_ident!("{}", format!("{dtype:?}"));
    quote!(DType::#name)
}

fn element_type(dtype: DType) -> Ident {
    let name = format!("{dtype:?}").replace("UInt", "U").replace("Int", "I").replace("Float", "F");
    format_ident!("{name}")
}
