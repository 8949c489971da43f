//! The blocks that are open while a function is printed, and what is known in each.

use std::collections::{BTreeSet, HashMap};

use opsmith_spec::model::{Direction, Prim};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Emitter;
use super::apart::apart_if_large;
use super::block::Block;
use super::previous::Previous;
use super::value::Value;
use crate::loops::carried::Carried;
use crate::loops::graph::{BufferId, Graph, NodeId, Ty, Var};
use crate::loops::place::Placer;
use crate::loops::program::{Clause, Program};
use crate::loops::prove::{Facts, Prover};
use crate::loops::uses::Literal;

pub struct Scope {
    /// Its variable, if it is a loop.
    pub var: Option<Var>,
    pub direction: Option<Direction>,
    pub carried: Option<Carried>,
    pub previous: Vec<Previous>,
    pub lane: Option<Lane>,
    pub facts: Facts,
    /// A value with lists of conditions is good only where all of one list hold.
    pub values: HashMap<NodeId, (Value, Vec<Vec<Literal>>)>,
    /// For values that inner loops compute at their first use: the variable, and what it is filled for.
    pub deferred: HashMap<NodeId, [Ident; 2]>,
    pub block: Block,
    /// What follows the block.
    pub afterwards: TokenStream,
    pub interior: Option<Interior>,
    /// Whether it is a loop over one row that data picks. Such rows often have only a few elements.
    pub is_over_picked_row: bool,
    pub prefetched: BTreeSet<(BufferId, Vec<NodeId>)>,
}

/// The part of a loop over vectors where its conditions on indices are settled.
pub struct Interior {
    /// True for a vector that lies within it.
    pub flag: Ident,
    pub starts: BTreeSet<NodeId>,
    pub stops: BTreeSet<NodeId>,
}

#[derive(Clone)]
pub struct Lane {
    pub var: Var,
    /// The lanes that are on. There is at least one.
    pub active: Ident,
}

/// How a block starts.
pub enum Opening {
    Loop(TokenStream),
    /// The bounds and the parameters of a loop over vectors.
    Vectors([TokenStream; 2], [Ident; 2]),
    If(TokenStream),
}

impl Scope {
    pub fn root() -> Self {
        Self::new(None, None, Prover::NOTHING)
    }

    pub fn new(var: Option<Var>, lane: Option<Lane>, facts: Facts) -> Self {
        let (values, deferred) = (HashMap::new(), HashMap::new());
        Self {
            var,
            direction: None,
            carried: None,
            previous: Vec::new(),
            lane,
            facts,
            values,
            deferred,
            block: Block::default(),
            afterwards: TokenStream::new(),
            interior: None,
            is_over_picked_row: false,
            prefetched: BTreeSet::new(),
        }
    }
}

impl<'p> Placer<'p> for Emitter<'_, 'p> {
    fn program_mut(&mut self) -> &mut Program<'p> {
        self.program
    }

    fn graph(&self) -> &Graph {
        &self.program.graph
    }

    fn level(&self) -> usize {
        self.scopes.len() - 1
    }

    fn loop_at(&self, level: usize) -> Option<Var> {
        self.scopes[level].var
    }

    fn carried_at(&self, level: usize) -> Option<&Carried> {
        self.scopes[level].carried.as_ref()
    }

    fn facts_at(&self, level: usize) -> Facts {
        self.scopes[level].facts
    }

    fn is_known(&self, id: NodeId, level: usize) -> bool {
        self.known(id, level).is_some()
    }

    fn varies(&self, id: NodeId) -> bool {
        let graph = self.graph();
        graph.ty(id) != Ty::Wide
            && self.scope().lane.as_ref().is_some_and(|lane| graph.depends_on(id, lane.var))
    }
}

impl Emitter<'_, '_> {
    pub(super) fn scope(&self) -> &Scope {
        &self.scopes[self.scopes.len() - 1]
    }

    pub(super) fn scope_mut(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the function's block is open")
    }

    pub(super) fn push(&mut self, statement: TokenStream) {
        self.scope_mut().block.push(statement);
    }

