//! Prints one node, given a way to get its operands.

use opsmith_signature::{ArgType, Element};
use opsmith_spec::model::Prim;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::Emitter;
use super::block::grouped;
use super::value::{Value, constant, int, real_type, select};
use crate::loops::access::Stride;
use crate::loops::functions::function;
use crate::loops::graph::{Node, NodeId, Operation, Ty};
use crate::loops::place::Placer;
use crate::ports::dtype_path;

impl Emitter<'_, '_> {
    /// A value that needs no variable.
    pub(super) fn literal(&self, id: NodeId) -> Option<Value> {
        Some(Value::Scalar(match *self.graph().node(id) {
            Node::Bool(value) => quote!(#value),
            Node::Int(value) => int(value),
            Node::Float(bits) => constant(f64::from_bits(bits), self.graph().ty(id), false),
            _ => return None,
        }))
    }

    /// A node as a vector, or as a scalar.
    pub(super) fn lifted(&mut self, id: NodeId, is_vector: bool) -> TokenStream {
        match (self.graph().node(id), self.graph().ty(id)) {
            (&Node::Float(bits), ty) => constant(f64::from_bits(bits), ty, is_vector),
            (_, ty) => self.value(id).lifted(ty, is_vector),
        }
    }

    pub(super) fn compute(&mut self, id: NodeId) -> Value {
        let (signature, ty) = (self.program.signature, self.graph().ty(id));
        let position = Literal::usize_unsuffixed;
        let (name, read) = match self.graph().node(id).clone() {
            Node::Size(size) => {
                (signature.sizes[size.0].clone(), ("size", position(size.0), quote!()))
            }
            Node::Attr(arg) => {
                let (getter, test) = match signature.args[arg.0].ty {
                    ArgType::Float => ("float", quote!()),
                    ArgType::Bool => ("int", quote!(!= 0)),
                    _ => ("int", quote!()),
                };
                (signature.args[arg.0].name.clone(), (getter, position(arg.0), test))
            }
            Node::IsNone(arg) => (
                format!("no_{}", signature.args[arg.0].name),
                ("is_none", position(arg.0), quote!()),
            ),
            Node::IsChoice(arg, choice) => {
                let test = position(choice);
                (
                    format!("{}_is_{choice}", signature.args[arg.0].name),
                    ("int", position(arg.0), quote!(== #test)),
                )
            }
            Node::Wanted(output) => (
                format!("wants_{}", signature.returns[output.0].name),
                ("is_wanted", position(output.0), quote!()),
            ),
            node => return self.compute_from_operands(id, node, ty),
        };
        let (name, (getter, position, test)) = (self.name(&name), read);
        let (frame, getter) = (self.frame(), format_ident!("{getter}"));
        self.scope_mut().block.define(name.clone(), quote!(#frame.#getter(#position) #test), false);
        Value::Scalar(quote!(#name))
    }

    fn compute_from_operands(&mut self, id: NodeId, node: Node, ty: Ty) -> Value {
        let value = match node {
            Node::Rows => Value::Scalar(quote!(frame.rows())),
            Node::BatchSize => {
                let frame = self.frame();
                Value::Scalar(quote!(#frame.batch_size()))
            }
            Node::Linear(terms, constant) => self.linear(id, &terms, constant),
            Node::Apply(Operation::Raise, fault) => return self.raise(fault[0]),
            Node::Apply(Operation::Offset(buffer), row) => self.offset(buffer, row[0]),
            Node::Apply(Operation::Prim(Prim::Uniform), operands) => {
                self.uniform(operands[0], operands[1])
            }
            Node::Apply(operation, operands) => self.apply(id, operation, &operands, ty),
            Node::Load(buffer, subscripts) => self.load(buffer, &subscripts, ty),
            Node::At(table, subscripts) => self.table_element(table, &subscripts),
            Node::If(condition, then, otherwise) => {
                return self.conditional(id, condition, [then, otherwise]);
            }
            Node::Reduce { .. } => return self.reduce_with(id, &[]),
            Node::Table { buffer, vars, element } => {
                return self.fill_table(id, buffer, &vars, element);
            }
            Node::Keep { buffer, subscripts, value } => {
                return self.keep(buffer, &subscripts, value);
            }
            Node::Attempt(work) => self.attempt(work),
            Node::Then(first, value) => {
                self.value(first);
                return self.value(value);
            }
            Node::Check { tensor, axis, value, size } => {
                self.check_subscript(value, size, &tensor, axis);
                return Value::Scalar(quote!(true));
            }
            _ => unreachable!("a literal, an index or a value of the call"),
        };
        self.bind(id, value)
    }

    /// Puts a value in a variable, which has the formula's name for it if there is one.
    pub(super) fn bind(&mut self, id: NodeId, value: Value) -> Value {
        let (name, may_inline) = (self.name_for(id, "v"), self.graph().name(id).is_none());
        let mut bound = value;
        let (Value::Scalar(tokens)
        | Value::Vector(tokens)
        | Value::Lanes(tokens)
        | Value::Line { first: tokens, .. }) = &mut bound;
        self.scope_mut().block.define(
            name.clone(),
            std::mem::replace(tokens, quote!(#name)),
            may_inline,
        );
        bound
    }

    fn linear(&mut self, id: NodeId, terms: &[(NodeId, i64)], constant: i64) -> Value {
        let values: Vec<(Value, i64)> =
            terms.iter().map(|&(atom, scale)| (self.value(atom), scale)).collect();
        let wraps = !self.graph().cannot_wrap(terms, constant);
        let is_plain = |value: &Value| !matches!(value, Value::Vector(_));
        let plain = || values.iter().filter(|term| is_plain(&term.0));
        let first =
            sum(plain().map(|(value, scale)| (value.first(), *scale)).collect(), constant, wraps);
        let steps = plain().filter_map(|(value, scale)| {
            if let Value::Line { step, .. } = value { Some((step.clone(), *scale)) } else { None }
        });
        let steps: Vec<_> = steps.collect();
        let mut total =
            match self.scope().lane.as_ref().map(|lane| Stride::of(self.graph(), id, lane.var)) {
                _ if steps.is_empty() => Value::Scalar(first),
                Some(Stride::Literal(step)) => Value::Line { first, step: int(step) },
                _ => Value::Line { first, step: self.define(sum(steps, 0, true)) },
            };
        for (value, scale) in values.iter().filter(|term| !is_plain(&term.0)) {
            let (so_far, value, factor) =
                (total.vector(Ty::Int), value.vector(Ty::Int), int(*scale));
            total = Value::Vector(match scale {
                1 => quote!(int::add(#so_far, #value)),
                -1 => quote!(int::sub(#so_far, #value)),
                _ => quote!(int::add(#so_far, int::mul(#value, V::Int::splat(#factor)))),
            });
        }
        total
    }

    fn apply(&mut self, id: NodeId, operation: Operation, operands: &[NodeId], ty: Ty) -> Value {
        let values: Vec<Value> = operands.iter().map(|&operand| self.value(operand)).collect();
        let (from, is_vector) = (self.graph().ty(operands[0]), values.iter().any(Value::varies));
        if let Operation::Prim(prim) = operation
            && let Some(value) = self.apply_to_lines(prim, operands, &values)
        {
            return value;
        }
        let args: Vec<TokenStream> =
            operands.iter().map(|&operand| self.lifted(operand, is_vector)).collect();
        let (a, b, real) = (&args[0], &args[args.len() - 1], real_type(is_vector));
        let prim = match operation {
            Operation::Prim(prim) => prim,
            Operation::Raise | Operation::Offset(_) => unreachable!("it is no function"),
            Operation::Product => Prim::Mul,
            Operation::Accumulate => Prim::Add,
            Operation::MulAdd => return Value::new(quote!(real::mul_add(#(#args),*)), is_vector),
            Operation::Narrow => return Value::Scalar(quote!(V::Scalar::constant(#a))),
            Operation::Divisor => return Value::new(quote!(Divisor::new(#a)), is_vector),
            Operation::DivideBy => return Value::new(quote!(#b.divide(#a)), is_vector),
        };
        if from == Ty::Int {
            self.check_operand(id, prim, operands, &values);
        }
        let module = if from == Ty::Int { quote!(int) } else { quote!(real) };
        if let Some((prim, literal)) = self.graph().as_bit_operation(id).filter(|_| is_vector) {
            let (function, literal) = (format_ident!("{}", function(prim)), int(literal));
            return Value::Vector(quote!(int::#function(#a, V::Int::splat(#literal))));
        }
        let tokens = match (prim, from) {
            (Prim::Cast(element), _) => {
                let dtype = self.dtype(element);
                quote!(#module::cast(#a, #dtype))
            }
            (Prim::Not, _) => quote!(!#a),
            (Prim::ToInt | Prim::ToFloat, Ty::Bool) if is_vector => {
                select(a, &constant(1.0, ty, true), &constant(0.0, ty, true), ty)
            }
            (Prim::ToInt, Ty::Bool) => quote!(i64::from(#a)),
            (Prim::ToFloat, Ty::Bool) if ty == Ty::Wide => quote!(f64::from(#a)),
            (Prim::ToFloat, Ty::Bool) => quote!(#real::constant(f64::from(#a))),
            (Prim::ToFloat, _) if ty == Ty::Wide => quote!(real::from_int::<f64>(#a)),
            (Prim::ToFloat, _) => quote!(real::from_int::<#real>(#a)),
            (Prim::Add, Ty::Real | Ty::Wide) => quote!(#a + #b),
            (Prim::Sub, Ty::Real | Ty::Wide) => quote!(#a - #b),
            (Prim::Mul, Ty::Real | Ty::Wide) => quote!(#a * #b),
            (Prim::Div, _) => quote!(#a / #b),
            (Prim::Neg, Ty::Real | Ty::Wide) => quote!(-#a),
            _ => {
                let function = format_ident!("{}", function(prim));
                quote!(#module::#function(#(#args),*))
            }
        };
        Value::new(tokens, is_vector)
    }

    /// A variable is read once, so that the compiler can take the choices that follow out of the loops.
    fn dtype(&mut self, element: Element) -> TokenStream {
        let var = match element {
            Element::Var(var) => var,
            Element::Fixed(dtype) => return dtype_path(dtype),
            Element::Compute => unreachable!("lowering narrows instead"),
        };
        let (name, position) = (self.name("dtype"), Literal::usize_unsuffixed(var.0));
        let frame = self.frame();
        self.scopes[0].block.define(name.clone(), quote!(#frame.type_var(#position)), false);
        quote!(#name)
    }

    fn uniform(&mut self, seed: NodeId, counter: NodeId) -> Value {
        match (self.value(seed), self.value(counter)) {
            (Value::Scalar(seed), Value::Scalar(counter)) => {
                Value::Scalar(quote!(random::uniform::<V::Scalar>(#seed, #counter)))
            }
            (Value::Scalar(seed), Value::Line { first, step }) => {
                Value::Vector(quote!(random::uniform_line::<V>(#seed, #first, #step)))
            }
            (seed, counter) => {
                let (seed, counter) = (seed.vector(Ty::Int), counter.vector(Ty::Int));
                Value::Vector(quote!(random::uniform_lanes::<V>(#seed, #counter)))
            }
        }
    }

    /// Raises for a zero divisor or a negative exponent.
    fn check_operand(&mut self, id: NodeId, prim: Prim, operands: &[NodeId], values: &[Value]) {
        let (graph, prover, facts) = (self.graph(), &self.program.prover, self.scope().facts);
        let check = match prim {
            _ if self.is_trusting || !graph.traits(id).may_fail => return,
            Prim::FloorDiv | Prim::Mod if !prover.is_nonzero(graph, facts, operands[1]) => {
                format_ident!("check_divisor")
            }
            Prim::Pow if !prover.is_at_least(graph, facts, operands[1], 0) => {
                format_ident!("check_exponent")
            }
            _ => return,
        };
        let frame = self.checking_frame();
        self.push(match &values[1] {
            Value::Scalar(value) => quote!(#frame.#check(#value)?;),
            value => {
                let (check, values, active) =
                    (format_ident!("{check}s"), value.vector(Ty::Int), self.active_lanes());
                quote!(#frame.#check::<V>(#values, #active)?;)
            }
        });
    }
}

/// Scaled scalars plus a constant.
fn sum(mut terms: Vec<(TokenStream, i64)>, constant: i64, wraps: bool) -> TokenStream {
    terms.retain(|term| term.1 != 0);
    terms.sort_by_key(|term| term.1 < 0);
    let scaled = |(value, scale): (TokenStream, i64)| {
        let (subtracts, size) =
            if scale < 0 && scale != i64::MIN { (true, -scale) } else { (false, scale) };
        let factor = int(size);
        match value {
            value if value.is_empty() => (subtracts, factor),
            value if size == 1 => (subtracts, value),
            value if wraps => (subtracts, quote!(int::mul(#factor, #value))),
            value => (subtracts, quote!(#factor * #value)),
        }
    };
    let parts = terms.into_iter().chain((constant != 0).then(|| (quote!(), constant))).map(scaled);
    let total = parts.fold(None, |total, (subtracts, part)| {
        Some(match (total, subtracts, wraps) {
            (None, false, _) => part,
            (None, true, false) => quote!(-#part),
            (None, true, true) => quote!(int::neg(#part)),
            (Some(total), false, false) => quote!(#total + #part),
            (Some(total), true, false) => quote!(#total - #part),
            (Some(total), false, true) => quote!(int::add(#total, #part)),
            (Some(total), true, true) => quote!(int::sub(#total, #part)),
        })
    });
    grouped(total.unwrap_or_else(|| int(0)))
}
