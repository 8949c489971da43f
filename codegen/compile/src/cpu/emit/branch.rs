//! Conditionals: a branch for a scalar, and for a vector a select, or masks where that would not be lazy.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use super::scope::{Lane, Opening, Scope};
use super::value::{Value, constant, select};
use crate::loops::graph::{NodeId, Ty};
use crate::loops::place::{Given, Guard, Placer};
use crate::loops::uses::Uses;

/// A condition on indices mostly takes one branch for a whole vector, so work this costly is skipped.
const WORTH_SKIPPING: f64 = 8.0;

impl Emitter<'_, '_> {
    pub(super) fn conditional(
        &mut self,
        id: NodeId,
        condition: NodeId,
        branches: [NodeId; 2],
    ) -> Value {
        let decided =
            self.program.prover.decide(&self.program.graph, self.scope().facts, condition);
        if let Some(holds) = decided {
            return self.evaluate(branches[usize::from(!holds)]);
        }
        let (test, ty, varies) = (self.value(condition), self.graph().ty(id), self.varies(id));
        if test.varies() && self.may_take_both(&test, branches) {
            self.prepare(&branches.map(|branch| (branch, Uses::always())));
            let [then, otherwise] = branches.map(|branch| self.lifted(branch, true));
            return self.bind(id, blend(&test, &then, &otherwise, ty));
        }
        let [then, otherwise] = [true, false].map(|holds| {
            let branch = branches[usize::from(!holds)];
            if test.varies() && self.literal(branch).is_some() {
                return (None, self.lifted(branch, true));
            }
            let Opening::If(runs) = self.open_branch((condition, holds)) else {
                unreachable!("not a branch")
            };
            self.evaluate(branch);
            let value = self.lifted(branch, varies);
            (Some(runs), self.pop(value))
        });
        if !test.varies() {
            let (runs, then, otherwise) = (then.0, then.1, otherwise.1);
            return self
                .bind(id, Value::new(quote!(if #runs { #then } else { #otherwise }), varies));
        }
        let [then, otherwise] = [then, otherwise].map(|(runs, body)| {
            let unset = constant(0.0, ty, true);
            runs.map_or(body.clone(), |runs| {
                self.define(quote!(if #runs { #body } else { #unset }))
            })
        });
        self.bind(id, blend(&test, &then, &otherwise, ty))
    }

    fn may_take_both(&mut self, test: &Value, branches: [NodeId; 2]) -> bool {
        let level = self.scopes.len() - 1;
        let given = Given { level, facts: self.scope().facts, evaluated: &BTreeSet::new() };
        branches.into_iter().all(|branch| {
            let is_new = |part| self.varies(part) && self.known(part, level).is_none();
            let is_costly = matches!(test, Value::Lanes(_))
                && self.graph().cost(branch, is_new) >= WORTH_SKIPPING;
            !is_costly && !self.needs_a_loop(branch, level) && self.is_harmless(branch, &given)
        })
    }

    pub(super) fn attempt(&mut self, work: NodeId) -> Value {
        let lane =
            self.scope().lane.clone().map(|lane| Lane { active: self.name("lanes"), ..lane });
        let tried = lane.as_ref().map(|lane| lane.active.clone());
        self.scopes.push(Scope::new(None, lane, self.scope().facts));
        self.evaluate(work);
        let body = self.pop(quote!(Ok(())));
        let frame = self.frame();
        let Some(tried) = tried else {
            return Value::Scalar(quote!(#frame.attempt(#[inline(always)] || { #body })));
        };
        let active = self.active_lanes();
        Value::Vector(
            quote!(#frame.attempt_lanes::<V>(#active, #[inline(always)] |#tried| { #body })),
        )
    }

    pub(super) fn raise(&mut self, fault: NodeId) -> Value {
        let frame = self.checking_frame();
        let statement = match self.value(fault) {
            Value::Scalar(fault) => quote!(#frame.raise(#fault)?;),
            faults => {
                let (faults, active) = (faults.vector(Ty::Int), self.active_lanes());
                quote!(#frame.raise_lanes::<V>(#faults, #active)?;)
            }
        };
        self.push(statement);
        Value::Scalar(quote!(0))
    }

    /// Computes a node once for all its uses.
    pub(super) fn compute_under(&mut self, id: NodeId, guard: &Guard) {
        let (ty, varies) = (self.graph().ty(id), self.varies(id));
        let openings: Vec<Opening> =
            guard.tests.iter().map(|&test| self.open_branch(test)).collect();
        let mut value: TokenStream = self.evaluate(id).lifted(ty, varies);
        for opening in openings.into_iter().rev() {
            let Opening::If(runs) = opening else { unreachable!("not a branch") };
            let (body, unset) = (self.pop(value), constant(0.0, ty, varies));
            value = quote!(if #runs { #body } else { #unset });
        }
        let value = self.bind(id, Value::new(value, varies));
        self.scope_mut().values.insert(id, (value, guard.ways.clone()));
    }
}

fn blend(test: &Value, then: &TokenStream, otherwise: &TokenStream, ty: Ty) -> Value {
    Value::Vector(select(&test.vector(Ty::Bool), then, otherwise, ty))
}
