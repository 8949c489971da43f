//! Finds a call's sizes, batch shape and dtypes. It is apart from the runtime's binder, to check that too.

use opsmith_signature::{
    ArgType, DType, Element, Return, Rule, RuleOp, Signature, TensorType, TypeVarId,
};
use opsmith_spec::model::Prim;

use crate::{Array, Error, Value, floats, ints};

pub struct Binding {
    pub sizes: Vec<i64>,
    pub batch: Vec<usize>,
    pub compute: DType,
    type_vars: Vec<DType>,
    /// The core axes of each tensor argument that is not None, with grouped ones in their parts.
    pub parts: Vec<Option<Vec<usize>>>,
    /// The dtype and shape of each return that is not None.
    pub returns: Vec<Option<(DType, Vec<usize>)>>,
}

impl Binding {
    pub fn dtype(&self, element: Element) -> DType {
        match element {
            Element::Var(var) => self.type_vars[var.0],
            Element::Fixed(dtype) => dtype,
            Element::Compute => self.compute,
        }
    }
}

pub fn bind(signature: &Signature, args: &[Value]) -> Result<Binding, Error> {
    let binder = Binder { signature, args, sizes: vec![None; signature.sizes.len()] };
    binder.bind().map_err(|message| Error::Call(format!("{}: {message}", signature.name)))
}

/// The core axes of a tensor type, given the attributes among `args` and a value for each size name.
pub fn core_shape(
    signature: &Signature,
    ty: &TensorType,
    args: &[Value],
    sizes: &[i64],
) -> Option<Vec<usize>> {
    Binder { signature, args, sizes: sizes.iter().copied().map(Some).collect() }.core_shape(ty)
}

struct Binder<'a> {
    signature: &'a Signature,
    args: &'a [Value],
    sizes: Vec<Option<i64>>,
}

/// The value of a rule. Bools are ints, as in Python.
#[derive(Clone, Copy)]
enum Term {
    Int(i64),
    Float(f64),
}

impl<'a> Binder<'a> {
    fn bind(mut self) -> Result<Binding, String> {
        self.check_kinds()?;
        self.solve_sizes()?;
        for condition in &self.signature.requires {
            if self.term(&condition.rule).is_some_and(|holds| holds.float() == 0.0) {
                return Err(format!("requires {}", condition.text));
            }
        }
        let mut batch = Vec::new();
        for (name, ty, array) in self.tensors() {
            let (batch_axes, core) = array.shape.split_at(array.shape.len() - ty.axes.len());
            if self.core_shape(ty).as_deref() != Some(core) {
                return Err(format!("{name} has the wrong shape, {:?}", array.shape));
            }
            batch = broadcast(&batch, batch_axes).ok_or(format!("{name} does not broadcast"))?;
        }
        let mut present = Vec::new();
        for Return { name, condition, .. } in &self.signature.returns {
            let holds = condition.as_ref().map_or(Some(Term::Int(1)), |it| self.term(&it.rule));
            present
                .push(holds.ok_or(format!("the condition of {name} has no value"))?.float() != 0.0);
        }
        let compute = self.compute_type(&present);
        let mut returns = Vec::new();
        for (result, is_present) in self.signature.returns.iter().zip(present) {
            returns.push(match result.like {
                _ if !is_present => None,
                Some(arg) => self.args[arg.0].tensor().map(|like| (like.dtype, like.shape.clone())),
                None => {
                    let core = self.core_shape(&result.ty);
                    let core = core.ok_or(format!("{} has no valid shape", result.name))?;
                    let batch_axes = if result.ty.batched { &batch[..] } else { &[] };
                    let dtype = self.dtype(result.ty.element).unwrap_or(compute);
                    Some((dtype, [batch_axes, &core].concat()))
                }
            });
        }
        let sizes = self.sizes.iter().map(|size| size.unwrap_or(0)).collect();
        let type_vars =
            (0..self.signature.type_vars.len()).map(|var| self.variable(TypeVarId(var))).collect();
        let parts = self.signature.args.iter().zip(self.args);
        let parts = parts
            .map(|(arg, value)| self.lengths(value.tensor().and(arg.tensor())?.parts()))
            .collect();
        Ok(Binding { sizes, batch, compute, type_vars, parts, returns })
    }

