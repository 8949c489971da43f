//! Everything in a formula that is not smooth: comparisons, roundings, kinks and `stop_gradient`.
//!
//! A run can record these choices and another replay them. A finite difference then stays on one
//! smooth piece of the function, the piece whose slope the language calls the gradient.

use opsmith_signature::DType;
use opsmith_spec::model::Prim;

use crate::bounds::{Estimate, unknown};
use crate::machine::Machine;
use crate::number::Number;
use crate::reduce::sum;

pub enum Branches<'a> {
    Free,
    Record(Vec<Number>),
    Replay(std::slice::Iter<'a, Number>),
}

impl Machine<'_> {
    /// Applies a primitive that takes and gives floats.
    pub fn apply_float(&mut self, prim: Prim, operands: &[Estimate]) -> Estimate {
        let result = self.precision.apply(prim, operands);
        let infinitely_steep = match prim {
            Prim::Sqrt | Prim::Pow => operands[0].value == 0.0,
            Prim::Atan2 => operands.iter().all(|operand| operand.value == 0.0),
            _ => false,
        };
        self.observed.singular |= infinitely_steep;
        match self.branches {
            Branches::Free => result,
            Branches::Record(_) => {
                self.on_chosen_piece(prim, operands, result);
                result
            }
            Branches::Replay(_) => self.on_chosen_piece(prim, operands, result),
        }
    }

    /// A cast has slope 1, so its smooth piece is `x` plus what the rounding added.
    pub fn cast(&mut self, dtype: DType, x: Estimate) -> Estimate {
        let result = self.precision.cast(dtype, x);
        if let Branches::Free = self.branches {
            return result;
        }
        let (held, added) =
            (self.hold_constant(result.value), self.hold_constant(result.value - x.value));
        match self.branches {
            Branches::Replay(_) if added.value.is_finite() => {
                self.precision.apply(Prim::Add, &[x, added])
            }
            // No step moves an infinity, so a difference says nothing of its slope.
            Branches::Replay(_) => unknown(held.value),
            _ => {
                self.observed.singular |= !added.value.is_finite();
                held
            }
        }
    }

    /// Passes on a bool or an int that was made from floats. `close` says that rounding could change it.
    pub fn decide(&mut self, outcome: Number, close: bool) -> Number {
        if close && matches!(self.branches, Branches::Free) {
            self.doubt();
        }
        self.choose(outcome)
    }

    fn choose(&mut self, outcome: Number) -> Number {
        match &mut self.branches {
            Branches::Free => outcome,
            Branches::Record(choices) => {
                choices.push(outcome);
                outcome
            }
            Branches::Replay(choices) => *choices.next().expect("a replay takes the same path"),
        }
    }

    fn hold_constant(&mut self, value: f64) -> Estimate {
        self.choose(Number::Float(Estimate::exact(value))).float()
    }

    fn on_chosen_piece(&mut self, prim: Prim, operands: &[Estimate], result: Estimate) -> Estimate {
        let precision = self.precision;
        match (prim, operands) {
            (Prim::Sign | Prim::Floor | Prim::Ceil | Prim::Round, _)
            | (Prim::FloorDiv | Prim::StopGradient, _) => self.hold_constant(result.value),
            (Prim::Abs, &[x]) => {
                let sign = self.hold_constant(precision.apply(Prim::Sign, &[x]).value);
                precision.apply(Prim::Mul, &[sign, x])
            }
            (Prim::Mod, &[a, b]) => {
                let quotient = self.hold_constant(precision.apply(Prim::FloorDiv, operands).value);
                precision.apply(Prim::Sub, &[a, precision.apply(Prim::Chain, &[quotient, b])])
            }
            (Prim::Clamp, &[x, low, high]) => {
                let chosen = match x.value.max(low.value) {
                    raised if raised > high.value => 2,
                    _ if x.value >= low.value => 0,
                    _ if low.value < high.value => 1,
                    // The language does not say which of two equal bounds gets the gradient.
                    _ => 3,
                };
                let chosen = self.choose(Number::Int(chosen)).int() as usize;
                let chosen = operands.get(chosen).filter(|_| !result.value.is_nan());
                chosen.copied().unwrap_or(unknown(result.value))
            }
            (Prim::Min | Prim::Max, _) => {
                let mut winners = operands.to_vec();
                winners.retain(|term| self.choose(Number::Bool(term.value == result.value)).bool());
                if winners.is_empty() {
                    return result;
                }
                let count = Estimate::exact(winners.len() as f64);
                precision.apply(Prim::Div, &[sum(precision, &winners), count])
            }
            _ => result,
        }
    }
}
