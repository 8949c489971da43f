//! Lets a recurrence compute a local once, at its own step, where later steps would each compute it again.
//!
//! The gradient of a recurrence in two indices reads the slopes of each of its successors.

use std::collections::{BTreeSet, HashSet};

use opsmith_spec::model::{Direction, Expr, ExprKind, LocalId, Tensor};

use super::exact::address;
use super::{Defined, Lowering};
use crate::loops::graph::{NodeId, Ty};
use crate::loops::program::{Role, Write};
use crate::loops::prove::Prover;

/// A local this costly is quicker to read back from the last steps.
const WORTH_CARRYING: f64 = 8.0;

impl Lowering<'_> {
    /// Gives buffers to the locals that recurrence `id` reads at earlier steps, and the writes that fill them.
    pub(super) fn carry_locals(
        &mut self,
        id: LocalId,
        directions: &[Option<Direction>],
        value: &Expr,
    ) -> Vec<Write> {
        let mut reads = Vec::new();
        for (local, subscripts) in reads_of_locals(value) {
            if local.0 < id.0 && self.can_carry(local, id) {
                let subscripts: Vec<NodeId> = subscripts.iter().map(|at| self.expr(at)).collect();
                reads.extend(
                    self.is_earlier(id, directions, &subscripts).then_some((local, subscripts)),
                );
            }
        }
        // Reads at one step share their work as they are.
        if reads.iter().map(|read| &read.1).collect::<BTreeSet<_>>().len() < 2 {
            return Vec::new();
        }
        let own = self.locals[id.0].buffer.expect("a recurrence has a buffer");
        let (shape, vars) = (self.program.buffer(own).shape.clone(), self.loops_of(id, own));
        let mut writes = Vec::new();
        for local in reads.iter().map(|read| read.0.0).collect::<BTreeSet<_>>() {
            let name = &self.formula.locals[local].name;
            let buffer = self.program.add_temp(name, Ty::Real, shape.clone(), Role::Shared);
            self.program.restrict_temp(buffer, self.locals[id.0].condition);
            let template = self.locals[local].template.expect("it has a template");
            writes.push(Write::store(buffer, self.program.indices(&vars), template));
            let own_reads = reads.iter().filter(|read| read.0.0 == local);
            self.carried.extend(own_reads.map(|read| (read.clone(), buffer)));
        }
        writes
    }

    fn can_carry(&mut self, local: LocalId, recurrence: LocalId) -> bool {
        let Defined { template: Some(template), buffer: None, condition, ref vars, .. } =
            self.locals[local.0]
        else {
            return false;
        };
        let graph = &self.program.graph;
        let cost = graph.cost(template, |node| vars.iter().any(|&var| graph.depends_on(node, var)));
        *vars == self.locals[recurrence.0].vars
            && graph.as_bool(condition) == Some(true)
            && graph.ty(template) == Ty::Real
            && !graph.traits(template).reduces
            && cost >= WORTH_CARRYING
            && self.program.is_safe(template, Prover::NOTHING)
    }

    /// Whether the subscripts are the recurrence's own, shifted to a step that it has taken.
    fn is_earlier(
        &self,
        id: LocalId,
        directions: &[Option<Direction>],
        subscripts: &[NodeId],
    ) -> bool {
        let (graph, mut steps_back) = (&self.program.graph, 0);
        for ((&subscript, &var), direction) in
            subscripts.iter().zip(&self.locals[id.0].vars).zip(directions)
        {
            let (terms, shift) = graph.terms(subscript);
            let back = match (&terms[..], direction) {
                (&[(index, 1)], _) if graph.as_var(index) != Some(var) => return false,
                ([(_, 1)], Some(Direction::Ascending)) => -shift.signum(),
                ([(_, 1)], Some(Direction::Descending)) => shift.signum(),
                ([(_, 1)], None) if shift == 0 => 0,
                _ => return false,
            };
            if steps_back == 0 {
                steps_back = back;
            }
        }
        steps_back > 0
    }
}

/// Those outside any reduction.
fn reads_of_locals(value: &Expr) -> Vec<(LocalId, &[Expr])> {
    let (mut pending, mut seen, mut reads) = (vec![value], HashSet::new(), Vec::new());
    while let Some(expr) = pending.pop() {
        match &*expr.kind {
            _ if !seen.insert(address(expr)) => {}
            ExprKind::Reduce { .. } => {}
            ExprKind::Read(Tensor::Local(local), subscripts) => {
                reads.push((*local, &subscripts[..]))
            }
            _ => pending.extend(expr.children()),
        }
    }
    reads
}
