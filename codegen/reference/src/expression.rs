//! Evaluates expressions, for one batch element.

use opsmith_signature::ArgId;
use opsmith_spec::model::{Clause, Expr, ExprKind, Prim, Reduction, Scalar, Tensor};

use crate::bounds::Estimate;
use crate::machine::Machine;
use crate::number::Number;
use crate::{Data, Error, Fault, Value, ints, philox};

impl<'a> Machine<'a> {
    pub fn evaluate(&mut self, expr: &'a Expr) -> Result<Number, Error> {
        self.step()?;
        let number = match &*expr.kind {
            ExprKind::Bool(value) => Number::Bool(*value),
            ExprKind::Int(value) => Number::Int(*value),
            ExprKind::Float(value) => Number::Float(self.precision.constant(*value)),
            ExprKind::Size(size) => Number::Int(self.binding.sizes[size.0]),
            ExprKind::Attr(arg) => match self.args[arg.0] {
                Value::Bool(value) => Number::Bool(value),
                Value::Int(value) => Number::Int(value),
                Value::Float(value) => Number::Float(self.precision.constant(value)),
                _ => panic!("{} is read while it is None", self.signature.args[arg.0].name),
            },
            ExprKind::Index(index) => Number::Int(self.indices[index.0]),
            ExprKind::BatchIndex => Number::Int(self.element as i64),
            ExprKind::IsNone(arg) => Number::Bool(matches!(self.args[arg.0], Value::None)),
            ExprKind::IsChoice(arg, choice) => {
                Number::Bool(self.args[arg.0] == Value::Choice(*choice))
            }
            ExprKind::Read(tensor, subscripts) => match (self.locate(*tensor, subscripts)?, tensor)
            {
                (None, _) => Number::zero(expr.ty),
                (Some(at), Tensor::Arg(arg)) => self.read_arg(*arg, at, expr.ty),
                (Some(at), Tensor::Local(local)) => self.read_local(*local, at)?,
            },
            ExprKind::Apply(prim, operands) => self.apply(*prim, operands)?,
            ExprKind::If { condition, then, otherwise } => {
                let taken = if self.evaluate(condition)?.bool() { then } else { otherwise };
                self.evaluate(taken)?
            }
            ExprKind::Reduce { reduction, clauses, term } => {
                self.reduction(*reduction, clauses, term)?
            }
            ExprKind::Named(value, _) => self.evaluate(value)?,
        };
        assert_eq!(number.ty(), expr.ty, "the type of {expr:?}");
        if let Number::Float(estimate) = number {
            self.observed.singular |= !estimate.value.is_finite();
        }
        Ok(number)
    }

    /// Calls `visit` for each assignment of the clauses' loop variables that passes their filters.
    pub fn for_each(
        &mut self,
        clauses: &'a [Clause],
        visit: &mut dyn FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match clauses.split_first() {
            None => visit(self)?,
            Some((Clause::If(condition), rest)) => {
                if self.evaluate(condition)?.bool() {
                    self.for_each(rest, visit)?;
                }
            }
            Some((Clause::For { index, start, stop }, rest)) => {
                let range = self.evaluate(start)?.int()..self.evaluate(stop)?.int();
                let outer = self.indices[index.0];
                for value in range {
                    self.indices[index.0] = value;
                    self.for_each(rest, visit)?;
                }
                self.indices[index.0] = outer;
            }
        }
        Ok(())
    }

    /// The row-major place of an element among the core axes, or None after a fault.
    pub fn locate(
        &mut self,
        tensor: Tensor,
        subscripts: &'a [Expr],
    ) -> Result<Option<usize>, Error> {
        assert_eq!(subscripts.len(), self.core_shape(tensor).len(), "one subscript an axis");
        let mut place = Some(0);
        for (axis, subscript) in subscripts.iter().enumerate() {
            let value = self.evaluate(subscript)?.int();
            let size = self.core_shape(tensor)[axis];
            if (0..size as i64).contains(&value) {
                place = place.map(|outer| outer * size + value as usize);
            } else {
                let tensor = self.name(tensor).to_owned();
                self.raise(Fault::Index { tensor, axis, value, size: size as i64 })?;
                place = None;
            }
        }
        Ok(place)
    }

