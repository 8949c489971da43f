//! A `for` block around `=` statements, which are one recurrence.

use opsmith_signature::Rule;

use super::Checker;
use super::ranges::Uses;
use super::recurrence::Member;
use crate::diagnostic::{Diagnostic, all, error};
use crate::model::{Definition, Direction, LocalId};
use crate::syntax::{Clause, Equation, Expr, Kind, Name, Statement};
use crate::{print, size};

/// Whether a block is a loop with a statement that defines one of its steps.
pub fn is_joint(header: &Clause, body: &[Statement]) -> bool {
    let Clause::For { index, .. } = header else { return false };
    body.iter().any(|statement| matches!(statement, Statement::Assign(it) if is_step(it, index)))
}

/// The error for an `=` inside any other blocks.
pub fn misplaced(equation: &Equation, blocks: &[&Clause]) -> Diagnostic {
    let (name, place) = (&equation.target.text, equation.place);
    match blocks {
        [Clause::For { index: Name { text: index, .. }, .. }] => error!(
            place,
            "inside this `for`, the first subscript of `{name}` must be `{index}`"
        )
        .help(format!(
            "write `{name}[{index}, ...] = ...` for a value of each step, or add to it with `+=`"
        )),
        [Clause::If(test)] if tests_for_none(test) => {
            error!(place, "only a scatter, such as `+=`, can stand inside this block").help(
                format!(
                    "define `{name}` outside, and end its type with `if ... is not None else None`"
                ),
            )
        }
        _ => error!(place, "only a scatter, such as `+=`, can stand inside this block")
            .help("define it outside, with `a if condition else b` for a choice"),
    }
}

fn tests_for_none(test: &Expr) -> bool {
    matches!(&test.kind, Kind::Not(tested) if matches!(tested.kind, Kind::IsNone(_)))
}

fn is_step(equation: &Equation, index: &Name) -> bool {
    equation.subscripts.first().is_some_and(|first| first.name() == Some(&index.text))
}

/// One statement of the block.
struct Step<'e> {
    equation: &'e Equation,
    local: LocalId,
    indices: Vec<Name>,
}

