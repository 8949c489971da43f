//! Finds the order in which an assignment that reads its own target must run.

use super::Checker;
use crate::diagnostic::{Diagnostic, all, error};
use crate::model::{Definition, Direction, Expr, ExprKind, IndexId, LocalId, Prim, Span, Tensor};

impl Checker<'_> {
    /// `local[indices] = value`, as an assignment or a recurrence.
    pub fn classify(
        &mut self,
        local: LocalId,
        indices: Vec<IndexId>,
        value: Expr,
    ) -> Option<Definition> {
        let mut reads = Vec::new();
        value.visit_all(&mut |expr| match &*expr.kind {
            ExprKind::Read(tensor, subscripts) if *tensor == Tensor::Local(local) => {
                reads.push((subscripts, expr.span))
            }
            _ => {}
        });
        if reads.is_empty() {
            return Some(Definition::Assign { indices, value });
        }
        let mut directions: Vec<Option<(Direction, Span)>> = vec![None; indices.len()];
        all(reads.into_iter().map(|(subscripts, span)| {
            let (position, direction) =
                self.errors.accept(self.step(local, &indices, subscripts, span))?;
            let (agreed, first) = *directions[position].get_or_insert((direction, span));
            if agreed != direction {
                let index = &self.index_names[indices[position].0];
                let error = error!(span, "`{index}` cannot run both up and down");
                return self.errors.fail(error.label(first, "this read is on the other side"));
            }
            Some(())
        }))?;
        let directions =
            directions.into_iter().map(|found| found.map(|(direction, _)| direction)).collect();
        Some(Definition::Recurrence { indices, directions, value })
    }

    /// The first position at which a self-read differs from the target, and the direction it needs.
    fn step(
        &self,
        local: LocalId,
        indices: &[IndexId],
        subscripts: &[Expr],
        span: Span,
    ) -> Result<(usize, Direction), Diagnostic> {
        let name = &self.slots[local.0].name;
        let Some(position) =
            indices.iter().zip(subscripts).position(|(index, it)| !is_index(it, *index))
        else {
            let error = error!(span, "`{name}` reads the very element that it defines");
            return Err(error.help("give the new value a new name, or add to it with `+=`"));
        };
        let (index, subscript) = (indices[position], &subscripts[position]);
        if let ExprKind::Apply(prim @ (Prim::Add | Prim::Sub), operands) = &*subscript.kind {
            let [left, right] = [&operands[0], &operands[1]];
            let shift = match (prim, &*left.kind, &*right.kind) {
                (Prim::Sub, _, ExprKind::Int(by)) if is_index(left, index) => -by.signum(),
                (Prim::Add, _, ExprKind::Int(by)) if is_index(left, index) => by.signum(),
                (Prim::Add, ExprKind::Int(by), _) if is_index(right, index) => by.signum(),
                _ => 0,
            };
            if shift != 0 {
                return Ok((
                    position,
                    if shift < 0 { Direction::Ascending } else { Direction::Descending },
                ));
            }
        }
        let at_inner_index = subscript
            .has_node(&|kind| matches!(kind, ExprKind::Index(it) if !indices.contains(it)));
        let index = &self.index_names[index.0];
        Err(match at_inner_index {
            true => error!(subscript.span, "a recurrence that reads itself at a reduction's index is not supported yet"),
            false => error!(subscript.span, "`{name}` reads itself here, but in no known order")
                .help(format!("the first subscript that differs must be `{index}` plus or minus a literal, as in `{index} - 1`")),
        })
    }
}

fn is_index(expr: &Expr, index: IndexId) -> bool {
    matches!(*expr.kind, ExprKind::Index(it) if it == index)
}
