//! Solves the size names, and checks `requires` and every core axis.

use opsmith_signature::{ArgId, MAX_SIZE, Rule, Solve};

use super::Call;
use super::rules::Stuck;
use crate::error::counted;
use crate::{Error, ErrorKind, Result};

pub(super) const UNKNOWN: i64 = -1;

/// Why no size gives an axis its length.
#[derive(Clone, Copy)]
pub(super) enum Unsolvable {
    Stuck(Stuck),
    Fraction,
    Negative,
    TooLarge,
}

impl<'op> Call<'op> {
    pub(super) fn solve_sizes(&mut self) -> Result<()> {
        let signature = &self.op.signature;
        signature.sizes.iter().for_each(|_| self.sizes.push(UNKNOWN));
        self.check_requires()?;

        // One pass is enough, unless a step has to wait for a name that a later one finds.
        let mut unsolved = signature.sizes.len();
        while unsolved > 0 {
            let before = unsolved;
            for step in &signature.solve {
                if self.sizes[step.size.0] == UNKNOWN
                    && let Some(size) =
                        self.solve(step).map_err(|why| self.unsolvable(step, why))?
                {
                    self.sizes[step.size.0] = size;
                    unsolved -= 1;
                    self.check_requires()?;
                }
            }
            if unsolved == before {
                break;
            }
        }
        self.check_axes()
    }

    /// None if this step cannot tell, which leaves the size to a later one.
    #[inline(always)]
    pub(super) fn solve(&self, step: &Solve) -> std::result::Result<Option<i64>, Unsolvable> {
        let Some((_, length)) = self.core_axis(step.arg, step.axis) else { return Ok(None) };
        let (scale, offset) = match (self.length(&step.scale), self.length(&step.offset)) {
            (Ok(1), Ok(0)) => return Ok(Some(length)),
            (Ok(0), _) | (Err(Stuck::Unknown), _) | (_, Err(Stuck::Unknown)) => return Ok(None),
            (Ok(scale), Ok(offset)) => (scale, offset),
            (Err(stuck), _) | (_, Err(stuck)) => return Err(Unsolvable::Stuck(stuck)),
        };
        let overflow = Unsolvable::Stuck(Stuck::Overflow);
        let rest = length.checked_sub(offset).ok_or(overflow)?;
        match rest.checked_div(scale).ok_or(overflow)? {
            size if size * scale != rest => Err(Unsolvable::Fraction),
            ..0 => Err(Unsolvable::Negative),
            size @ 0..=MAX_SIZE => Ok(Some(size)),
            _ => Err(Unsolvable::TooLarge),
        }
    }

    /// Checks each condition whose names are known. One that needs an absent argument never is.
    #[inline(always)]
    fn check_requires(&self) -> Result<()> {
        for condition in &self.op.signature.requires {
            match self.holds(&condition.rule) {
                Ok(true) | Err(Stuck::Unknown) => {}
                outcome => return Err(self.unmet(&condition.text, &condition.rule, outcome.err())),
            }
        }
        Ok(())
    }

    #[cold]
    fn unmet(&self, text: &str, rule: &Rule, stuck: Option<Stuck>) -> Error {
        let problem = match stuck {
            Some(stuck) => self.show_stuck(rule, stuck),
            None => match self.show_names(rule) {
                names if names.is_empty() => ", which is false".to_owned(),
                names => format!(", but {names}"),
            },
        };
        self.op.error(ErrorKind::Value, format!("requires {text}{problem}"))
    }

    fn check_axes(&self) -> Result<()> {
        for arg in self.op.tensor_args.iter().filter(|arg| arg.core_rank > 0) {
            let Some(shape) = self.shape_of(arg.id) else { continue };
            let lengths = &shape[shape.len() - arg.core_rank..];
            for (axis, (rule, &length)) in self.axes(arg.id).iter().zip(lengths).enumerate() {
                match self.length(rule) {
                    Ok(expected) if expected == length => {}
                    Ok(expected) => return Err(self.wrong_length(arg.id, axis, expected)),
                    Err(stuck) => return Err(self.stuck_axis(arg.id, axis, stuck)),
                }
            }
            if self.op.has_groups
                && let Some(ty) = self.op.signature.args[arg.id.0].tensor()
            {
                self.check_factors(self.name(arg.id), ty)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn axes(&self, arg: ArgId) -> &'op [Rule] {
        self.op.signature.args[arg.0].tensor().map_or(&[], |ty| &ty.axes)
    }

    /// Where a core axis is among all of the argument's axes, and its length.
    #[inline]
    pub(super) fn core_axis(&self, arg: ArgId, axis: usize) -> Option<(usize, i64)> {
        let shape = self.shape_of(arg)?;
        let position = shape.len() - self.axes(arg).len() + axis;
        Some((position, shape[position]))
    }

    #[cold]
    fn wrong_length(&self, arg: ArgId, axis: usize, expected: i64) -> Error {
        let problem = match &self.axes(arg)[axis] {
            Rule::Int(_) => format!("but must have {expected}"),
            rule @ (Rule::Size(_) | Rule::Attr(_)) => format!("but {}", self.show_names(rule)),
            rule => format!("but {} is {expected}{}", self.show(rule), self.show_since(rule)),
        };
        self.axis_error(arg, axis, problem)
    }

    #[cold]
    fn unsolvable(&self, step: &Solve, why: Unsolvable) -> Error {
        let rule = &self.axes(step.arg)[step.axis];
        let (shown, name) = (self.show(rule), &self.op.signature.sizes[step.size.0]);
        let problem = match why {
            Unsolvable::Stuck(stuck) => return self.stuck_axis(step.arg, step.axis, stuck),
            Unsolvable::Fraction => format!("which is not {shown} for any whole {name}"),
            Unsolvable::Negative => format!("which is {shown} only if {name} is negative"),
            Unsolvable::TooLarge => {
                format!("which is {shown} only if {name} is above the limit of {MAX_SIZE}")
            }
        };
        self.axis_error(step.arg, step.axis, problem + &self.show_since(rule))
    }

    #[cold]
    fn stuck_axis(&self, arg: ArgId, axis: usize, stuck: Stuck) -> Error {
        let rule = &self.axes(arg)[axis];
        self.axis_error(
            arg,
            axis,
            format!("for {}{}", self.show(rule), self.show_stuck(rule, stuck)),
        )
    }

    fn axis_error(&self, arg: ArgId, axis: usize, problem: String) -> Error {
        let (position, length) = self.core_axis(arg, axis).unwrap_or_default();
        let elements = counted(length, "element", "elements");
        let message = format!("{} has {elements} on axis {position}, {problem}", self.name(arg));
        self.op.error(ErrorKind::Value, message)
    }
}
