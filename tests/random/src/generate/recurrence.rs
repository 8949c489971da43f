//! Recurrences, alone or joint, and their reads of earlier steps.

use opsmith_spec::model::Scalar;

use super::{Generator, Tensor, element, operand};

/// A recurrence, as its own value sees it.
#[derive(Clone)]
pub struct Target {
    tensor: Tensor,
    /// The axes that it runs along, each with whether it ascends. A joint's first axis comes first.
    directions: Vec<(usize, bool)>,
    /// The other members of its joint, each with whether it stands above this one.
    others: Vec<(Tensor, bool)>,
}

impl Generator {
    /// The value of a recurrence that stands alone.
    pub(super) fn recurrence(&mut self, tensor: &Tensor) -> String {
        let mut along: Vec<_> = (0..tensor.axes.len()).collect();
        self.rng.shuffle(&mut along);
        along.truncate(self.pick(&[1, 1, 1, 2]));
        let directions = along.into_iter().map(|axis| (axis, self.chance(0.6))).collect();
        self.step(Target { tensor: tensor.clone(), directions, others: Vec::new() })
    }

    /// A `for` block that defines `main`, and one or two locals with the same first axis.
    pub(super) fn joint(&mut self, main: Tensor, returned: bool) {
        let mut members = vec![main.clone()];
        for _ in 0..self.pick(&[1, 1, 2]) {
            let mut axes = if self.chance(0.6) { main.axes.clone() } else { self.statement_axes() };
            axes.splice(..axes.len().min(1), [main.axes[0].clone()]);
            let (name, ty) = (self.fresh("v"), self.statement_type(0.7));
            members.push(Tensor::local(name, ty, axes));
        }
        self.rng.shuffle(&mut members);
        for member in &members {
            if returned && member.name == main.name {
                let condition = self.attribute_condition();
                self.declare_return(member, self.batched, condition);
            } else {
                self.declare_local(member);
            }
        }
        let (ascends, range) = (self.chance(0.7), format!("range({})", main.axes[0]));
        let range = if ascends { range } else { format!("reversed({range})") };
        for (at, tensor) in members.iter().enumerate() {
            let indices = self.bind_axes(&tensor.axes);
            if at == 0 {
                self.lines.push(format!("for {} in {range}:", indices[0]));
            }
            let mut directions = vec![(0, ascends)];
            if indices.len() > 1 && self.odd(1.0) {
                directions.push((1, self.rng.bool()));
            }
            let others = members.iter().enumerate().filter(|(other, _)| *other != at);
            let others = others.map(|(other, member)| (member.clone(), other < at)).collect();
            let value = self.step(Target { tensor: tensor.clone(), directions, others });
            let value = self.guarded(0, value, tensor.ty);
            self.lines.push(format!("    {} = {value}", element(&tensor.name, &indices)));
            self.end_statement();
        }
        self.tensors.extend(members);
    }

