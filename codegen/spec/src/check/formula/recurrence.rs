//! Finds the order in which an assignment that reads its own target, or its joint, must run.

use super::Checker;
use super::side::Prover;
use crate::diagnostic::{Diagnostic, all, error};
use crate::model::{Clause, Definition, Direction, Expr, ExprKind, IndexId, LocalId, Prim, Span};

/// `local[indices] = value`.
pub struct Member {
    pub local: LocalId,
    pub indices: Vec<IndexId>,
    /// The loops and conditions around the value.
    pub loops: Vec<Clause>,
    pub value: Expr,
}

/// A member's read of a member.
struct Read {
    local: LocalId,
    subscripts: Vec<Expr>,
    span: Span,
    path: Vec<Clause>,
}

impl Checker<'_> {
    /// One of the statements that define `joint`, as an assignment or a recurrence. `block` is the
    /// direction of the `for` around them.
    pub fn classify(
        &mut self,
        member: Member,
        joint: &[LocalId],
        block: Option<Direction>,
    ) -> Option<Definition> {
        let mut reads = Vec::new();
        member.value.visit_local_reads(
            &mut member.loops.clone(),
            &mut |local, subscripts, span, path| {
                if joint.contains(&local) {
                    reads.push(Read {
                        local,
                        subscripts: subscripts.to_vec(),
                        span,
                        path: path.to_vec(),
                    });
                }
            },
        );
        if reads.is_empty() && joint.len() == 1 {
            return Some(Definition::Assign { indices: member.indices, value: member.value });
        }
        let mut directions: Vec<Option<(Direction, Span)>> = vec![None; member.indices.len()];
        all(reads.iter().map(|read| {
            if let Some(direction) = block {
                let is_settled =
                    self.errors.accept(self.check_step(&member, read, joint, direction))?;
                if is_settled {
                    return Some(());
                }
            }
            let (position, direction) = self.errors.accept(self.step(&member, read))?;
            let (agreed, first) = *directions[position].get_or_insert((direction, read.span));
            if agreed != direction {
                let index = &self.index_names[member.indices[position].0];
                let error = error!(read.span, "`{index}` cannot run both up and down");
                return self.errors.fail(error.label(first, "this read is on the other side"));
            }
            Some(())
        }))?;
        let mut directions: Vec<_> =
            directions.into_iter().map(|found| found.map(|(direction, _)| direction)).collect();
        // A statement on its own needs an order only for the reads of earlier steps.
        if joint.len() > 1
            || reads.iter().any(|read| !is_index(&read.subscripts[0], member.indices[0]))
        {
            directions[0] = block.or(directions[0]);
        }
        Some(Definition::Recurrence { indices: member.indices, directions, value: member.value })
    }

    /// Checks the first subscript of a read in a `for` block. Gives false if later ones must set the order.
    fn check_step(
        &self,
        member: &Member,
        read: &Read,
        joint: &[LocalId],
        direction: Direction,
    ) -> Result<bool, Diagnostic> {
        let (index, subscript) = (member.indices[0], &read.subscripts[0]);
        let position = |local| joint.iter().position(|it| *it == local);
        let is_above = position(read.local) < position(member.local);
        let (name, step) = (&self.slots[read.local.0].name, &self.index_names[index.0]);
        let earlier = if direction == Direction::Ascending { "-" } else { "+" };
        if is_index(subscript, index) {
            if is_above || read.local == member.local {
                return Ok(is_above);
            }
            let error = error!(read.span, "`{name}` is read at this step, before it is defined");
            return Err(error.label(self.slots[read.local.0].span, "defined here").help(format!(
                "move its statement up, or read the step before: `{step} {earlier} 1`"
            )));
        }
        match self.side(member, read, 0, i64::from(!is_above)) {
            found if found.contains(&direction) => Ok(true),
            found if !found.is_empty() => {
                let error = error!(
                    subscript.span,
                    "`{name}` is read at a step that the loop has not reached"
                );
                Err(error.help(format!("read an earlier step, such as `{step} {earlier} 1`, or turn the loop round with `reversed(range(...))`")))
            }
            _ => Err(self.unordered(member, read, 0)),
        }
    }

    /// The first position at which a self-read differs from the target, and the direction it needs.
    fn step(&self, member: &Member, read: &Read) -> Result<(usize, Direction), Diagnostic> {
        let mut pairs = member.indices.iter().zip(&read.subscripts);
        let Some(position) = pairs.position(|(index, it)| !is_index(it, *index)) else {
            let name = &self.slots[read.local.0].name;
            let error = error!(read.span, "`{name}` reads the very element that it defines");
            return Err(error.help("give the new value a new name, or add to it with `+=`"));
        };
        let found =
            self.side(member, read, position, 1).first().map(|direction| (position, *direction));
        found.ok_or_else(|| self.unordered(member, read, position))
    }

    /// The directions in which a subscript is at least `distance` behind the target's index.
    fn side(&self, member: &Member, read: &Read, position: usize, distance: i64) -> Vec<Direction> {
        let (index, subscript) = (member.indices[position], &read.subscripts[position]);
        if let Some(direction) = shifted(subscript, index) {
            return vec![direction];
        }
        if !has_other_index(subscript, index) {
            return Vec::new();
        }
        let prover = Prover::new(&read.path, &self.header.signature);
        let directions = [Direction::Ascending, Direction::Descending].into_iter();
        directions
            .filter(|direction| prover.is_behind(subscript, index, *direction, distance))
            .collect()
    }

    fn unordered(&self, member: &Member, read: &Read, position: usize) -> Diagnostic {
        let (name, subscript) = (&self.slots[member.local.0].name, &read.subscripts[position]);
        let index = &self.index_names[member.indices[position].0];
        let what = match read.local == member.local {
            true => "itself".to_owned(),
            false => format!("`{}`", self.slots[read.local.0].name),
        };
        let error = error!(subscript.span, "`{name}` reads {what} here, but in no known order");
        error.help(match has_other_index(subscript, member.indices[position]) {
            true => format!("the `range` must keep this on one side of `{index}`, as `range({index})` does for `k`, and `range(1, {index} + 1)` for `{index} - k`"),
            false => format!("the first subscript that differs must be `{index}` plus or minus a literal, as in `{index} - 1`"),
        })
    }
}

/// The direction that `subscript` needs, if it is `index` plus or minus a literal.
fn shifted(subscript: &Expr, index: IndexId) -> Option<Direction> {
    let ExprKind::Apply(prim @ (Prim::Add | Prim::Sub), operands) = subscript.bare_kind() else {
        return None;
    };
    let [left, right] = [&operands[0], &operands[1]];
    let shift = match (prim, &*left.kind, &*right.kind) {
        (Prim::Sub, _, ExprKind::Int(by)) if is_index(left, index) => -by.signum(),
        (Prim::Add, _, ExprKind::Int(by)) if is_index(left, index) => by.signum(),
        (Prim::Add, ExprKind::Int(by), _) if is_index(right, index) => by.signum(),
        _ => 0,
    };
    (shift != 0).then_some(if shift < 0 { Direction::Ascending } else { Direction::Descending })
}

fn has_other_index(subscript: &Expr, own: IndexId) -> bool {
    subscript.has_node(&|kind| matches!(kind, ExprKind::Index(it) if *it != own))
}

fn is_index(expr: &Expr, index: IndexId) -> bool {
    matches!(*expr.kind, ExprKind::Index(it) if it == index)
}
