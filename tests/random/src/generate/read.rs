//! Reads of tensors, their subscripts, and the guards that keep those in range.

use opsmith_spec::model::Scalar;

use super::{Axis, Generator, Index, element, operand};

const MAX_ARGS: usize = 5;

impl Generator {
    /// Reads an element. It reduces over the axes that no index in scope runs along.
    pub(super) fn read(&mut self, ty: Scalar, depth: u32) -> String {
        let named: Vec<_> = self.values.iter().filter(|(_, own)| *own == ty).cloned().collect();
        if let Some((name, _)) = self.pick_any(&named).filter(|_| self.chance(0.6)) {
            return name;
        }
        let at = self.tensor_to_read(ty);
        self.tensors[at].is_read = true;
        let tensor = self.tensors[at].clone();
        let (guards, outer) = (self.guards.len(), self.scope.len());
        let needs = tensor.needs.as_ref().filter(|arg| self.assumed.as_ref() != Some(arg));
        self.guards.extend(needs.map(|arg| format!("{arg} is not None")));
        let inner_guards = self.guards.len();
        let (mut subscripts, mut clauses) = (Vec::new(), Vec::new());
        for axis in &tensor.axes {
            let may_reduce = self.scope.len() < 4 && ty != Scalar::Int;
            let subscript = self.subscript(axis, &subscripts, may_reduce).unwrap_or_else(|| {
                clauses.push(self.for_clause(axis, true));
                self.scope[self.scope.len() - 1].name.clone()
            });
            self.note_alone(&subscript, axis);
            subscripts.push(subscript);
        }
        let mut text = element(&tensor.name, &subscripts);
        if !clauses.is_empty() {
            if ty == Scalar::Float && depth > 0 {
                let other = self.expr(ty, depth - 1);
                text = format!("{text} {} {other}", self.pick(&["*", "*", "+", "-"]));
            }
            text = self.close_reduction(ty, text, clauses, inner_guards);
            self.scope.truncate(outer);
        }
        if let Some(arg) = needs.filter(|_| self.chance(0.5) && self.guards.len() == guards + 1) {
            self.guards.pop();
            return format!("({} if {arg} is None else {text})", self.fallback(ty));
        }
        if self.chance(0.5) { self.guarded(guards, text, ty) } else { text }
    }

    /// Prefers what nothing has read yet, so that little of a formula is dead.
    fn tensor_to_read(&mut self, ty: Scalar) -> usize {
        let mut fitting: Vec<_> = (0..self.tensors.len()).collect();
        fitting.retain(|&at| self.tensors[at].ty == ty);
        if let Some(&unread) = fitting.iter().rfind(|&&at| !self.tensors[at].is_read) {
            return unread;
        }
        let room =
            self.tensors.iter().filter(|tensor| tensor.declared.is_some()).count() < MAX_ARGS;
        if !fitting.is_empty() && (!room || self.chance(0.6)) {
            return self.pick(&fitting);
        }
        let mut axes: Vec<Axis> = self.scope.iter().filter_map(|i| i.extent.clone()).collect();
        axes.retain(|_| self.chance(0.7));
        if self.odd(1.0) {
            self.rng.shuffle(&mut axes);
        }
        if ty == Scalar::Float && self.chance(0.15) {
            let axis = self.axis();
            axes.insert(self.rng.usize(..=axes.len()), axis);
        }
        let optional = self.chance(0.12);
        self.new_arg(ty, axes.split_off(axes.len().saturating_sub(3)), optional)
    }

    /// A subscript for `axis`, or None if the caller had better reduce over it.
    pub(super) fn subscript(
        &mut self,
        axis: &Axis,
        taken: &[String],
        may_reduce: bool,
    ) -> Option<String> {
        let fits = |index: &&Index| index.extent.as_ref() == Some(axis);
        let mut names: Vec<_> = self.scope.iter().filter(fits).map(|i| i.name.clone()).collect();
        if !self.odd(0.3) {
            names.retain(|name| !taken.contains(name));
        }
        // The innermost index is the one that a reduction is waiting to see used.
        let plain = if self.chance(0.6) { names.pop() } else { self.pick_any(&names) };
        match plain {
            Some(name) if !self.odd(0.8) => Some(name),
            None if may_reduce && !self.odd(1.2) => None,
            _ => Some(self.odd_subscript(axis, true)),
        }
    }

