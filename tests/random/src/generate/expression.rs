//! Expressions of each type. Whatever is not an atom comes in parentheses.

use opsmith_spec::model::Scalar::{self, Bool, Float, Int};

use super::{Generator, operand};

pub const STRIDE: &str = "stride: int = 2";
pub const CAP: &str = "cap: float | None = None";
pub const FLAG: &str = "flag: bool = True";
pub const MODE: &str = r#"mode: Literal["one", "two", "three"] = "one""#;
pub const FLOAT_DTYPE: &str = "float_dtype: dtype[Q] = float8_e5m2";
pub const INT_DTYPE: &str = "int_dtype: dtype[R] = int8";

const SEED: &str = "seed: int = -81985529216486896";

const COMPARISONS: [&str; 8] = ["<", "<=", ">", ">=", "<", ">", "==", "!="];

/// Functions that are finite and tame for any argument.
const TAME: [&str; 10] =
    ["sin", "cos", "tanh", "atan", "erf", "erfc", "sigmoid", "softplus", "abs", "stop_gradient"];

impl Generator {
    pub(super) fn expr(&mut self, ty: Scalar, depth: u32) -> String {
        let mark = self.guards.len();
        let has_unread = self.tensors.iter().any(|tensor| tensor.ty != ty && !tensor.is_read);
        let text = match (ty, depth.checked_sub(1)) {
            (Float, Some(depth)) if has_unread && self.chance(0.5) => self.mix_in_unread(depth),
            (_, Some(depth)) if self.scope.len() < 4 && self.chance(0.16) => {
                self.reduction(ty, depth)
            }
            (Float | Int, Some(depth)) if self.chance(0.1) => self.conditional(ty, depth),
            (Float, Some(depth)) => self.float(depth),
            (Float, None) if self.odd(0.5) && self.recurs_in_floats() => self.past(),
            (Float, None) => {
                let depth = self.pick(&[0, 0, 1]);
                self.read(Float, depth)
            }
            (Int, Some(depth)) => self.int(depth),
            (Int, None) => self.int_atom(),
            (Bool, Some(depth)) => self.logic(depth),
            (Bool, None) => self.test(),
        };
        if self.chance(0.4) { self.guarded(mark, text, ty) } else { text }
    }

    fn conditional(&mut self, ty: Scalar, depth: u32) -> String {
        let condition = self.expr(Bool, depth.min(1));
        let (then, otherwise) = (self.expr(ty, depth), self.operand_of(ty, depth));
        format!("({then} if {condition} else {otherwise})")
    }

    /// Gives an int or bool local a part in a float.
    fn mix_in_unread(&mut self, depth: u32) -> String {
        let is_bool = self.tensors.iter().any(|tensor| tensor.ty == Bool && !tensor.is_read);
        let other = self.read(if is_bool { Bool } else { Int }, 0);
        let value = self.expr(Float, depth);
        match self.rng.bool() {
            true if is_bool => format!("({value} if {other} else 0.25)"),
            true => format!("({value} + {other} % 5)"),
            false => format!("({value} * {other})"),
        }
    }

    fn float(&mut self, depth: u32) -> String {
        let x = self.expr(Float, depth);
        if self.odd(0.6) {
            return self.rare_float(&x, depth);
        }
        match self.rng.u8(..26) {
            0..12 => {
                let (y, op) = (self.operand_of(Float, depth), self.pick(&["+", "-", "*", "*"]));
                if self.rng.bool() { format!("({x} {op} {y})") } else { format!("({y} {op} {x})") }
            }
            12 => format!("({x} / (1 + {} ** 2))", self.expr(Float, depth)),
            13 | 14 => {
                format!("{}({x}, {})", self.pick(&["min", "max"]), self.operand_of(Float, depth))
            }
            15 => {
                format!("{}({x}, {})", self.pick(&["logaddexp", "atan2"]), self.expr(Float, depth))
            }
            16 => format!("({x} ** {})", self.pick(&["2", "2", "3", "2.0"])),
            17 => format!("{}(-abs({x}))", self.pick(&["exp", "expm1"])),
            18 => {
                let function = self.pick(&["sqrt", "rsqrt", "log", "log2", "log1p"]);
                format!("{function}({x} ** 2 + 0.5)")
            }
            19 => self.call_helper(&x, depth),
            20 => format!("(-{x})"),
            21 => {
                let dtype = match self.rng.u8(..6) {
                    0 => self.attribute(FLOAT_DTYPE),
                    1 => self.pick(&["float16", "bfloat16", "float32", "float"]),
                    2 => self.pick(&["float8_e4m3fn", "float8_e5m2", "int8"]),
                    _ => "T",
                };
                format!("cast({x}, {dtype})")
            }
            22 if self.rng.bool() => format!("({x} * {})", self.uniform()),
            22 => format!("({x} if {} > 0.25 else 0)", self.uniform()),
            _ => format!("{}({x})", self.pick(&TAME)),
        }
    }

