//! Loads and stores, with the checks that their subscripts still need.

use opsmith_spec::model::Prim;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::Emitter;
use super::scope::Lane;
use super::value::{Value, across_lanes, constant, identity, int, real_type, select};
use crate::cpu::schedule::BLOCK;
use crate::loops::access::{Pattern, Stride};
use crate::loops::graph::{BufferId, Fold, Node, NodeId, Operation, Ty};
use crate::loops::place::Placer;
use crate::loops::program::Write;
use crate::loops::uses::Uses;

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
        if let Some(value) = self.previous_step(buffer, subscripts) {
            return value;
        }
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
            Ty::Real => quote!(#elements.load::<#real>()),
            Ty::Wide | Ty::Divisor => unreachable!("no element is read as {ty:?}"),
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
        (write.fold.is_none() && self.graph().ty(operands[0]) == Ty::Real).then_some(operands[0])
    }

    pub(super) fn store(&mut self, write: &Write) {
        let Write { buffer, ref subscripts, fold, .. } = *write;
        let source = self.truncated(write).unwrap_or(write.value);
        let (ty, value) = (self.graph().ty(source), self.value(source));
        self.check_subscripts(buffer, subscripts);
        if fold.is_some() {
            self.prefetch(buffer, subscripts);
        }
        let place = self.place(buffer, subscripts);
        if fold.is_none()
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
        if let Some(fold) = fold {
            return self.update(write, fold, &place, &value);
        }
        let (elements, is_vector) = self.elements(buffer, subscripts, &place);
        let (real, stored) = (real_type(is_vector), value.lifted(ty, is_vector));
        let is_scratch_row =
            self.program.buffer(buffer).temp().is_some() && self.is_row(write, &place);
        self.push(match ty {
            Ty::Real if source != write.value => quote!(#elements.store_truncated(#stored);),
            Ty::Real if is_scratch_row => quote!(#elements.store_cached(#stored);),
            Ty::Real => quote!(#elements.store(#stored);),
            Ty::Int => quote!(#elements.store_int::<#real>(#stored);),
            _ if is_vector => quote!(#elements.store_truncated(real::select(#stored, V::constant(1.0), V::constant(0.0)));),
            _ => quote!(#elements.store_int::<#real>(i64::from(#stored));),
        });
        self.pass_to_next_step(buffer, &value);
        // Later reads can take the value as it is, unless the stage goes on to add to the element.
        if source == write.value
            && self.program.buffer(buffer).temp().is_some_and(|temp| temp.only_if.is_none())
            && !self.stage.writes().any(|other| other.buffer == buffer && other.fold.is_some())
        {
            let element = self.program.graph.intern(Node::Load(buffer, subscripts.clone()), ty);
            self.scope_mut().values.insert(element, (value, Vec::new()));
        }
    }

    /// Whether the lanes of a write are neighbours along its buffer's innermost axis.
    fn is_row(&self, write: &Write, place: &Place) -> bool {
        let along = self.program.buffer(write.buffer).innermost().map(Pattern::Along);
        let pattern = |lane: &Lane| Pattern::of(self.graph(), &write.subscripts, lane.var);
        place.subscripts.iter().any(Value::varies)
            && !place.subscripts.iter().any(|value| matches!(value, Value::Vector(_)))
            && self.scope().lane.as_ref().map(pattern) == along
    }

    /// Folds each lane's value into its element.
    fn update(&mut self, write: &Write, fold: Fold, place: &Place, value: &Value) {
        let (elements, is_vector) = self.elements(write.buffer, &write.subscripts, place);
        let (ty, lane) = (self.graph().ty(write.value), self.scope().lane.clone());
        let (real, mut term) = (real_type(is_vector), value.lifted(ty, lane.is_some()));
        // Every lane counts, even where all have the same place and value.
        if let Some(Lane { active, .. }) = lane.as_ref().filter(|_| !is_vector) {
            let terms = select(&quote!(V::mask(#active)), &term, &identity(fold, ty, true), ty);
            term = across_lanes(fold, ty, &terms);
        }
        let may_repeat = is_vector && !self.is_row(write, place);
        let best = format_ident!("{}", fold.name());
        self.push(match (fold, ty) {
            (Fold::Sum, Ty::Int) => quote!(#elements.add_int::<#real>(#term);),
            (Fold::Sum, _) => quote!(#elements.add(#term);),
            (_, Ty::Int) if may_repeat => quote!(#elements.update_int::<V>(#term, int::#best);),
            _ if may_repeat => quote!(#elements.update(#term, real::#best);),
            (_, Ty::Int) => {
                quote!(#elements.store_int::<#real>(int::#best(#elements.load_int::<#real>(), #term));)
            }
            _ => quote!(#elements.store(real::#best(#elements.load::<#real>(), #term));),
        });
    }

    pub(super) fn offset(&mut self, buffer: BufferId, row: NodeId) -> Value {
        let Place { view, index, subscripts } = self.place(buffer, &[row]);
        let first = quote!(#view.offset(#index));
        match subscripts[0] {
            Value::Scalar(_) => Value::Scalar(first),
            _ => Value::Line { first, step: quote!(#view.stride(0)) },
        }
    }

    pub(super) fn check_subscripts(&mut self, buffer: BufferId, subscripts: &[NodeId]) {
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
        let frame = self.checking_frame();
        self.push(match subscript {
            Value::Scalar(value) => quote!(#frame.check(#value, #size, #tensor, #axis)?;),
            Value::Line { first, step } => {
                quote!(#frame.check_line((#first, #step), #active, #size, #tensor, #axis)?;)
            }
            Value::Vector(values) | Value::Lanes(values) => {
                quote!(#frame.check_lanes::<V>(#values, #active, #size, #tensor, #axis)?;)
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
        if let Some(axis) = self.program.buffer(buffer).temp().and_then(|temp| temp.block)
            && let Value::Scalar(first) | Value::Line { first, .. } = &mut subscripts[axis]
        {
            let mask = int(BLOCK - 1);
            *first = quote!(#first & #mask);
        }
        let firsts = subscripts
            .iter()
            .map(|value| if let Value::Vector(_) = value { int(0) } else { value.first() });
        Place { view: self.view(buffer), index: quote!([#(#firsts),*]), subscripts }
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
            Pattern::Along(axis) if self.program.holds_pairs(buffer, axis) => {
                let axis = Literal::usize_unsuffixed(axis);
                quote!(#view.pairs(#index, #axis, #active))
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
}