    fn read_arg(&mut self, arg: ArgId, at: usize, ty: Scalar) -> Number {
        let array = self.args[arg.0].tensor().expect("locating it found a tensor");
        let at = self.arg_starts[arg.0] + at;
        let error = array.error[at];
        match &array.data {
            Data::Float(values) => Number::Float(Estimate { value: values[at], error }),
            Data::Int(values) => {
                if error > 0.0 {
                    self.doubt();
                }
                match ty {
                    Scalar::Bool => Number::Bool(values[at] != 0),
                    Scalar::Int => Number::Int(values[at]),
                    Scalar::Float => Number::Float(self.precision.constant(values[at] as f64)),
                }
            }
        }
    }

    fn apply(&mut self, prim: Prim, operands: &'a [Expr]) -> Result<Number, Error> {
        // Most primitives take few operands, and then need no allocation.
        match operands {
            [a] => {
                let numbers = [self.evaluate(a)?];
                self.apply_to(prim, &numbers)
            }
            [a, b] => {
                let numbers = [self.evaluate(a)?, self.evaluate(b)?];
                self.apply_to(prim, &numbers)
            }
            _ => {
                let numbers: Result<Vec<_>, _> =
                    operands.iter().map(|x| self.evaluate(x)).collect();
                self.apply_to(prim, &numbers?)
            }
        }
    }

    fn apply_to(&mut self, prim: Prim, operands: &[Number]) -> Result<Number, Error> {
        use Number::{Bool, Float, Int};
        let int_result = match (prim, operands) {
            (Prim::Not, &[Bool(x)]) => return Ok(Bool(!x)),
            (Prim::ToInt, &[Float(x)]) => {
                let [low, high] = x.ends();
                let close = x.is_unknown() || low as i64 != high as i64;
                return Ok(self.decide(Int(x.value as i64), close));
            }
            (Prim::ToInt, &[x]) => Ok(x.int()),
            (Prim::ToFloat, &[x]) => return Ok(Float(self.precision.constant(x.int() as f64))),
            (Prim::Cast(element), &[Int(x)]) => Ok(ints::saturate(x, self.binding.dtype(element))),
            (Prim::Cast(element), &[Float(x)]) => {
                return Ok(Float(self.cast(self.binding.dtype(element), x)));
            }
            (Prim::Uniform, &[Int(seed), Int(counter)]) => {
                return Ok(Float(Estimate::exact(philox::uniform(seed, counter))));
            }
            (Prim::IsNan, &[Float(x)]) => {
                return Ok(self.decide(Bool(x.value.is_nan()), x.is_unknown()));
            }
            (Prim::IsInf, &[Float(x)]) => {
                return Ok(self.decide(Bool(x.value.is_infinite()), x.is_unknown()));
            }
            (Prim::Compare(how), &[Int(a), Int(b)]) => return Ok(Bool(ints::compare(how, a, b))),
            (Prim::Compare(how), &[Float(a), Float(b)]) => {
                let (holds, close) = a.compare(how, b);
                return Ok(self.decide(Bool(holds), close));
            }
            (_, &[Float(a)]) => return Ok(Float(self.apply_float(prim, &[a]))),
            (_, &[Float(a), Float(b)]) => return Ok(Float(self.apply_float(prim, &[a, b]))),
            (_, &[Float(_), ..]) => {
                let floats: Vec<_> = operands.iter().map(|x| x.float()).collect();
                return Ok(Float(self.apply_float(prim, &floats)));
            }
            (_, &[Int(a), Int(b)]) => ints::apply(prim, &[a, b]),
            _ => ints::apply(prim, &operands.iter().map(|x| x.int()).collect::<Vec<_>>()),
        };
        int_result.or_else(|fault| self.raise(fault).map(|()| 0)).map(Int)
    }

    fn reduction(
        &mut self,
        reduction: Reduction,
        clauses: &'a [Clause],
        term: &'a Expr,
    ) -> Result<Number, Error> {
        let variable = clauses.iter().find_map(|clause| match clause {
            Clause::For { index, .. } => Some(index.0),
            Clause::If(_) => None,
        });
        let (mut terms, mut places) = (Vec::new(), Vec::new());
        let was_optional = self.optional;
        self.for_each(clauses, &mut |machine| {
            let value = machine.evaluate(term)?;
            terms.push(value);
            places.push(variable.map_or(0, |index| machine.indices[index]));
            // Once `any` or `all` has its answer, a kernel may stop or go on.
            machine.optional |= matches!(
                (reduction, value),
                (Reduction::Any, Number::Bool(true)) | (Reduction::All, Number::Bool(false))
            );
            Ok(())
        })?;
        self.optional = was_optional;
        Ok(self.reduce(reduction, term.ty, &terms, &places))
    }
}
