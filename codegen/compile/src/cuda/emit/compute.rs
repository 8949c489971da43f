//! Prints one node, given a way to get its operands.

use opsmith_signature::Element;
use opsmith_spec::model::Prim;

use super::scope::block;
use super::{Emitter, type_name};
use crate::cuda::measures::{Measure, is_from_host};
use crate::loops::access::Stride;
use crate::loops::functions::function;
use crate::loops::graph::{Node, NodeId, Operation, Ty};
use crate::loops::place::Placer;

impl Emitter<'_, '_> {
    /// A literal or a parameter.
    pub(super) fn given(&mut self, id: NodeId) -> Option<String> {
        match *self.graph().node(id) {
            Node::Bool(value) => Some(value.to_string()),
            Node::Int(value) => Some(int(value)),
            Node::Float(bits) => Some(float(f64::from_bits(bits), self.graph().ty(id))),
            _ => is_from_host(self.graph(), id).then(|| self.measure(id)),
        }
    }

    /// A node as a parameter. The host leaves out any check of it.
    pub(super) fn measure(&mut self, id: NodeId) -> String {
        let signature = self.program.signature;
        let wanted = match *self.graph().node(id) {
            Node::Size(size) => signature.sizes[size.0].clone(),
            Node::Attr(arg) | Node::IsChoice(arg, _) => signature.args[arg.0].name.clone(),
            Node::IsNone(arg) => format!("no_{}", signature.args[arg.0].name),
            Node::Wanted(output) => format!("wants_{}", signature.returns[output.0].name),
            Node::Rows => "rows".to_owned(),
            _ => self.graph().name(id).unwrap_or("given").to_owned(),
        };
        self.parameter(Measure::Node(id), &wanted, self.graph().ty(id))
    }

    pub(super) fn compute(&mut self, id: NodeId) -> String {
        let value = match self.graph().node(id).clone() {
            Node::Linear(terms, constant) => self.linear(&terms, constant),
            Node::Apply(Operation::Raise, fault) => return self.raise(fault[0]),
            Node::Apply(operation, operands) => self.apply(id, operation, &operands),
            Node::Load(buffer, subscripts) => self.load(id, buffer, &subscripts),
            Node::If(condition, then, otherwise) => {
                return self.conditional(id, condition, [then, otherwise]);
            }
            Node::Reduce { .. } => return self.reduce_with(id, &[]),
            Node::Keep { buffer, subscripts, value } => {
                return self.keep(buffer, subscripts, value);
            }
            Node::Attempt(work) => self.attempt(work),
            Node::Then(first, value) => {
                self.value(first);
                return self.value(value);
            }
            Node::Check { tensor, axis, value, size } => {
                self.check_subscript(value, size, &tensor, axis);
                return "true".to_owned();
            }
            _ => unreachable!("a literal, an index, a parameter or a table"),
        };
        self.bind(id, &value)
    }

    fn linear(&mut self, terms: &[(NodeId, i64)], constant: i64) -> String {
        let wraps = !self.graph().cannot_wrap(terms, constant);
        let values: Vec<_> = terms.iter().map(|&(atom, scale)| (self.value(atom), scale)).collect();
        let scaled =
            values.into_iter().filter(|term| term.1 != 0).map(|(value, scale)| match scale {
                1 => value,
                _ if wraps => format!("integer::mul({}, {value})", int(scale)),
                _ => format!("{} * {value}", int(scale)),
            });
        let add = |sum, term| {
            if wraps { format!("integer::add({sum}, {term})") } else { format!("{sum} + {term}") }
        };
        scaled.chain((constant != 0).then(|| int(constant))).reduce(add).unwrap_or_else(|| int(0))
    }