    /// Steps, kinks, poles and arguments outside a function's domain.
    fn rare_float(&mut self, x: &str, depth: u32) -> String {
        match self.rng.u8(..12) {
            0 => format!("{}({x})", self.pick(&["sqrt", "rsqrt", "log", "log1p", "tan", "exp"])),
            1 => format!("({}({x}) if {x} > 0 else {x})", self.pick(&["sqrt", "log", "rsqrt"])),
            2 => format!("({x} / {})", self.operand_of(Float, depth)),
            3 | 4 => format!("{}(2 * {x})", self.pick(&["floor", "ceil", "round", "sign"])),
            5 => format!("({x} {} {})", self.pick(&["//", "%"]), self.pick(&["0.75", "-0.5", "2"])),
            6 => format!("clamp({x}, {})", self.pick(&["-1, 1", "0, 0.5", "-inf, 0.25"])),
            7 => {
                let (y, z) = (self.expr(Float, 0), self.operand_of(Float, 0));
                format!("{}({x}, {y}, {z})", self.pick(&["min", "max", "clamp"]))
            }
            8 => format!("((abs({x}) + 0.5) ** {})", self.operand_of(Float, 0)),
            9 => format!("({x} ** {})", self.pick(&["0", "1", "-1", "-2", "0.5", "4"])),
            10 => format!("(2.0 ** {x})"),
            _ => format!("chain({x}, {})", self.expr(Float, depth)),
        }
    }

    /// Mostly with a counter of each element's own, as in dropout.
    fn uniform(&mut self) -> String {
        let mut counter = if self.batched { "batch_index" } else { "0" }.to_owned();
        for index in &self.scope {
            let stride = index.extent.as_deref().map_or("5".into(), operand);
            counter = format!("({counter} * {stride} + {})", index.name);
        }
        if self.odd(1.0) {
            counter = format!("{counter} * {}", self.pick(&["3", "-1", "12345678901"]));
        }
        let seed = if self.odd(1.0) { self.int_atom() } else { self.attribute(SEED).into() };
        format!("uniform({seed}, {counter})")
    }

    fn call_helper(&mut self, x: &str, depth: u32) -> String {
        let name = format!("_helper_{}", self.seed);
        if self.helper.is_none() {
            let (function, order) = (self.pick(&TAME), self.pick(&[0, 2, 2, 2]));
            self.helper = Some(format!(
                "- op: {name}\n  args:\n    a: T[...]\n    b: T[...]\n    c: float = 0.5\n  \
                 returns:\n    y: T[...]\n  grad_order: {order}\n  formula: |\n    \
                 inner = {function}(a * b + c)\n    y = inner * a if b > -1 else inner\n"
            ));
        }
        format!("{name}({x}, {}{})", self.expr(Float, depth), self.pick(&["", ", 0.25"]))
    }

    /// The second operand beside a value of type `ty`, which may be narrower or a constant.
    fn operand_of(&mut self, ty: Scalar, depth: u32) -> String {
        match (ty, self.rng.u8(..20)) {
            (Float, 0..3) => self.pick(&["0.5", "2", "(-1.5)", "0.1", "3", "0", "pi"]).into(),
            (Float, 3) => self.attribute("alpha: float = 0.75").into(),
            (Float, 4) if self.odd(2.0) => {
                let name = self.attribute(CAP);
                format!("({name} if {name} is not None else 1)")
            }
            (Float, 5 | 6) if self.odd(2.0) => format!("({} / 4)", self.expr(Int, depth.min(1))),
            (_, 7) if self.odd(2.0) => self.expr(Bool, 0),
            (Int, 8..14) => self.pick(&["1", "2", "3", "(-2)", "7"]).into(),
            _ => {
                let depth = self.rng.u32(..=depth);
                self.expr(ty, depth)
            }
        }
    }