    fn tensors(&self) -> impl Iterator<Item = (&'a str, &'a TensorType, &'a Array)> + use<'a> {
        let pairs = self.signature.args.iter().zip(self.args);
        pairs.filter_map(|(arg, value)| Some((arg.name.as_str(), arg.tensor()?, value.tensor()?)))
    }

    fn check_kinds(&self) -> Result<(), String> {
        if self.args.len() != self.signature.args.len() {
            return Err(format!("takes {} arguments", self.signature.args.len()));
        }
        for (arg, value) in self.signature.args.iter().zip(self.args) {
            let fits = match (&arg.ty, value) {
                (_, Value::None) => arg.optional,
                (ArgType::Int, Value::Int(_))
                | (ArgType::Float, Value::Float(_))
                | (ArgType::Bool, Value::Bool(_)) => true,
                (_, Value::Choice(choice)) => *choice < self.signature.choices(arg).count(),
                (ArgType::Tensor(ty), Value::Tensor(array)) => {
                    let (rank, core) = (array.shape.len(), ty.axes.len());
                    (rank == core || ty.batched && rank > core)
                        && (self.signature.is_float(ty.element) || !array.dtype.is_float())
                }
                _ => false,
            };
            if !fits {
                return Err(format!("{} has the wrong type or rank", arg.name));
            }
        }
        Ok(())
    }

    fn solve_sizes(&mut self) -> Result<(), String> {
        for step in &self.signature.solve {
            let ty = self.signature.args[step.arg.0].tensor();
            let (Some(ty), Some(array), None) =
                (ty, self.args[step.arg.0].tensor(), self.sizes[step.size.0])
            else {
                continue;
            };
            let length = array.shape[array.shape.len() - ty.axes.len() + step.axis] as i64;
            let (Some(scale), Some(offset)) = (self.int(&step.scale), self.int(&step.offset))
            else {
                continue;
            };
            // Checking the axes afterwards finds a remainder.
            let size = length.checked_sub(offset).and_then(|rest| rest.checked_div(scale));
            let name = &self.signature.sizes[step.size.0];
            let size = size.filter(|size| *size >= 0).ok_or(format!("{name} has no solution"))?;
            self.sizes[step.size.0] = Some(size);
        }
        Ok(())
    }

    fn core_shape(&self, ty: &TensorType) -> Option<Vec<usize>> {
        self.lengths(ty.parts()).and(self.lengths(ty.axes.iter()))
    }

    fn lengths<'r>(&self, axes: impl Iterator<Item = &'r Rule>) -> Option<Vec<usize>> {
        axes.map(|axis| usize::try_from(self.int(axis)?).ok()).collect()
    }

    /// `present` says which returns the call has.
    fn compute_type(&self, present: &[bool]) -> DType {
        let args = self.tensors().map(|(_, _, array)| array.dtype);
        let declared = self.tensors().map(|(_, ty, _)| ty.element);
        let returns = self.signature.returns.iter().zip(present);
        let returns = returns.filter(|(result, is_present)| **is_present && result.like.is_none());
        let declared = declared.chain(returns.map(|(result, _)| result.ty.element));
        let mut dtypes = args.chain(declared.filter_map(|element| self.dtype(element)));
        if dtypes.any(|dtype| dtype == DType::Float64) { DType::Float64 } else { DType::Float32 }
    }

    /// The dtype that an element type stands for, or None for the compute type.
    fn dtype(&self, element: Element) -> Option<DType> {
        match element {
            Element::Compute => None,
            Element::Fixed(dtype) => Some(dtype),
            Element::Var(var) => Some(self.variable(var)),
        }
    }

    fn variable(&self, var: TypeVarId) -> DType {
        let allowed = &self.signature.type_vars[var.0].dtypes;
        let chosen =
            self.signature.args.iter().zip(self.args).find_map(|(arg, value)| match value {
                Value::Choice(at) if arg.ty == ArgType::DType(var) => Some(allowed[*at]),
                _ => None,
            });
        let members = self.tensors().filter(|(_, ty, _)| ty.element == Element::Var(var));
        let promoted = members.map(|(_, _, array)| array.dtype).reduce(promote);
        let widest = allowed.iter().find(|dtype| matches!(dtype, DType::Float64 | DType::Int64));
        chosen.or(promoted).or(widest.copied()).unwrap_or(allowed[0])
    }

