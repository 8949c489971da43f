//! Reductions, and the ranges that they and scatters run over.

use opsmith_spec::model::Scalar;

use super::{Axis, Generator, operand};

impl Generator {
    pub(super) fn reduction(&mut self, ty: Scalar, depth: u32) -> String {
        let (guards, outer) = (self.guards.len(), self.scope.len());
        let (name, term_ty) = match (ty, self.rng.u8(..6)) {
            (Scalar::Int, 0..2) => (Some(self.pick(&["argmax", "argmin"])), Scalar::Float),
            (Scalar::Int, 2) => (Some(self.pick(&["argmax", "argmin"])), Scalar::Int),
            (Scalar::Int, 3) => (Some("sum"), Scalar::Bool),
            (Scalar::Float, 0) if self.odd(1.0) => (Some("mean"), Scalar::Int),
            _ => (None, ty),
        };
        let loops = if name.is_none() && outer < 3 { self.pick(&[1, 1, 1, 2]) } else { 1 };
        let (mut clauses, outer_values) = (Vec::new(), self.values.len());
        for _ in 0..loops {
            let known: Vec<_> = self.tensors.iter().flat_map(|t| t.axes.clone()).collect();
            let axis = self.pick_any(&known).unwrap_or_else(|| self.axis());
            let plain = !self.odd(1.5);
            clauses.push(self.for_clause(&axis, plain));
            if self.odd(1.0) {
                let condition = self.expr(Scalar::Bool, 0);
                self.guards.push(condition);
            }
            clauses.extend(self.guard_clause(guards));
            if self.chance(0.2) {
                clauses.push(self.named_value());
            }
        }
        let term = self.expr(term_ty, depth);
        self.values.truncate(outer_values);
        let text = match name {
            Some(name) => self.generator_call(name, term_ty, term, clauses, guards),
            None => self.close_reduction(ty, term, clauses, guards),
        };
        self.scope.truncate(outer);
        text
    }

    /// A `for name in [value]` clause. The name stays in scope.
    pub(super) fn named_value(&mut self) -> String {
        let ty =
            self.pick(&[Scalar::Float, Scalar::Float, Scalar::Float, Scalar::Int, Scalar::Bool]);
        let mark = self.guards.len();
        let value = self.expr(ty, u32::from(ty == Scalar::Float));
        let (value, name) = (self.guarded(mark, value, ty), self.fresh("u"));
        self.values.push((name.clone(), ty));
        format!("for {name} in [{value}]")
    }

    /// Reduces a term to a value of its own type. The guards from `mark` on go inside.
    pub(super) fn close_reduction(
        &mut self,
        ty: Scalar,
        mut term: String,
        clauses: Vec<String>,
        mark: usize,
    ) -> String {
        let name = match ty {
            Scalar::Bool => self.pick(&["any", "all"]),
            Scalar::Int => self.pick(&["sum", "sum", "prod", "max", "min"]),
            Scalar::Float if self.chance(0.45) => "sum",
            Scalar::Float => self.pick(&["mean", "mean", "max", "min", "logsumexp", "prod"]),
        };
        if name == "prod" && ty == Scalar::Float && self.chance(0.6) {
            term = format!("1 + tanh({term}) / 4");
        }
        self.generator_call(name, ty, term, clauses, mark)
    }

    fn generator_call(
        &mut self,
        name: &str,
        term_ty: Scalar,
        mut term: String,
        mut clauses: Vec<String>,
        mark: usize,
    ) -> String {
        // A filter can leave no terms, which for most reductions makes the result infinite.
        if self.chance(if name == "sum" { 0.7 } else { 0.3 }) {
            clauses.extend(self.guard_clause(mark));
        } else {
            term = self.guarded(mark, term, term_ty);
        }
        format!("{name}({term} {})", clauses.join(" "))
    }

    /// Binds an index that runs along `axis`: all of it if `plain`, else a part, a window, or a
    /// stretch that data picks.
    pub(super) fn for_clause(&mut self, axis: &Axis, plain: bool) -> String {
        let length = operand(axis);
        let outer = self.pick_any(&self.scope.clone());
        let mut from_data = !plain && outer.as_ref().is_some_and(|index| index.from_data);
        let (range, extent) = match (outer, self.rng.u8(..12)) {
            _ if plain => (axis.clone(), Some(axis.clone())),
            (Some(outer), 0..3) => {
                let stop = self.pick(&["", " + 1", " + 1"]);
                (format!("{}{stop}", outer.name), outer.extent)
            }
            (Some(outer), 3) if outer.extent.is_some() => {
                (format!("{}, {axis}", outer.name), Some(axis.clone()))
            }
            (Some(outer), 4) => {
                let i = outer.name;
                (format!("max({i} - 2, 0), min({i} + 2, {length})"), Some(axis.clone()))
            }
            (_, 5..8) => {
                from_data = true;
                match self.rng.u8(..3) {
                    0 => (format!("min({}, {length})", self.bound()), Some(axis.clone())),
                    // Data alone keeps these in range, or the call raises.
                    1 => (self.bound(), Some(axis.clone())),
                    _ => (format!("{}, {}", self.bound(), self.bound()), Some(axis.clone())),
                }
            }
            (_, 8) => (format!("1, {axis}"), Some(axis.clone())),
            (_, 9) => (format!("{length} - 1"), Some(axis.clone())),
            (_, 10) => (self.stride().into(), None),
            _ => (self.pick(&["2", "3", "-1, 2"]).into(), None),
        };
        format!("for {} in range({range})", self.bind(extent, from_data))
    }

    /// The end of a range, from data. A computed int could be huge, so it is cut down.
    fn bound(&mut self) -> String {
        let mark = self.guards.len();
        let read = self.read(Scalar::Int, 0);
        let bound = self.guarded(mark, read, Scalar::Int);
        let has_int_local =
            self.tensors.iter().any(|t| t.ty == Scalar::Int && t.declared.is_none());
        let has_int_value = self.values.iter().any(|(_, ty)| *ty == Scalar::Int);
        if has_int_local || has_int_value { format!("clamp({bound}, 0, 5)") } else { bound }
    }
}