impl Checker<'_> {
    pub fn joint(&mut self, block: &Statement, header: &Clause, body: &[Statement]) -> Option<()> {
        let Clause::For { index, reversed, .. } = header else { return None };
        let length = self.scoped(|checker, _| {
            checker.assume_for_block(block);
            checker.step_count(header)
        });
        let steps = all(body.iter().map(|statement| self.step_of(statement, header, index)));
        let (length, steps) = (length?, steps?);
        self.settle_shapes(&steps, &length)?;
        let members = self.members(&steps)?;
        let locals: Vec<_> = steps.iter().map(|step| step.local).collect();
        let direction =
            if reversed.is_some() { Direction::Descending } else { Direction::Ascending };
        let classify = |member| self.classify(member, &locals, Some(direction));
        let definitions: Vec<Definition> = all(members.into_iter().map(classify))?;
        let first = self.order.len();
        locals.iter().zip(definitions).for_each(|(local, it)| self.define(*local, it));
        self.joints.extend(Some(first..self.order.len()).filter(|joint| joint.len() > 1));
        Some(())
    }

    /// The length of the loop, which is the first axis of all that it defines.
    fn step_count(&mut self, header: &Clause) -> Option<Rule> {
        let Clause::For { index, start, stop, .. } = header else { return None };
        let checked = self.integer(stop, "the bound of a `range`");
        self.scoped(|checker, bound| checker.bind(index, bound))?;
        if let Some(start) = start.as_ref().filter(|start| !matches!(start.kind, Kind::Int(0))) {
            let error = error!(
                start.span,
                "a `for` around `=` statements defines every step, so it starts at 0"
            );
            return self.errors.fail(
                error.help(format!("guard the first step: `a if {} == 0 else b`", index.text)),
            );
        }
        let Some(length) = size::to_axis(&checked?) else {
            let error = error!(
                stop.span,
                "the number of steps is an axis, so it is made of sizes and `int` attributes"
            );
            return self.errors.fail(
                error.help("run over all the steps, and stop with `a if t < length else b`"),
            );
        };
        Some(self.spellings.settle(length))
    }

    fn step_of<'e>(
        &mut self,
        statement: &'e Statement,
        header: &Clause,
        index: &Name,
    ) -> Option<Step<'e>> {
        let span = match statement {
            Statement::Assign(equation) if is_step(equation, index) => {
                let indices = self.index_names(equation)?;
                return Some(Step { equation, local: self.assigned(equation)?, indices });
            }
            Statement::Assign(equation) => return self.errors.fail(misplaced(equation, &[header])),
            Statement::Update(equation, _) => equation.place,
            Statement::Declare { name, .. } => name.span,
            Statement::Block { header, .. } => {
                let header = header.as_ref()?;
                header.name().map_or(header.exprs()[0].span, |name| name.span)
            }
            Statement::Broken(_) => return None,
        };
        let error = error!(span, "a `for` around `=` statements can hold nothing else");
        self.errors.fail(error.help(
            "declare before the block, scatter after it, and choose with `a if condition else b`",
        ))
    }

    /// An undeclared member may take an axis from another, once that has its own.
    fn settle_shapes(&mut self, steps: &[Step], length: &Rule) -> Option<()> {
        let (declared, undeclared): (Vec<_>, Vec<_>) =
            steps.iter().partition(|step| self.slots[step.local.0].is_declared);
        let agree = all(declared.into_iter().map(|step| self.require_length(step, length)));
        let mut pending = undeclared.clone();
        while !pending.is_empty() {
            let has_ranges = |step: &&Step| {
                let uses = step.uses(&pending);
                step.indices[1..].iter().all(|index| uses.has(&index.text))
            };
            let Some(next) = pending.iter().position(has_ranges) else {
                let step = pending[0];
                self.report_rangeless(
                    &step.indices[1..],
                    &step.uses(&pending),
                    step.equation,
                    true,
                );
                return None;
            };
            let step = pending.remove(next);
            self.infer_shape(step, &step.uses(&pending), length)?;
        }
        // Now each can be held against the members that came after it.
        all(undeclared.into_iter().map(|step| self.infer_shape(step, &step.uses(&[]), length)))?;
        agree.map(drop)
    }

    fn require_length(&mut self, step: &Step, length: &Rule) -> Option<()> {
        let slot = &self.slots[step.local.0];
        if size::equal(&slot.shape[0], length) {
            return Some(());
        }
        let [axis, length] =
            [&slot.shape[0], length].map(|it| print::rule(&self.header.signature, it));
        let error = error!(
            step.indices[0].span,
            "the first axis of `{}` is `{axis}`, but the loop has `{length}` steps", slot.name
        );
        self.errors.fail(error.help("the loop defines every step, so give the two one size"))
    }

    fn infer_shape(&mut self, step: &Step, uses: &Uses, length: &Rule) -> Option<()> {
        let before = self.errors.count();
        let own = &step.indices[1..];
        let firsts = own.iter().filter_map(|index| self.first_axis(index, uses));
        let firsts: Vec<_> = firsts.chain([length.clone()]).collect();
        let axes = self.scoped(|checker, _| {
            checker.present |= checker.tie_to_sizes(step.local, &firsts, step.equation.target.span);
            all(own.iter().map(|index| checker.range(index, uses)))
        });
        let Some(axes) = axes else {
            // An index on no axis is an error of its read.
            if self.errors.count() == before {
                self.member(step);
            }
            return None;
        };
        self.slots[step.local.0].shape = [length.clone()].into_iter().chain(axes).collect();
        Some(())
    }

    /// Undeclared members take the widest type of their steps, so all are checked until that settles.
    fn members(&mut self, steps: &[Step]) -> Option<Vec<Member>> {
        let before = self.progress();
        loop {
            let checked = all(steps.iter().map(|step| self.member(step)))?;
            if checked.iter().all(|(_, has_widened)| !has_widened) {
                return Some(checked.into_iter().map(|(member, _)| member).collect());
            }
            self.go_back(before);
        }
    }

    fn member(&mut self, &Step { equation, local, ref indices }: &Step) -> Option<(Member, bool)> {
        self.scoped(|checker, bound| {
            checker.assume_existing(Some(local));
            let indices = checker.bind_all(indices, bound)?;
            checker.enter_axes(&indices, &checker.slots[local.0].shape.clone(), equation);
            let (value, has_widened) = checker.widening_value(local, &equation.value)?;
            Some((Member { local, indices, loops: checker.context.clone(), value }, has_widened))
        })
    }
}

impl<'e> Step<'e> {
    /// Where its indices stand alone, but for the members that have no shape yet.
    fn uses(&self, shapeless: &[&Step]) -> Uses<'e> {
        let mut uses = Uses::default();
        uses.add_reads(&self.equation.value, &self.equation.target);
        uses.remove_tensors(|name| shapeless.iter().any(|it| it.equation.target.text == name));
        uses
    }
}
