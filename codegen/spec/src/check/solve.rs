//! The plan by which a call finds its sizes.

use std::collections::BTreeSet;

use opsmith_signature::{ArgId, Rule, RuleOp, SizeId, Solve};

use super::annotation::tensor_parts;
use super::header::{Header, Typed, only};
use crate::diagnostic::{Errors, error};
use crate::size::{self, binary};

/// The required arguments go first. Each optional one must then fix what is left of its own sizes.
pub fn plan(header: &mut Header, args: &[Typed], errors: &mut Errors) {
    let all_args = (0..args.len()).map(ArgId);
    let (optional, required): (Vec<_>, Vec<_>) =
        all_args.partition(|arg| header.signature.args[arg.0].optional);
    let mut known = BTreeSet::new();
    let mut steps = solve(header, &required, &mut known);
    report_unsolved(header, &required, args, &mut known, errors);
    for arg in optional {
        let mut known = known.clone();
        for step in solve(header, &[arg], &mut known) {
            header.fixed_by[step.size.0] |= only(arg);
            steps.push(step);
        }
        report_unsolved(header, &[arg], args, &mut known, errors);
    }
    header.signature.solve = steps;
}

struct Axis<'a> {
    arg: ArgId,
    position: usize,
    rule: &'a Rule,
    unknown: BTreeSet<SizeId>,
}

fn axes<'a>(header: &'a Header, args: &[ArgId], known: &BTreeSet<SizeId>) -> Vec<Axis<'a>> {
    let mut axes = Vec::new();
    for &arg in args {
        let rules = header.signature.args[arg.0].tensor().map_or(&[][..], |ty| &ty.axes);
        axes.extend(rules.iter().enumerate().map(|(position, rule)| {
            let unknown =
                size::sizes_in(rule).into_iter().filter(|size| !known.contains(size)).collect();
            Axis { arg, position, rule, unknown }
        }));
    }
    axes
}

fn solve(header: &Header, args: &[ArgId], known: &mut BTreeSet<SizeId>) -> Vec<Solve> {
    let mut pending = axes(header, args, known);
    let mut ready: Vec<(bool, Solve)> = Vec::new();
    let mut steps = Vec::new();
    loop {
        for axis in pending.extract_if(.., |axis| axis.unknown.len() <= 1) {
            let Some(&size) = axis.unknown.first() else { continue };
            let Some((scale, offset)) = linear(axis.rule, size) else { continue };
            let constant = size::constant(&scale);
            if constant != Some(0) {
                ready.push((
                    constant.is_none(),
                    Solve { size, arg: axis.arg, axis: axis.position, scale, offset },
                ));
            }
        }
        // A scale that varies may be zero in some call, so such an axis is the last resort.
        let best = ready.iter().min_by_key(|(varies, step)| (*varies, step.arg, step.axis));
        let Some((_, step)) = best.cloned() else { return steps };
        ready.retain(|(_, other)| other.size != step.size);
        for axis in &mut pending {
            axis.unknown.remove(&step.size);
        }
        known.insert(step.size);
        steps.push(step);
    }
}

fn report_unsolved(
    header: &Header,
    args: &[ArgId],
    written: &[Typed],
    known: &mut BTreeSet<SizeId>,
    errors: &mut Errors,
) {
    for axis in axes(header, args, known) {
        let new: Vec<_> = axis.unknown.into_iter().filter(|size| known.insert(*size)).collect();
        let names = || new.iter().map(|size| &header.signature.sizes[size.0]);
        let Some(name) = names().next() else { continue };
        let annotation = written[axis.arg.0].annotation.as_ref();
        let Some((_, exprs)) = annotation.and_then(|it| tensor_parts(&it.base)) else { continue };
        let batched = header.signature.args[axis.arg.0].tensor().is_some_and(|ty| ty.batched);
        if !names().any(|name| header.is_doubtful(name)) {
            let span = exprs[usize::from(batched) + axis.position].span;
            let help = format!(
                "it needs an axis that is linear in it, with no other unknown size; or add an attribute `{name}: int`"
            );
            errors.report(error!(span, "a call cannot find the size `{name}`").help(help));
        }
    }
}

/// `rule` as `scale * size + offset`.
fn linear(rule: &Rule, size: SizeId) -> Option<(Rule, Rule)> {
    const ZERO: Rule = Rule::Int(0);
    let (op, left, right) = match rule {
        Rule::Size(found) if *found == size => return Some((Rule::Int(1), ZERO)),
        Rule::Neg(operand) => (RuleOp::Sub, &ZERO, &**operand),
        Rule::Binary(op, left, right) => (*op, &**left, &**right),
        _ => return Some((ZERO, rule.clone())),
    };
    match (op, linear(left, size)?, linear(right, size)?) {
        (_, (ZERO, left), (ZERO, right)) => Some((ZERO, combine(op, left, right))),
        (RuleOp::Add | RuleOp::Sub, left, right) => {
            Some((combine(op, left.0, right.0), combine(op, left.1, right.1)))
        }
        (RuleOp::Mul, (ZERO, factor), (scale, offset))
        | (RuleOp::Mul, (scale, offset), (ZERO, factor)) => {
            Some((combine(op, factor.clone(), scale), combine(op, factor, offset)))
        }
        _ => None,
    }
}

fn combine(op: RuleOp, left: Rule, right: Rule) -> Rule {
    let rule = match (op, left, right) {
        (RuleOp::Add, Rule::Int(0), other)
        | (RuleOp::Add | RuleOp::Sub, other, Rule::Int(0))
        | (RuleOp::Mul, Rule::Int(1), other)
        | (RuleOp::Mul, other, Rule::Int(1)) => return other,
        (RuleOp::Mul, Rule::Int(0), _) | (RuleOp::Mul, _, Rule::Int(0)) => return Rule::Int(0),
        (_, left @ Rule::Int(_), right @ Rule::Int(_)) => binary(op, left, right),
        (_, left, right) => return binary(op, left, right),
    };
    size::constant(&rule).map_or(rule, Rule::Int)
}
