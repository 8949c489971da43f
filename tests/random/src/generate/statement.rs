//! Assignments, scatters, and the returns that they define.

use opsmith_spec::model::Scalar;

use super::expression::{CAP, FLAG, FLOAT_DTYPE, INT_DTYPE, MODE};
use super::{Axis, Generator, Tensor, element, tensor_type};

impl Generator {
    pub(super) fn formula(&mut self) {
        let rank = self.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 3]);
        let axes = self.axes(rank);
        self.new_arg(Scalar::Float, axes, false);
        let count = self.pick(&[1, 1, 2, 2, 2, 3, 3, 4]);
        for at in 0..count {
            let last = at + 1 == count;
            let returned = last || self.chance(0.25);
            let ty = self.statement_type(if last { 0.3 } else { 0.7 });
            let axes = self.statement_axes();
            let name = self.fresh(if returned { "y" } else { "v" });
            let tensor = Tensor::local(name, ty, axes);
            match self.rng.u8(..20) {
                0..5 if ty != Scalar::Bool => self.scatter(tensor, returned),
                5..8 if !tensor.axes.is_empty() => self.assignment(tensor, returned, true),
                8 | 9 if !tensor.axes.is_empty() => self.joint(tensor, returned),
                _ => self.assignment(tensor, returned, false),
            }
            self.assumed = None;
        }
    }

    pub(super) fn statement_type(&mut self, oddness: f64) -> Scalar {
        match self.odd(oddness) {
            true => self.pick(&[Scalar::Int, Scalar::Int, Scalar::Bool]),
            false => Scalar::Float,
        }
    }

    /// The axes of an earlier tensor, as they are or changed a little, or new ones.
    pub(super) fn statement_axes(&mut self) -> Vec<Axis> {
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

    fn assignment(&mut self, mut tensor: Tensor, returned: bool, recurs: bool) {
        if returned {
            let condition = self.return_condition(&mut tensor);
            self.declare_return(&tensor, self.batched, condition);
        }
        let indices = self.bind_axes(&tensor.axes);
        let depth = self.pick(&[1, 2, 2, 3]);
        let value = if recurs { self.recurrence(&tensor) } else { self.expr(tensor.ty, depth) };
        let value = self.guarded(0, value, tensor.ty);
        if !returned && (!(0..indices.len()).all(|at| self.is_implied(at)) || self.chance(0.1)) {
            self.declare_local(&tensor);
        }
        self.lines.push(format!("{} = {value}", element(&tensor.name, &indices)));
        self.end_statement();
        self.tensors.push(tensor);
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
                let condition = self.return_condition(&mut tensor);
                self.declare_return(&tensor, self.batched && readable, condition);
            }
        } else {
            self.declare_local(&tensor);
        }
        // What adds up over the batch can only be a sum.
        let extreme = Some(self.pick(&["max", "min"])).filter(|_| readable && self.chance(0.35));
        for _ in 0..self.pick(&[1, 1, 1, 2, 3]) {
            self.update(&tensor, extreme);
        }
        if extreme.is_some() && tensor.ty == Scalar::Float && self.chance(0.8) {
            self.bounded(tensor);
        } else if readable {
            self.tensors.push(tensor);
        }
    }

    /// Gives later statements a local without the infinities that a scatter's empty elements hold.
    fn bounded(&mut self, scatter: Tensor) {
        let tensor = Tensor::local(self.fresh("v"), scatter.ty, scatter.axes.clone());
        let indices = self.bind_axes(&tensor.axes);
        self.guards.extend(scatter.needs.iter().map(|arg| format!("{arg} is not None")));
        let value = format!("clamp({}, -9, 9)", element(&scatter.name, &indices));
        let value = self.guarded(0, value, tensor.ty);
        self.lines.push(format!("{} = {value}", element(&tensor.name, &indices)));
        self.end_statement();
        self.tensors.push(tensor);
    }

    fn update(&mut self, target: &Tensor, extreme: Option<&str>) {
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
        if self.odd(0.8) {
            blocks.push(self.named_value());
        }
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
        let place = element(&target.name, &subscripts);
        let update = match extreme {
            Some(extreme) => format!("{place} = {extreme}({place}, {value})"),
            None => format!("{place} += {value}"),
        };
        let lines = blocks.into_iter().map(|block| block + ":").chain([update]);
        self.lines.extend(lines.enumerate().map(|(level, line)| "    ".repeat(level) + &line));
        self.end_statement();
    }

    /// Whether the places where an index stands alone give it its range.
    fn is_implied(&self, at: usize) -> bool {
        self.scope[at].alone_on.iter().eq(&self.scope[at].extent)
    }

    pub(super) fn declare_local(&mut self, tensor: &Tensor) {
        if !tensor.axes.is_empty() {
            let ty = format!("{:?}", tensor.ty).to_lowercase();
            let axes: Vec<_> = tensor.axes.iter().map(|axis| vec![axis.clone()]).collect();
            self.lines.push(format!("{}: {}", tensor.name, tensor_type(&ty, false, &axes)));
        }
    }

    /// Now and then makes a return depend on an attribute, or on an argument that its statement may read.
    fn return_condition(&mut self, tensor: &mut Tensor) -> Option<String> {
        if !self.chance(0.1) {
            return self.attribute_condition();
        }
        let arg = if self.chance(0.8) {
            let at = self.new_arg(Scalar::Float, tensor.axes.clone(), true);
            self.tensors[at].name.clone()
        } else {
            self.attribute(CAP).to_owned()
        };
        (tensor.needs, self.assumed) = (Some(arg.clone()), Some(arg.clone()));
        Some(format!("{arg} is not None"))
    }

    pub(super) fn attribute_condition(&mut self) -> Option<String> {
        self.odd(0.5).then(|| match self.rng.u8(..3) {
            0 => self.attribute(FLAG).to_owned(),
            1 => format!("{} != \"two\"", self.attribute(MODE)),
            _ => format!("{} > 0 or {}", self.shift(), self.attribute(FLAG)),
        })
    }

    pub(super) fn declare_return(
        &mut self,
        tensor: &Tensor,
        batched: bool,
        condition: Option<String>,
    ) {
        let dtype = match tensor.ty {
            Scalar::Float if self.odd(0.3) => self.dtype_variable(FLOAT_DTYPE),
            Scalar::Int if self.odd(1.0) => self.dtype_variable(INT_DTYPE),
            Scalar::Float if self.odd(0.4) => {
                self.pick(&["float", "float32", "float16", "float8_e4m3fn"])
            }
            Scalar::Float => "T",
            Scalar::Int => self.pick(&["int64", "int64", "int32", "int16", "int8", "uint8"]),
            Scalar::Bool => "bool",
        };
        let ty = tensor_type(dtype, batched, &self.grouped(&tensor.axes));
        let or_none = condition.map(|test| format!(" if {test} else None")).unwrap_or_default();
        self.returns.push((tensor.name.clone(), ty + &or_none));
    }
}