    /// Binds a value that the formula has no name for.
    pub(super) fn define(&mut self, value: TokenStream) -> TokenStream {
        let name = self.name("v");
        self.scope_mut().block.define(name.clone(), value, true);
        quote!(#name)
    }

    pub(super) fn active_lanes(&self) -> Ident {
        self.scope().lane.as_ref().expect("a vector is inside a loop over lanes").active.clone()
    }

    /// What a node was printed as, if the scope at `level` can see that.
    pub(super) fn known(&self, id: NodeId, level: usize) -> Option<&Value> {
        let scopes = self.scopes.get(self.home(id)..=level)?.iter().rev();
        let mut visible = scopes.filter_map(|scope| scope.values.get(&id));
        let good = visible.find(|(_, ways)| self.program.is_on_a_way(self.facts_at(level), ways));
        good.map(|(value, _)| value)
    }

    /// Prints in an outer scope, ahead of the blocks that are open inside it.
    pub(super) fn at_level<T>(&mut self, level: usize, print: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.scopes.split_off(level + 1);
        let result = print(self);
        self.scopes.extend(inner);
        result
    }

    /// Opens a loop, which keeps the lanes of an outer one unless it has its own or `lane` is None.
    pub(super) fn open_loop(
        &mut self,
        clause: Clause,
        [start, stop]: [TokenStream; 2],
        takes_lanes: bool,
        mut lane: Option<Lane>,
    ) -> Opening {
        let Clause::For(var, direction) = clause else { unreachable!("not a loop") };
        let name = self.name(&self.graph().range(var).name.clone());
        let (index, opening) = if takes_lanes {
            let active = self.name("lanes");
            lane = Some(Lane { var, active: active.clone() });
            (
                Value::Line { first: quote!(#name), step: quote!(1) },
                Opening::Vectors([start, stop], [name, active]),
            )
        } else {
            let steps = match direction {
                Some(Direction::Descending) => quote!(range(#start, #stop).rev()),
                _ => quote!(range(#start, #stop)),
            };
            (Value::Scalar(quote!(#name)), Opening::Loop(quote!(for #name in #steps)))
        };
        let mut scope =
            Scope::new(Some(var), lane, self.program.assume(self.scope().facts, clause));
        scope.direction = direction;
        scope.values.insert(self.program.graph.index(var), (index, Vec::new()));
        self.scopes.push(scope);
        opening
    }

    /// Opens the block where a condition is so. If it varies, the block runs for those lanes alone.
    pub(super) fn open_branch(&mut self, (condition, holds): Literal) -> Opening {
        let (value, mut lane) = (self.value(condition), self.scope().lane.clone());
        let test = match (&value, &mut lane) {
            (Value::Scalar(test), _) => {
                if holds {
                    test.clone()
                } else {
                    quote!(!#test)
                }
            }
            (_, lane) => {
                let active =
                    &mut lane.as_mut().expect("a vector is inside a loop over lanes").active;
                let (chosen, name) = (value.lanes(), self.name("lanes"));
                let lanes = if holds {
                    quote!(#active & #chosen)
                } else {
                    quote!(#active.without(#chosen))
                };
                self.scope_mut().block.define(name.clone(), lanes, false);
                *active = name;
                quote!(#active.any())
            }
        };
        let facts = self.program.assume_literal(self.scope().facts, (condition, holds));
        self.scopes.push(Scope::new(None, lane, facts));
        Opening::If(test)
    }

    /// Ends the innermost scope, and gives its code.
    pub(super) fn pop(&mut self, tail: TokenStream) -> TokenStream {
        self.scopes.pop().expect("a scope is open").block.finish(tail)
    }

    /// Ends the innermost scope as a statement.
    pub(super) fn close(&mut self, opening: Opening) {
        let afterwards = std::mem::take(&mut self.scope_mut().afterwards);
        let interior = self.scope_mut().interior.take();
        let each = if self.scope().is_over_picked_row { quote!(each_of_few) } else { quote!(each) };
        let body = self.pop(TokenStream::new());
        let statement = match opening {
            Opening::Loop(header) => {
                let whole = apart_if_large(quote!(#header { #body }));
                quote!(#whole #afterwards)
            }
            Opening::If(test) => quote!(if #test { #body }),
            Opening::Vectors([start, stop], [index, lanes]) => {
                let each = match interior {
                    None => quote!(#each(#[inline(always)] |#index, #lanes| { #body Ok(()) })),
                    Some(Interior { flag, starts, stops }) => {
                        let first = self.tightest(starts, Prim::Max).unwrap_or(quote!(i64::MIN));
                        let end = self.tightest(stops, Prim::Min).unwrap_or(quote!(i64::MAX));
                        quote!(each_with(#first..#end, #[inline(always)] |#index, #lanes, #flag| { #body Ok(()) }))
                    }
                };
                apart_if_large(quote!(vectors::<V, S>(#start, #stop).#each?;))
            }
        };
        self.push(statement);
    }

    fn tightest(&mut self, bounds: BTreeSet<NodeId>, prim: Prim) -> Option<TokenStream> {
        let bound = bounds.into_iter().reduce(|a, b| self.program.graph.prim(prim, &[a, b]))?;
        Some(self.evaluate(bound).first())
    }
}
