//! Assignments, recurrences and scatters.

use opsmith_spec::model::Scalar;

use super::{Axis, Generator, Tensor, element, operand, tensor_type};

/// A recurrence, as its own value sees it.
#[derive(Clone)]
pub struct Target {
    tensor: Tensor,
    /// The axes that it runs along, each with whether it ascends.
    directions: Vec<(usize, bool)>,
}

impl Generator {
    pub(super) fn formula(&mut self) {
        let rank = self.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 3]);
        let axes = self.axes(rank);
        self.new_arg(Scalar::Float, axes);
        let count = self.pick(&[1, 1, 2, 2, 2, 3, 3, 4]);
        for at in 0..count {
            let last = at + 1 == count;
            let returned = last || self.chance(0.25);
            let ty = match self.odd(if last { 0.3 } else { 0.7 }) {
                true => self.pick(&[Scalar::Int, Scalar::Int, Scalar::Bool]),
                false => Scalar::Float,
            };
            let axes = self.statement_axes();
            let name = self.fresh(if returned { "y" } else { "v" });
            let tensor = Tensor { name, ty, axes, declared: None, optional: false, is_read: false };
            match self.rng.u8(..10) {
                0..2 if ty != Scalar::Bool => self.scatter(tensor, returned),
                2..4 if !tensor.axes.is_empty() => self.assignment(tensor, returned, true),
                _ => self.assignment(tensor, returned, false),
            }
        }
    }

    /// The axes of an earlier tensor, as they are or changed a little, or new ones.
    fn statement_axes(&mut self) -> Vec<Axis> {
        let mut axes = self.pick(&self.tensors.clone()).axes;
        match self.rng.u8(..10) {
            0..3 if !axes.is_empty() => drop(axes.remove(self.rng.usize(..axes.len()))),
            3 => self.rng.shuffle(&mut axes),
            4 if axes.len() < 3 => {
                let axis = self.axis();
                axes.insert(self.rng.usize(..=axes.len()), axis);
            }
            5 => {
                let rank = self.pick(&[0, 1, 1, 2, 2, 3]);
                axes = self.axes(rank);
            }
            _ => {}
        }
        axes
    }

    fn assignment(&mut self, tensor: Tensor, returned: bool, recurs: bool) {
        let indices: Vec<_> =
            tensor.axes.iter().map(|a| self.bind(Some(a.clone()), false)).collect();
        let depth = self.pick(&[1, 2, 2, 3]);
        let value = if recurs { self.recurrence(&tensor) } else { self.expr(tensor.ty, depth) };
        let value = self.guarded(0, value, tensor.ty);
        if returned {
            self.declare_return(&tensor, self.batched);
        } else if !(0..indices.len()).all(|at| self.is_implied(at)) || self.chance(0.1) {
            self.declare_local(&tensor);
        }
        self.lines.push(format!("{} = {value}", element(&tensor.name, &indices)));
        self.end_statement();
        self.tensors.push(tensor);
    }

    /// A step that mostly contracts, so that errors stay small over many steps.
    fn recurrence(&mut self, tensor: &Tensor) -> String {
        let mut along: Vec<_> = (0..tensor.axes.len()).collect();
        self.rng.shuffle(&mut along);
        along.truncate(self.pick(&[1, 1, 1, 2]));
        let directions = along.into_iter().map(|axis| (axis, self.chance(0.6))).collect();
        let input = self.expr(tensor.ty, 1);
        self.target = Some(Target { tensor: tensor.clone(), directions });
        let past = self.past();
        let step = match (tensor.ty, self.rng.u8(..10)) {
            (Scalar::Bool, 0..5) => format!("{input} != {past}"),
            (Scalar::Bool, _) => format!("{input} or ({past} and {})", self.expr(Scalar::Bool, 0)),
            (_, 0) => format!("{input} + {past}"),
            (_, 1) => format!("{}({input}, {past})", self.pick(&["min", "max"])),
            (_, 2) => format!("{input} + min({past}, {})", self.past()),
            (_, 3) => format!("{input} if {} else {past}", self.expr(Scalar::Bool, 0)),
            (Scalar::Int, _) => format!("{input} + {past} * {}", self.expr(Scalar::Int, 0)),
            (_, 4) => format!("tanh({input} + 0.5 * {past})"),
            (_, 5) => format!("logaddexp({input}, {past})"),
            (_, 6) => format!("{input} + 0.5 * {past} - 0.25 * {}", self.past()),
            (_, 7) => format!("{input} + sin({past}) * sigmoid({}) / 2", self.past()),
            _ => format!("{input} + sigmoid({}) * {past}", self.expr(Scalar::Float, 1)),
        };
        self.target = None;
        format!("({step})")
    }

    pub(super) fn recurs_in_floats(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.tensor.ty == Scalar::Float)
    }

    /// Reads an earlier step of the recurrence, or reduces over several of its elements.
    pub(super) fn past(&mut self) -> String {
        let Target { tensor, directions } = self.target.clone().expect("inside a recurrence");
        let (along, ascends) = self.pick(&directions);
        let (guards, depth) = (self.guards.len(), self.scope.len());
        let mut subscripts: Vec<_> = self.scope[..along].iter().map(|i| i.name.clone()).collect();
        let (index, length) = (self.scope[along].name.clone(), operand(&tensor.axes[along]));
        let lag = if self.odd(1.0) { self.pick(&[2, 3]) } else { 1 };
        subscripts.push(format!("{index} {} {lag}", if ascends { '-' } else { '+' }));
        let guard = match (ascends, self.rng.u8(..5)) {
            (true, 0) if lag == 1 => format!("{index} != 0"),
            (true, 1) => format!("{index} >= {lag}"),
            (true, _) => format!("{index} > {}", lag - 1),
            (false, 0..3) => format!("{index} < {length} - {lag}"),
            (false, _) => format!("{index} + {lag} < {length}"),
        };
        self.guards.push(guard);
        let inner_guards = self.guards.len();
        let mut clauses = String::new();
        for (at, axis) in tensor.axes.iter().enumerate().skip(along + 1) {
            let subscript = match self.rng.u8(..10) {
                0..2 if tensor.ty == Scalar::Float && clauses.is_empty() => {
                    let index = self.bind(Some(axis.clone()), false);
                    clauses = format!(" for {index} in range({axis})");
                    index
                }
                // A recurrence that reads itself through data has no gradient.
                2..5 => self.odd_subscript(axis, self.grad_order == 0),
                _ => self.scope[at].name.clone(),
            };
            subscripts.push(subscript);
        }
        let mut read = element(&tensor.name, &subscripts);
        if !clauses.is_empty() {
            let other = self.read(Scalar::Float, 0);
            let (reduction, term) = match self.pick(&["mean", "max", "logsumexp"]) {
                "mean" => ("mean", format!("{read} * tanh({other})")),
                reduction => (reduction, format!("{read} + {other}")),
            };
            read = format!("{reduction}({}{clauses})", self.guarded(inner_guards, term, tensor.ty));
            self.scope.truncate(depth);
        }
        if self.chance(0.75) { self.guarded(guards, read, tensor.ty) } else { read }
    }

    fn scatter(&mut self, mut tensor: Tensor, returned: bool) {
        let mut readable = true;
        if returned {
            let is_float_arg = |t: &&Tensor| t.declared.is_some() && t.ty == Scalar::Float;
            let args: Vec<_> = self.tensors.iter().filter(is_float_arg).cloned().collect();
            if tensor.ty == Scalar::Float && self.chance(0.25) {
                let like = self.pick(&args);
                self.returns.push((tensor.name.clone(), format!("like({})", like.name)));
                (tensor.axes, readable) = (like.axes, false);
            } else {
                readable = !self.batched || self.chance(0.6);
                self.declare_return(&tensor, self.batched && readable);
            }
        } else {
            self.declare_local(&tensor);
        }
        for _ in 0..self.pick(&[1, 1, 1, 2, 3]) {
            self.update(&tensor);
        }
        if readable {
            self.tensors.push(tensor);
        }
    }

    fn update(&mut self, target: &Tensor) {
        let mut blocks = Vec::new();
        let mut axes = self.statement_axes();
        for axis in &target.axes {
            if !axes.contains(axis) && axes.len() < 3 && self.chance(0.5) {
                axes.push(axis.clone());
            }
        }
        let mut any_odd_range = false;
        for axis in &axes {
            let plain = !self.odd(0.6);
            any_odd_range |= !plain;
            blocks.push(self.for_clause(axis, plain));
            blocks.extend(self.guard_clause(0));
        }
        let loops = self.scope.len();
        let mut subscripts = Vec::new();
        for axis in &target.axes {
            let subscript = match self.rng.u8(..10) {
                0..3 => self.data_subscript(axis),
                _ => self.subscript(axis, &subscripts, false).expect("it may take any form"),
            };
            self.note_alone(&subscript, axis);
            subscripts.push(subscript);
        }
        let depth = self.pick(&[0, 1, 2]);
        let value = self.expr(target.ty, depth);
        if self.odd(1.0) {
            let condition = self.expr(Scalar::Bool, 0);
            self.guards.push(condition);
        }
        blocks.extend(self.guard_clause(0));
        // The innermost loops may be left to the implicit sum.
        while !any_odd_range
            && (1..=loops).contains(&blocks.len())
            && blocks.iter().all(|block| block.starts_with("for"))
            && self.is_implied(blocks.len() - 1)
            && self.chance(0.9)
        {
            blocks.pop();
        }
        let update = format!("{} += {value}", element(&target.name, &subscripts));
        let lines = blocks.into_iter().map(|block| block + ":").chain([update]);
        self.lines.extend(lines.enumerate().map(|(level, line)| "    ".repeat(level) + &line));
        self.end_statement();
    }

    /// Whether the places where an index stands alone give it its range.
    fn is_implied(&self, at: usize) -> bool {
        self.scope[at].alone_on.iter().eq(&self.scope[at].extent)
    }

    fn declare_local(&mut self, tensor: &Tensor) {
        if !tensor.axes.is_empty() {
            let ty = format!("{:?}", tensor.ty).to_lowercase();
            self.lines.push(format!("{}: {}", tensor.name, tensor_type(&ty, false, &tensor.axes)));
        }
    }

    fn declare_return(&mut self, tensor: &Tensor, batched: bool) {
        let dtype = match tensor.ty {
            Scalar::Float if self.odd(0.4) => self.pick(&["float", "float32", "float16"]),
            Scalar::Float => "T",
            Scalar::Int => self.pick(&["int64", "int64", "int32", "int16", "int8", "uint8"]),
            Scalar::Bool => "bool",
        };
        self.returns.push((tensor.name.clone(), tensor_type(dtype, batched, &tensor.axes)));
    }
}
