//! Checks and differentiates specs, and runs their gradients.

use opsmith_compile::gradient::differentiate;
use opsmith_reference::{Array, Error, Value, gradient_args, run};
use opsmith_spec::model::Op;
use opsmith_spec::{Source, check, render};

pub struct Library {
    pub ops: Vec<Op>,
}

pub fn checked(text: &str) -> Vec<Op> {
    let sources = [Source { path: "ops.yaml".into(), text: text.into() }];
    check(&sources).unwrap_or_else(|errors| panic!("{}\n{text}", render(&errors, &sources, false)))
}

impl Library {
    /// The ops of `text`, where each that has a gradient also has a second one.
    pub fn new(text: &str) -> Self {
        let mut ops = checked(text);
        for op in ops.iter_mut().filter(|op| op.signature.grad_order > 0) {
            op.signature.grad_order = 2;
        }
        Self { ops: differentiate(ops).expect("every op has a gradient") }
    }

    /// A library of one op, whose arguments are written as the inside of a YAML map.
    pub fn of_formula(args: &str, result: &str, formula: &str) -> Self {
        let formula = formula.replace('\n', "\n  ");
        Self::new(&format!(
            "op: f\nargs: {{{args}}}\nreturns: {{y: \"{result}\"}}\nformula: |\n  {formula}\n"
        ))
    }

    pub fn gradient_of(&self, op: &Op) -> Option<&Op> {
        let name = &op.signature.gradient.as_ref()?.op;
        Some(self.ops.iter().find(|op| op.signature.name == *name).expect("a link is to an op"))
    }

    /// The gradient op of `op`, and its arguments.
    pub fn gradient_call(
        &self,
        op: &Op,
        args: &[Value],
        upstream: &[Option<Array>],
    ) -> Result<(&Op, Vec<Value>), Error> {
        let gradient = self.gradient_of(op).expect("the op has a gradient");
        Ok((gradient, gradient_args(op, gradient, args, &run(op, args)?, upstream)))
    }
}