    fn apply(&mut self, id: NodeId, operation: Operation, operands: &[NodeId]) -> String {
        let args: Vec<String> = operands.iter().map(|&operand| self.value(operand)).collect();
        let (from, to) = (self.graph().ty(operands[0]), type_name(self.graph().ty(id)));
        let (a, b, all) = (&args[0], &args[args.len() - 1], args.join(", "));
        let prim = match operation {
            Operation::Prim(prim) => prim,
            Operation::Raise => unreachable!("it has no value"),
            Operation::Offset(buffer) => return format!("{}.offset<0>({a})", self.tensor(buffer)),
            Operation::Product => Prim::Mul,
            Operation::Accumulate => Prim::Add,
            Operation::Narrow => Prim::ToFloat,
            Operation::MulAdd => return format!("real::mul_add({all})"),
            Operation::Divisor => return format!("{to}::of({a})"),
            Operation::DivideBy => return format!("{b}.divide({a})"),
        };
        match (prim, from) {
            (Prim::Not, _) => format!("!{a}"),
            (Prim::Uniform, _) => format!("{to}({}({all}))", self.generator(operands[1])),
            (Prim::Cast(element), Ty::Int) => {
                format!("integer::cast({a}, {})", self.dtype(element))
            }
            (Prim::Cast(element), _) => format!("real::cast({a}, {})", self.dtype(element)),
            (Prim::ToFloat, _) | (Prim::ToInt, Ty::Bool) => format!("{to}({a})"),
            (_, Ty::Int) => {
                self.check_operand(id, prim, operands[operands.len() - 1]);
                format!("integer::{}({all})", function(prim))
            }
            (Prim::Add, _) => format!("{a} + {b}"),
            (Prim::Sub, _) => format!("{a} - {b}"),
            (Prim::Mul, _) => format!("{a} * {b}"),
            (Prim::Div, _) => format!("{a} / {b}"),
            (Prim::Neg, _) => format!("-{a}"),
            _ => format!("real::{}({all})", function(prim)),
        }
    }

    /// What gives `uniform` at this counter. Neighbouring steps of a loop can share a block of numbers.
    fn generator(&mut self, counter: NodeId) -> String {
        let innermost = (0..=self.level()).rev().find_map(|level| self.loop_at(level));
        let stride = innermost.map(|var| Stride::of(self.graph(), counter, var));
        if !matches!(stride, Some(Stride::Literal(1 | -1) | Stride::Even)) {
            return "uniform".to_owned();
        }
        let name = self.name("uniform");
        self.printed.prologue.push(format!("LastBlock {name};"));
        name
    }

    /// Its code in the ABI.
    fn dtype(&mut self, element: Element) -> String {
        match element {
            Element::Var(var) => self.parameter(Measure::DType(var), "dtype", Ty::Int),
            Element::Fixed(dtype) => int(dtype as i64),
            Element::Compute => unreachable!("lowering narrows instead"),
        }
    }

    fn conditional(&mut self, id: NodeId, condition: NodeId, branches: [NodeId; 2]) -> String {
        if let Some(holds) = self.program.prover.decide(self.graph(), self.scope().facts, condition)
        {
            return self.evaluate(branches[usize::from(!holds)]);
        }
        let [(then, mut first), (otherwise, mut second)] = [true, false].map(|holds| {
            self.open_branch((condition, holds));
            let value = self.evaluate(branches[usize::from(!holds)]);
            (value, self.scopes.pop().expect("the branch is open").lines)
        });
        let test = self.value(condition);
        if first.is_empty() && second.is_empty() {
            return self.bind(id, &format!("{test} ? {then} : {otherwise}"));
        }
        let name = self.declare(id);
        first.push(format!("{name} = {then};"));
        second.push(format!("{name} = {otherwise};"));
        let mut lines = block(&format!("if ({test})"), first);
        lines.pop();
        lines.extend(block("} else", second));
        self.scope_mut().lines.extend(lines);
        name
    }
}

fn int(value: i64) -> String {
    match value {
        i64::MIN => "SMALLEST".to_owned(),
        0.. => format!("{value}LL"),
        _ => format!("({value}LL)"),
    }
}

fn float(value: f64, ty: Ty) -> String {
    let number = match value {
        f64::INFINITY => "real::infinity()".to_owned(),
        f64::NEG_INFINITY => "-real::infinity()".to_owned(),
        _ if value.is_nan() => "real::not_a_number()".to_owned(),
        // Some releases of NVRTC refuse to round a literal that a float cannot hold.
        _ if value != 0.0 && !(value as f32).is_normal() => {
            format!("__longlong_as_double({})", int(value.to_bits() as i64))
        }
        _ => format!("{value:?}"),
    };
    format!("{}({number})", type_name(ty))
}