    fn int(&self, rule: &Rule) -> Option<i64> {
        match self.term(rule)? {
            Term::Int(value) => Some(value),
            Term::Float(_) => None,
        }
    }

    /// Evaluates a rule, or gives None if a name is unknown or the arithmetic fails.
    fn term(&self, rule: &Rule) -> Option<Term> {
        let truth = |holds: bool| Term::Int(holds.into());
        let holds = |rule: &Rule| Some(self.term(rule)?.float() != 0.0);
        Some(match rule {
            Rule::Bool(value) => truth(*value),
            Rule::Int(value) => Term::Int(*value),
            Rule::FloatBits(bits) => Term::Float(f64::from_bits(*bits)),
            Rule::Size(size) => Term::Int(self.sizes[size.0]?),
            Rule::Attr(arg) => match self.args[arg.0] {
                Value::Bool(value) => truth(value),
                Value::Int(value) => Term::Int(value),
                Value::Float(value) => Term::Float(value),
                _ => return None,
            },
            Rule::IsNone(arg) => truth(matches!(self.args[arg.0], Value::None)),
            Rule::IsChoice(arg, choice) => truth(self.args[arg.0] == Value::Choice(*choice)),
            Rule::Neg(operand) => arithmetic(RuleOp::Sub, Term::Int(0), self.term(operand)?)?,
            Rule::Not(operand) => truth(!holds(operand)?),
            Rule::Binary(RuleOp::And, left, right) => truth(holds(left)? && holds(right)?),
            Rule::Binary(RuleOp::Or, left, right) => truth(holds(left)? || holds(right)?),
            Rule::Binary(op, left, right) => arithmetic(*op, self.term(left)?, self.term(right)?)?,
            Rule::Compare(how, left, right) => truth(match (self.term(left)?, self.term(right)?) {
                (Term::Int(left), Term::Int(right)) => ints::compare(*how, left, right),
                (left, right) => ints::compare(*how, left.float(), right.float()),
            }),
            Rule::If(condition, then, otherwise) => {
                self.term(if holds(condition)? { then } else { otherwise })?
            }
        })
    }
}

impl Term {
    fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

fn arithmetic(op: RuleOp, left: Term, right: Term) -> Option<Term> {
    let prim = match op {
        RuleOp::Div => return Some(Term::Float(left.float() / right.float())),
        RuleOp::Pow => Prim::Pow,
        RuleOp::BitAnd => Prim::BitAnd,
        RuleOp::BitOr => Prim::BitOr,
        RuleOp::BitXor => Prim::BitXor,
        RuleOp::ShiftLeft => Prim::ShiftLeft,
        RuleOp::ShiftRight => Prim::ShiftRight,
        _ => Prim::in_axis(op),
    };
    let (Term::Int(a), Term::Int(b)) = (left, right) else {
        return Some(Term::Float(floats::apply(prim, &[left.float(), right.float()])));
    };
    let checked = match prim {
        Prim::Add => a.checked_add(b),
        Prim::Sub => a.checked_sub(b),
        Prim::Mul => a.checked_mul(b),
        Prim::Pow => a.checked_pow(b.try_into().ok()?),
        _ => ints::apply(prim, &[a, b]).ok(),
    };
    checked.map(Term::Int)
}

fn promote(a: DType, b: DType) -> DType {
    match (a.min(b), a.max(b)) {
        (DType::Int8, DType::UInt8) => DType::Int16,
        (DType::Float16, DType::BFloat16) => DType::Float32,
        (other, small) if small.is_float8() && other.is_float() => other,
        (_, wider) => wider,
    }
}

fn broadcast(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = long.to_vec();
    for (length, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *length == 1 {
            *length = other;
        } else if other != 1 && other != *length {
            return None;
        }
    }
    Some(shape)
}
