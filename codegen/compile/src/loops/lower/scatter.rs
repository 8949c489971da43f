//! Lowers a scatter: as one value for each element where the subscripts invert, and else as updates of a buffer.

use opsmith_spec::model::{self, LocalId, Reduction};

use super::invert::{Update, invert};
use super::phases::by_phase;
use super::pin::pin_loops;
use super::{Lowering, ty_of};
use crate::loops::graph::{BufferId, Fold, Node, NodeId, Origin, Ty};
use crate::loops::passes::Target;
use crate::loops::program::{Clause, Nest, Role, Write};
use crate::loops::prove::Prover;

/// As many as a reduction adds up before it guards against rounding.
const MOST_ROUNDED_TERMS: f64 = 64.0;

impl Lowering<'_> {
    pub(super) fn define_scatter(
        &mut self,
        id: LocalId,
        reduction: Reduction,
        updates: &[model::Update],
    ) {
        let local = &self.formula.locals[id.0];
        let is_total = self.program.batch.is_some()
            && local
                .returned
                .is_some_and(|output| !self.program.signature.returns[output.0].ty.batched);
        let fold = match reduction {
            Reduction::Max => Fold::Max,
            Reduction::Min => Fold::Min,
            _ => Fold::Sum,
        };
        let (gathered, scattered) = self.gather(id, fold, updates, is_total);
        self.graph().suggest_name(gathered, &local.name);
        if is_total {
            return self.define_total(id, gathered, &scattered);
        }
        let is_cheap = !self.program.graph.traits(gathered).reduces
            && self.program.is_safe(gathered, Prover::NOTHING);
        let is_only_returned =
            self.only_for(id).is_some() || (local.returned.is_some() && !self.exact.is_read(id));
        if scattered.is_empty() && (is_cheap || is_only_returned) {
            self.locals[id.0].template = Some(gathered);
            return self.write_return(id);
        }

        let role =
            local.returned.filter(|_| !scattered.is_empty()).map_or(Role::Shared, Role::Draft);
        let varies = |update: &Update| {
            let clauses =
                update.clauses.iter().flat_map(|clause| clause.inputs(&self.program.graph));
            clauses
                .chain(update.subscripts.clone())
                .chain([update.value])
                .any(|id| self.program.varies_by_row(id))
        };
        let batched = self.program.varies_by_row(gathered)
            || scattered.iter().any(varies)
            || (role != Role::Shared && self.program.batch.is_some());
        let buffer = self.give_buffer(id, self.sum_type(id, &scattered, 1.0), batched, role);
        let mut start = self.fill(id, buffer, gathered);
        start.writes[0].only_for = self.only_for(id);
        self.program.restrict_nest(&mut start, self.locals[id.0].condition);
        self.push_whole(start);
        self.push_updates(id, buffer, &scattered);
        self.write_return(id);
    }

    /// What each element receives from the updates that invert, and the other updates.
    fn gather(
        &mut self,
        id: LocalId,
        fold: Fold,
        updates: &[model::Update],
        is_total: bool,
    ) -> (NodeId, Vec<Update>) {
        let (ty, vars) = (ty_of(self.formula.locals[id.0].ty), self.locals[id.0].vars.clone());
        let identity = self.graph().identity(fold, ty);
        let (mut gathered, mut inverted, mut scattered) = (identity, Vec::new(), Vec::new());
        for update in updates {
            let update = self.update(fold, update);
            // Searching a whole total for one row's place would cost its size for each row.
            let searches =
                update.subscripts.iter().any(|&subscript| self.program.varies_by_row(subscript));
            let received = invert(&mut self.program, &update, &vars);
            let Some(received) = received.filter(|_| !(is_total && searches)) else {
                let shape = &self.locals[id.0].shape;
                // A GPU gives each step a thread, and adds atomically.
                let is_cpu = self.target == Target::Cpu;
                let phases = is_cpu.then(|| by_phase(&mut self.program, &update, shape));
                scattered.push(phases.flatten().unwrap_or(update));
                continue;
            };
            gathered = match fold {
                Fold::Sum => self.graph().accumulate(gathered, received),
                _ if gathered == identity => received,
                _ => self.graph().prim(fold.prim(), &[gathered, received]),
            };
            inverted.push(update);
        }
        // An atomic maximum sees only the NaNs that updates have stored.
        if fold != Fold::Sum && !scattered.is_empty() {
            return (identity, [inverted, scattered].concat());
        }
        inverted.iter().for_each(|update| self.check_fixed_subscripts(id, update));
        (gathered, scattered)
    }

    fn update(&mut self, fold: Fold, update: &model::Update) -> Update {
        let (clauses, (subscripts, value)) = self.under(&update.clauses, false, |this| {
            let subscripts =
                update.subscripts.iter().map(|subscript| this.expr(subscript)).collect();
            (subscripts, this.term(&update.value, fold == Fold::Sum))
        });
        let mut update = Update { fold, clauses, subscripts, value, is_one_to_one: false };
        pin_loops(&mut self.program, &mut update);
        update
    }

    /// Only the terms that data directs may round at each step, unless few can meet in one element.
    fn sum_type(&self, id: LocalId, scattered: &[Update], rows: f64) -> Ty {
        let graph = &self.program.graph;
        let terms: f64 = scattered
            .iter()
            .filter(|update| update.fold == Fold::Sum && !update.is_from_data(graph))
            .map(|update| rows * update.most_terms(graph))
            .sum();
        match ty_of(self.formula.locals[id.0].ty) {
            Ty::Real if terms > MOST_ROUNDED_TERMS => Ty::Wide,
            ty => ty,
        }
    }

    fn define_total(&mut self, id: LocalId, gathered: NodeId, scattered: &[Update]) {
        let output = self.formula.locals[id.0].returned.expect("a total is a return");
        let row = self.program.batch.expect("a total has a batch");
        let flushed = !self.program.graph.is_zero(gathered);
        let buffer = self.give_buffer(
            id,
            self.sum_type(id, scattered, f64::INFINITY),
            false,
            Role::Total { output, flushed },
        );
        if flushed {
            let mut nest = self.fill(id, buffer, gathered);
            nest.writes[0] = Write {
                fold: Some(Fold::Sum),
                only_for: self.only_for(id),
                ..nest.writes[0].clone()
            };
            if nest.clauses.is_empty() {
                for write in &mut nest.writes {
                    let sum = Node::Reduce {
                        fold: Fold::Sum,
                        var: row,
                        term: write.value,
                        origin: Origin::ANY_ORDER,
                    };
                    write.value = self.program.graph.intern(sum, self.program.graph.ty(gathered));
                }
            } else {
                nest.clauses.insert(0, Clause::For(row, None));
            }
            self.program.restrict_nest(&mut nest, self.locals[id.0].condition);
            self.nests.push(nest);
        }
        self.push_updates(id, buffer, scattered);
    }

    fn push_updates(&mut self, id: LocalId, buffer: BufferId, updates: &[Update]) {
        let target = self.program.buffer(buffer);
        let is_total = target.temp().is_some_and(|temp| matches!(temp.role, Role::Total { .. }));
        let (batched, only_for) = (target.batched, self.only_for(id));
        let row = self.program.batch.filter(|_| batched || is_total);
        let first = self.nests.len();
        for update in updates {
            let leading = row.filter(|_| batched).map(|row| self.graph().index(row));
            let subscripts = leading.into_iter().chain(update.subscripts.iter().copied()).collect();
            let clauses = row
                .map(|row| Clause::For(row, None))
                .into_iter()
                .chain(update.clauses.iter().copied());
            let write = Write {
                buffer,
                subscripts,
                value: update.value,
                fold: Some(update.fold),
                only_for,
            };
            let mut nest = self.program.canonical(Nest::new(clauses.collect(), write));
            self.program.restrict_nest(&mut nest, self.locals[id.0].condition);
            self.push_whole(nest);
            if let [.., earlier, last] = &mut self.nests[first..]
                && earlier.clauses == last.clauses
            {
                earlier.writes.append(&mut last.writes);
                earlier.is_forced |= last.is_forced;
                self.nests.pop();
            }
        }
    }

    /// No element matches a subscript that is out of range, so it needs a check of its own.
    fn check_fixed_subscripts(&mut self, id: LocalId, update: &Update) {
        let facts = self.program.assume_all(&update.clauses);
        let graph = &mut self.program.graph;
        let mut checks = graph.bool(true);
        for (axis, (&value, &size)) in
            update.subscripts.iter().zip(&self.locals[id.0].shape).enumerate().rev()
        {
            if !self.program.prover.is_in_range(graph, facts, value, size)
                || graph.traits(value).may_fail
            {
                let tensor = self.formula.locals[id.0].name.clone();
                let check = graph.intern(Node::Check { tensor, axis, value, size }, Ty::Bool);
                checks = graph.then(check, checks);
            }
        }
        if graph.as_bool(checks).is_some() {
            return;
        }
        let checked = super::reduce::any(graph, &update.clauses, checks);
        let row = self.program.batch.filter(|_| self.program.varies_by_row(checked));
        let rows = row.map(|row| self.program.graph.range(row).stop);
        let buffer =
            self.program.add_temp("checked", Ty::Bool, rows.into_iter().collect(), Role::Shared);
        let write = Write::store(buffer, self.program.indices(row.as_slice()), checked);
        let mut nest = Nest { is_forced: true, ..Nest::over(row.as_slice(), write) };
        self.program.restrict_nest(&mut nest, self.locals[id.0].condition);
        self.nests.push(nest);
    }
}
