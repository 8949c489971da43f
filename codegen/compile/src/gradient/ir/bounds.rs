//! Proves that a sum of integers is not negative, from the ranges of the loops around it.

use opsmith_spec::model::Prim;

use super::affine::Affine;
use super::{Clause, Kind, Term};

/// Gives each atom of `goal` its worst value, innermost first. Each sum that it tries costs a step.
pub fn bounds(clauses: &[Clause], goal: &Affine, steps: &mut usize) -> bool {
    let Some(left) = steps.checked_sub(1) else { return false };
    *steps = left;
    let mut proves = |goal: Affine| bounds(clauses, &goal, steps);
    for (position, (atom, factor)) in goal.atoms.iter().enumerate() {
        let Kind::Apply(prim, operands) = atom.kind() else { continue };
        let rest = goal.without(position);
        match (prim, operands.as_slice()) {
            (Prim::Min | Prim::Max, _) => {
                let proves = |operand| proves(rest.clone().plus(operand, *factor));
                let one_is_enough = (*prim == Prim::Max) == (*factor > 0);
                let mut operands = operands.iter();
                return if one_is_enough { operands.any(proves) } else { operands.all(proves) };
            }
            (Prim::Mod, [_, divisor]) => {
                let worst = match factor {
                    0.. => rest,
                    _ => rest.plus(divisor, *factor).offset(factor.wrapping_neg()),
                };
                return proves(Affine::of(divisor)) && proves(worst);
            }
            (Prim::FloorDiv, [dividend, divisor]) if !atom.free().is_empty() => {
                let holds = match factor {
                    0.. => proves(Affine::of(dividend)) && proves(rest),
                    // `a // d <= r` is `a < (r + 1) * d`.
                    -1 => {
                        let room = Affine::default().plus_product(&rest.offset(1), divisor, 1);
                        proves(room.plus(dividend, -1).offset(-1))
                    }
                    _ => false,
                };
                return holds && proves(Affine::of(divisor));
            }
            _ => {}
        }
    }
    for clause in clauses.iter().rev() {
        let Clause::For { index, start, stop, .. } = clause else { continue };
        let is_index = |term: &Term| *term.kind() == Kind::Index(*index);
        for (position, (atom, factor)) in goal.atoms.iter().enumerate() {
            let worst = if *factor > 0 { Affine::of(start) } else { Affine::of(stop).offset(-1) };
            let rest = goal.without(position);
            if is_index(atom) {
                return proves(rest.plus(&worst.term(), *factor));
            }
            if let Kind::Apply(Prim::Mul, operands) = atom.kind()
                && let Some(at) = operands.iter().position(is_index)
                && let stride = &operands[1 - at]
                && stride.is_uniform()
            {
                return proves(Affine::of(stride))
                    && proves(rest.plus_product(&worst, stride, *factor));
            }
        }
    }
    is_evident(goal)
}

/// An attribute has no upper limit, so nothing may be added to it: the sum could wrap.
fn is_evident(goal: &Affine) -> bool {
    if let [(atom, 1)] = goal.atoms.as_slice()
        && let Kind::Attr(_, least) = atom.kind()
    {
        return goal.constant <= 0 && least.saturating_add(goal.constant) >= 0;
    }
    let adds = |(atom, factor): &(Term, i64)| {
        matches!(atom.kind(), Kind::Size(_)) && (0..1 << 12).contains(factor)
    };
    (0..1 << 60).contains(&goal.constant) && goal.atoms.iter().all(adds)
}