    /// A shifted, strided, reversed, wrapped, constant or gathered subscript.
    pub(super) fn odd_subscript(&mut self, axis: &Axis, allow_data: bool) -> String {
        if allow_data && self.gather_depth < 2 && self.chance(0.2) {
            return self.data_subscript(axis);
        }
        let mut usable = self.scope.clone();
        usable.retain(|index| allow_data || !index.from_data);
        let (length, small) = (operand(axis), self.pick(&[1, 1, 2, 3]));
        let Some(index) = self.pick_any(&usable).filter(|_| self.chance(0.88)) else {
            let subscript = self.pick(&["0".into(), "1".into(), format!("{length} - 1")]);
            self.require(format!("{length} > {}", u8::from(subscript == "1")));
            return subscript;
        };
        let (i, j) = (&index.name, self.pick(&usable).name);
        let within = index.extent.as_ref() == Some(axis);
        let doubled = index.extent.as_ref().is_some_and(|extent| *axis == format!("2 * {extent}"));
        let (subscript, safe) = match self.rng.u8(..15) {
            0..8 if doubled => {
                let half = operand(&axis["2 * ".len()..]);
                (self.pick(&[format!("2 * {i} + 1"), format!("{i} + {half}")]), !half.contains('('))
            }
            0 | 1 => (format!("{i} + {small}"), false),
            2 | 3 => (format!("{i} - {small}"), false),
            4 => (format!("{length} - 1 - {i}"), within),
            5 if small == 3 => (format!("({i} {})", self.pick(&[">> 1", "& 5", "& -2"])), within),
            5 => (format!("{i} // {}", small + 1), within),
            6 => (format!("{i} % {}", small + 1), within),
            7 if within => (format!("({i} + {small}) % {length}"), true),
            8 if within => (
                self.pick(&[format!("max({i} - 1, 0)"), format!("min({i} + 1, {length} - 1)")]),
                true,
            ),
            9 => (format!("{i} + {j} - {}", small - 1), false),
            10 => (format!("{i} - {j}"), false),
            11 => (format!("{i} * {} + {j}", self.stride()), false),
            12 => (format!("2 * {i} + {}", small - 1), false),
            13 => (format!("{i} + {}", self.shift()), false),
            _ => (i.clone(), within),
        };
        if !safe {
            self.require_in_range(&subscript, &length);
        }
        subscript
    }

    pub(super) fn data_subscript(&mut self, axis: &Axis) -> String {
        let length = operand(axis);
        self.gather_depth += 1;
        let mark = self.guards.len();
        let (value, computed) = match self.chance(0.75) {
            true => (self.read(Scalar::Int, 0), false),
            false => (self.expr(Scalar::Int, 1), true),
        };
        let value = self.guarded(mark, value, Scalar::Int);
        self.gather_depth -= 1;
        match self.rng.u8(..10) {
            0..5 if !computed => value,
            0..8 => {
                self.require(format!("{length} > 0"));
                self.pick(&[
                    format!("{value} % {length}"),
                    format!("clamp({value}, 0, {length} - 1)"),
                ])
            }
            _ => {
                self.require_in_range(&value, &length);
                value
            }
        }
    }

    fn require_in_range(&mut self, subscript: &str, length: &str) {
        let guard = match self.rng.u8(..3) {
            0 => format!("{subscript} >= 0 and {subscript} < {length}"),
            1 => format!("not ({subscript} < 0 or {subscript} >= {length})"),
            _ => format!("0 <= {subscript} < {length}"),
        };
        self.require(guard);
    }

    /// Asks for a guard. A few are dropped, so that some calls raise.
    fn require(&mut self, guard: String) {
        if self.chance(0.97) {
            self.guards.push(guard);
        }
    }

    pub(super) fn note_alone(&mut self, subscript: &str, axis: &Axis) {
        for index in self.scope.iter_mut().filter(|index| index.name == subscript) {
            index.alone_on.insert(axis.clone());
        }
    }

    /// Takes the guards from `mark` on, as a filter or the head of a block.
    pub(super) fn guard_clause(&mut self, mark: usize) -> Option<String> {
        let mut guards: Vec<String> = Vec::new();
        for guard in self.guards.split_off(mark) {
            if !guards.contains(&guard) {
                guards.push(guard);
            }
        }
        (!guards.is_empty()).then(|| format!("if {}", guards.join(" and ")))
    }

    /// Puts a value under the guards from `mark` on.
    pub(super) fn guarded(&mut self, mark: usize, value: String, ty: Scalar) -> String {
        let Some(clause) = self.guard_clause(mark) else { return value };
        let condition = &clause["if ".len()..];
        match self.rng.u8(..6) {
            0..3 if ty == Scalar::Bool => format!("({condition} and {value})"),
            3 => format!("({} if not ({condition}) else {value})", self.fallback(ty)),
            _ => format!("({value} {clause} else {})", self.fallback(ty)),
        }
    }

    fn fallback(&mut self, ty: Scalar) -> &'static str {
        match ty {
            Scalar::Bool => self.pick(&["False", "True"]),
            Scalar::Int => self.pick(&["0", "0", "1"]),
            Scalar::Float if self.odd(0.1) => "-inf",
            Scalar::Float => self.pick(&["0", "0", "0.0", "1", "-0.5"]),
        }
    }
}