    /// A step that mostly contracts, so that errors stay small over many steps.
    fn step(&mut self, target: Target) -> String {
        let ty = target.tensor.ty;
        let input = self.expr(ty, 1);
        self.target = Some(target);
        let past = self.past();
        let step = match (ty, self.rng.u8(..10)) {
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

    /// Reads what the recurrence has computed so far, or reduces over several such elements.
    pub(super) fn past(&mut self) -> String {
        let Target { tensor: own, directions, others } =
            self.target.clone().expect("inside a recurrence");
        let other = self.pick_any(&others).filter(|_| self.chance(0.7));
        let (along, ascends) = if other.is_some() { directions[0] } else { self.pick(&directions) };
        let (tensor, is_above) = other.unwrap_or((own.clone(), false));
        let (guards, depth) = (self.guards.len(), self.scope.len());
        let mut subscripts: Vec<_> = self.scope[..=along].iter().map(|i| i.name.clone()).collect();
        let mut clauses = String::new();
        if !is_above || self.chance(0.3) {
            let (index, length) = (subscripts[along].clone(), operand(&tensor.axes[along]));
            let lag = if self.odd(1.0) { self.pick(&[2, 3]) } else { 1 };
            self.guard_first_steps(&index, &length, ascends, lag);
            subscripts[along] = if tensor.ty == Scalar::Float && self.chance(0.25) {
                self.window(&index, &length, ascends, &mut clauses)
            } else {
                format!("{index} {} {lag}", if ascends { '-' } else { '+' })
            };
        }
        let inner_guards = self.guards.len();
        for (at, axis) in tensor.axes.iter().enumerate().skip(along + 1) {
            let is_aligned = own.axes.get(at) == Some(axis);
            let may_reduce = tensor.ty == Scalar::Float && self.scope.len() < 4;
            let subscript = if is_aligned && self.chance(0.5) {
                self.scope[at].name.clone()
            } else if may_reduce && self.chance(if is_aligned { 0.4 } else { 0.8 }) {
                let index = self.bind(Some(axis.clone()), false);
                clauses += &format!(" for {index} in range({axis})");
                index
            } else {
                // A recurrence that reads itself through data has no gradient.
                self.odd_subscript(axis, self.grad_order == 0)
            };
            subscripts.push(subscript);
        }
        let mut read = element(&tensor.name, &subscripts);
        if !clauses.is_empty() {
            let other = self.read(Scalar::Float, 0);
            let (reduction, term) = match self.pick(&["mean", "mean", "max", "logsumexp"]) {
                "mean" => ("mean", format!("{read} * tanh({other})")),
                reduction => (reduction, format!("{read} + {other}")),
            };
            read = format!("{reduction}({}{clauses})", self.guarded(inner_guards, term, tensor.ty));
            self.scope.truncate(depth);
        }
        read = match (tensor.ty, own.ty) {
            (Scalar::Float | Scalar::Int, Scalar::Bool) => format!("({read} > 0)"),
            (Scalar::Float | Scalar::Bool, Scalar::Int) => format!("int({read})"),
            (Scalar::Int, Scalar::Float) => format!("({read} % 3 / 2)"),
            _ => read,
        };
        if self.chance(0.75) { self.guarded(guards, read, own.ty) } else { read }
    }

    fn guard_first_steps(&mut self, index: &str, length: &str, ascends: bool, lag: u8) {
        let guard = match (ascends, self.rng.u8(..5)) {
            (true, 0) if lag == 1 => format!("{index} != 0"),
            (true, 1) => format!("{index} >= {lag}"),
            (true, _) => format!("{index} > {}", lag - 1),
            (false, 0..3) => format!("{index} < {length} - {lag}"),
            (false, _) => format!("{index} + {lag} < {length}"),
        };
        self.guards.push(guard);
    }

    /// A subscript that runs over the steps before `i`. Its loop is added to `clauses`.
    fn window(&mut self, i: &str, length: &str, ascends: bool, clauses: &mut String) -> String {
        let k = self.bind(None, false);
        let forms = match ascends {
            true => [
                (k.clone(), format!("range({i})")),
                (k.clone(), format!("range(max({i} - 2, 0), {i})")),
                (k.clone(), format!("range({length}) if {k} < {i}")),
                (format!("{k} - 1"), format!("range(1, {i} + 1)")),
                (format!("{i} - {k}"), format!("range(1, min(4, {i} + 1))")),
                (format!("{i} - 1 - {k}"), format!("range({i})")),
            ],
            false => [
                (k.clone(), format!("range({i} + 1, {length})")),
                (k.clone(), format!("range({i} + 1, min({i} + 3, {length}))")),
                (k.clone(), format!("range({length}) if {k} > {i}")),
                (format!("{k} - 1"), format!("range({i} + 2, {length} + 1)")),
                (format!("{i} + {k}"), format!("range(1, min(4, {length} - {i}))")),
                (format!("{length} - 1 - {k}"), format!("range({length} - 1 - {i})")),
            ],
        };
        let (subscript, steps) = self.pick(&forms);
        *clauses += &format!(" for {k} in {steps}");
        subscript
    }
}
