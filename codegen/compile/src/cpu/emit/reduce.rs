//! The loops inside expressions: reductions and tables.

use opsmith_spec::model::Prim;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::Emitter;
use super::flags::has_reached_one;
use super::value::{Value, across_lanes, constant, identity, real_type, select};
use crate::loops::graph::{BufferId, Fold, Node, NodeId, Operation, Origin, Ty, Var};
use crate::loops::place::Placer;
use crate::loops::program::{Clause, Write};
use crate::loops::uses::Uses;

/// How a reduction's loop runs. Reductions that agree on it can share one.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Course {
    var: Var,
    /// It keeps a result for each lane of an outer loop.
    follows_lanes: bool,
    takes_lanes: bool,
    /// The split of which it runs only this thread's range.
    split: Option<usize>,
}

struct Accumulator {
    id: NodeId,
    name: Ident,
    fold: Fold,
    ty: Ty,
    /// The term, or its two factors.
    operands: Vec<NodeId>,
    /// Set if the factors are those of a `chain`, and true if that is negated.
    chain: Option<bool>,
    /// Whether it is one scalar for all lanes, and its operand a bool.
    is_tally: bool,
}

impl Emitter<'_, '_> {
    /// Computes a reduction, and in the same loop those of the `others` that can run with it.
    pub(super) fn reduce_with(&mut self, id: NodeId, others: &[NodeId]) -> Value {
        let course = self.course(id);
        let mut members = vec![id];
        for &other in others {
            let is_alike =
                self.course(other) == course && self.known(other, self.scopes.len() - 1).is_none();
            let needs = |&member: &NodeId| self.graph().contains(other, member);
            if is_alike && !members.iter().any(needs) {
                members.push(other);
            }
        }
        let bounds = self.bounds(course.var, course.split);
        let is_vector = course.follows_lanes || course.takes_lanes;
        let accumulators: Vec<Accumulator> =
            members.into_iter().map(|member| self.accumulator(member, course)).collect();

        let lane = self.scope().lane.clone().filter(|_| course.follows_lanes);
        let opening =
            self.open_loop(Clause::For(course.var, None), bounds, course.takes_lanes, lane);
        self.skip_once_settled(&accumulators, course);
        let operands = accumulators.iter().flat_map(|accumulator| &accumulator.operands);
        self.prepare(&operands.map(|&operand| (operand, Uses::always())).collect::<Vec<_>>());
        accumulators
            .iter()
            .for_each(|accumulator| self.accumulate(accumulator, is_vector, course.takes_lanes));
        self.close(opening);

        for Accumulator { id, name, fold, ty, is_tally, .. } in accumulators {
            let mut total = if (fold, ty) == (Fold::Sum, Ty::Real) {
                quote!(#name.total())
            } else {
                quote!(#name)
            };
            if course.takes_lanes && !is_tally {
                total = across_lanes(fold, ty, &total);
            }
            let value = self.bind(id, Value::new(total, course.follows_lanes));
            self.scope_mut().values.insert(id, (value, Vec::new()));
        }
        self.value(id)
    }

    /// Starts the loop of an `any` or an `all` with a way out.
    fn skip_once_settled(&mut self, accumulators: &[Accumulator], course: Course) {
        if !accumulators.iter().all(|accumulator| self.may_stop_at_one(accumulator.id)) {
            return;
        }
        let followed = course.follows_lanes.then(|| self.active_lanes());
        let tests = accumulators.iter().map(|Accumulator { name, is_tally, .. }| {
            let is_vector = course.follows_lanes || (course.takes_lanes && !is_tally);
            has_reached_one(name, is_vector, followed.as_ref())
        });
        // A loop over vectors is a closure. The Rust compiler drops its idle steps.
        let exit = if course.takes_lanes { quote!(return Ok(())) } else { quote!(break) };
        self.push(quote!(if #(#tests)&&* { #exit; }));
    }

    fn course(&self, id: NodeId) -> Course {
        let (var, follows_lanes) = (self.graph().node(id).binders()[0], self.varies(id));
        let takes_lanes = !follows_lanes && self.stage.plan.nodes.contains_key(&id);
        let split = self.stage.splits.iter().position(|split| split.reductions.contains(&id));
        Course { var, follows_lanes, takes_lanes, split }
    }

    /// The range of a loop, or this thread's part of it.
    pub(super) fn bounds(&mut self, var: Var, split: Option<usize>) -> [TokenStream; 2] {
        // The compiler would read the share again at each step of an outer loop.
        let cannot_fail =
            self.graph().bounds(var).iter().all(|&it| !self.graph().traits(it).may_fail);
        if self.level() > 0 && cannot_fail && split.is_some_and(|at| self.stage.splits[at].is_inner)
        {
            return self.at_level(0, |this| this.bounds(var, split));
        }
        let [start, stop] = self.graph().bounds(var).map(|bound| self.evaluate(bound).first());
        let Some(split) = split.map(proc_macro2::Literal::usize_unsuffixed) else {
            return [start, stop];
        };
        let [first, end] = ["start", "stop"].map(|name| self.name(name));
        let frame = self.frame();
        self.push(quote!(let (#first, #end) = #frame.share(#split, #start, #stop);));
        [quote!(#first), quote!(#end)]
    }

    fn accumulator(&mut self, id: NodeId, course: Course) -> Accumulator {
        let Node::Reduce { fold, term, origin, .. } = *self.graph().node(id) else {
            unreachable!("not a reduction")
        };
        let flag = self.tallied(fold, term).filter(|_| course.takes_lanes);
        let is_vector = course.follows_lanes || (course.takes_lanes && flag.is_none());
        let (ty, name, real) = (self.graph().ty(id), self.name(fold.name()), real_type(is_vector));
        let start = if (fold, ty) == (Fold::Sum, Ty::Real) {
            quote!(Sum::<#real>::new())
        } else {
            identity(fold, ty, is_vector)
        };
        self.push(quote!(let mut #name = #start;));
        let graph = self.graph();
        let unsigned = match graph.node(term) {
            Node::Apply(Operation::Prim(Prim::Neg), operands) => operands[0],
            _ => term,
        };
        let (operands, chain) = match (graph.node(term), graph.node(unsigned)) {
            _ if (fold, ty) != (Fold::Sum, Ty::Real) => (vec![flag.unwrap_or(term)], None),
            (Node::Apply(Operation::Product, factors), _) => (factors.clone(), None),
            (_, Node::Apply(Operation::Prim(Prim::Chain), factors))
                if origin == Origin::ANY_ORDER =>
            {
                (factors.clone(), Some(unsigned != term))
            }
            _ => (vec![term], None),
        };
        Accumulator { id, name, fold, ty, operands, chain, is_tally: flag.is_some() }
    }

    fn accumulate(&mut self, accumulator: &Accumulator, is_vector: bool, takes_lanes: bool) {
        let &Accumulator { ref name, fold, ty, ref operands, .. } = accumulator;
        if accumulator.is_tally {
            return self.tally(name, fold, operands[0]);
        }
        let operands: Vec<TokenStream> =
            operands.iter().map(|&operand| self.lifted(operand, is_vector)).collect();
        let mask = takes_lanes.then(|| self.active_lanes()).map(|active| quote!(V::mask(#active)));
        if let (Some(is_negated), [gradient, slope]) = (accumulator.chain, &operands[..]) {
            let (zero, sign) = (constant(0.0, ty, is_vector), is_negated.then(|| quote!(-)));
            let counts = mask.into_iter().chain([quote!(real::ne(#gradient, #zero))]);
            return self
                .push(quote!(#name.add_product_where(#(#counts)&*, #gradient, #sign #slope);));
        }
        if (fold, ty) == (Fold::Sum, Ty::Real) {
            let method = format_ident!(
                "add{}{}",
                if operands.len() == 2 { "_product" } else { "" },
                if takes_lanes { "_where" } else { "" }
            );
            let arguments = mask.iter().chain(&operands);
            return self.push(quote!(#name.#method(#(#arguments),*);));
        }
        let term = mask.map_or(operands[0].clone(), |mask| {
            select(&mask, &operands[0], &identity(fold, ty, true), ty)
        });
        let module = if ty == Ty::Int { quote!(int) } else { quote!(real) };
        self.push(match fold {
            Fold::Sum => quote!(#name = int::add(#name, #term);),
            Fold::Prod if ty == Ty::Int => quote!(#name = int::mul(#name, #term);),
            Fold::Prod => quote!(#name = #name * #term;),
            Fold::Max => quote!(#name = #module::max(#name, #term);),
            Fold::Min => quote!(#name = #module::min(#name, #term);),
        });
    }

    pub(super) fn fill_table(
        &mut self,
        id: NodeId,
        buffer: BufferId,
        vars: &[Var],
        element: NodeId,
    ) -> Value {
        let (mut openings, mut lane) = (Vec::new(), None);
        for &var in vars {
            let (bounds, takes_lanes) =
                (self.bounds(var, None), self.stage.plan.nodes.get(&id) == Some(&var));
            openings.push(self.open_loop(Clause::For(var, None), bounds, takes_lanes, lane));
            lane = self.scope().lane.clone();
        }
        let write = Write::store(buffer, self.program.indices(vars), element);
        self.prepare(&self.operands_of(&write));
        self.store(&write);
        openings.into_iter().rev().for_each(|opening| self.close(opening));
        Value::Scalar(quote!(()))
    }
}