    fn int(&mut self, depth: u32) -> String {
        if self.chance(0.2) {
            return format!("int({} * {})", self.expr(Float, depth), self.pick(&["2", "4", "100"]));
        }
        let a = self.expr(Int, depth);
        match self.rng.u8(..19) {
            0..5 => {
                format!("({a} {} {})", self.pick(&["+", "-", "*"]), self.operand_of(Int, depth))
            }
            5 | 6 => {
                format!("({a} {} {})", self.pick(&["//", "%"]), self.pick(&["2", "3", "-3", "8"]))
            }
            7 => {
                let b = self.int_atom();
                if self.chance(0.7) {
                    self.guards.push(format!("{b} != 0"));
                }
                format!("({a} {} {b})", self.pick(&["//", "%"]))
            }
            8 => format!("({a} ** {})", self.int_atom()),
            9 => format!("({}({a} - 2))", self.pick(&["abs", "sign", "-"])),
            10 => format!("{}({a}, {})", self.pick(&["min", "max"]), self.operand_of(Int, depth)),
            11 => format!("clamp({a}, -1, 3)"),
            12 => format!("(({a} * 6364136223846793005 + 1442695040888963407) % 11)"),
            13 | 14 => {
                format!("({a} {} {})", self.pick(&["&", "|", "^"]), self.operand_of(Int, depth))
            }
            15 => {
                let count = match self.rng.bool() {
                    true => self.int_atom(),
                    false => self.pick(&["1", "4", "63", "64", "(-1)"]).into(),
                };
                format!("(({a} * 73 - 99 {} {count}) % 13)", self.pick(&["<<", ">>"]))
            }
            16 => format!("(~{a})"),
            17 => format!("(cast({a} * 50, {}) // 40)", self.dtype_variable(INT_DTYPE)),
            _ => format!("({a} ** 2)"),
        }
    }

    fn int_atom(&mut self) -> String {
        match (self.pick_any(&self.scope.clone()), self.rng.u8(..10)) {
            (Some(index), 0..4) => index.name,
            (_, 4) => self.pick(&self.sizes.clone()).into(),
            (_, 5) => self.shift().into(),
            (_, 6) if self.batched && self.odd(2.0) => "(batch_index % 7)".into(),
            _ => self.read(Int, 0),
        }
    }

    fn logic(&mut self, depth: u32) -> String {
        match self.rng.u8(..8) {
            0..3 => {
                let (a, b) = (self.expr(Bool, depth), self.expr(Bool, depth));
                format!("({a} {} {b})", self.pick(&["and", "or", "and", "or", "=="]))
            }
            3 => format!("(not {})", self.expr(Bool, depth)),
            4 => format!("(-0.5 < {} <= 1)", self.expr(Float, depth)),
            other => {
                let ty = if other == 5 { Int } else { Float };
                let (a, b) = (self.expr(ty, depth), self.operand_of(ty, depth));
                format!("({a} {} {b})", self.pick(&COMPARISONS))
            }
        }
    }

    /// A simple condition.
    fn test(&mut self) -> String {
        let how = self.pick(&COMPARISONS);
        let scope = self.scope.clone();
        match (self.pick_any(&scope), self.rng.u8(..16)) {
            (Some(i), 0..3) if scope.len() > 1 => {
                let j = &scope[if i.name == scope[0].name { 1 } else { 0 }];
                format!("({} {how} {})", i.name, j.name)
            }
            (Some(i), 3) => format!("({} % 2 == {})", i.name, self.rng.u8(..2)),
            (Some(i), 4) => format!("({} {how} {} // 2)", i.name, self.pick(&self.sizes.clone())),
            (Some(i), 5) => format!("({} {how} {})", i.name, self.rng.u8(1..4)),
            (_, 6..8) => self.read(Bool, 0),
            (_, 8) => self.attribute(FLAG).into(),
            (_, 9) => {
                let name = self.attribute(MODE);
                format!("({name} {} \"two\")", self.pick(&["==", "!="]))
            }
            (_, 10) => format!("({} {how} 1)", self.read(Int, 0)),
            (_, 11) if self.odd(2.0) => {
                format!("(not {}({}))", self.pick(&["isnan", "isinf"]), self.read(Float, 0))
            }
            _ => {
                let (x, how) = (self.read(Float, 0), self.pick(&COMPARISONS[..4]));
                format!("({x} {how} {})", self.pick(&["0", "0", "0.5", "-0.3"]))
            }
        }
    }

    pub(super) fn stride(&mut self) -> &'static str {
        self.attribute(STRIDE)
    }

    pub(super) fn shift(&mut self) -> &'static str {
        self.attribute("shift: int = 1")
    }

    /// Adds a `dtype` attribute to the op, and gives the variable that it binds.
    pub(super) fn dtype_variable(&mut self, declaration: &'static str) -> &'static str {
        self.attribute(declaration);
        declaration.split(['[', ']']).nth(1).expect("the variable is in brackets")
    }

    /// Adds an attribute to the op, and gives its name.
    pub(super) fn attribute(&mut self, declaration: &'static str) -> &'static str {
        self.attributes.insert(declaration);
        declaration.split(':').next().expect("a split has a first part")
    }
}
