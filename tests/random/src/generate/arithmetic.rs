//! Ops whose returns are deep trees of operators.
//!
//! Elsewhere a call or a name soon ends a run of operators. So a lost bracket, or a wrong rewrite of a
//! sum or a product, shows mostly here.

use std::fmt::Write;

use fastrand::Rng;

const FLOAT_RETURNS: usize = 6;
const INT_RETURNS: usize = 4;
const TREES_IN_A_SUM: usize = 6;

/// The spec of the op `arithmetic_<seed>`.
pub fn arithmetic_spec(seed: u64) -> String {
    let mut trees = Trees { rng: Rng::with_seed(seed), last_row: 0 };
    let floats = (0..FLOAT_RETURNS).map(|_| ("T", trees.sum()));
    let mut values: Vec<_> = floats.collect();
    values.push(("T", trees.float(12)));
    values.extend((0..INT_RETURNS).map(|_| ("int64", trees.int(9))));
    values.push(("bool", trees.test(5)));
    values.push(("T", format!("x[{} % n]", trees.index(7))));

    let (mut returns, mut formula) = (String::new(), String::new());
    for (at, (dtype, value)) in values.iter().enumerate() {
        writeln!(returns, "    y{at}: {dtype}[..., n]").expect("a string takes any text");
        writeln!(formula, "    y{at}[i] = {value}").expect("a string takes any text");
    }
    format!(
        "- op: arithmetic_{seed}\n  args:\n    x: T[..., n]\n    z: T[..., n]\n    u: T[..., n]\n    \
         v: T[..., n]\n    w: T[n]\n    \
         row: T[...]\n    k: I[..., n]\n    id: I[...]\n    alpha: float = 0.75\n    \
         shift: int = 1\n  returns:\n    all_read: T[...]\n{returns}  grad_order: {}\n  formula: |\n{formula}    \
         # Every argument must be read.\n    \
         all_read = x[0] + z[0] + u[0] + v[0] + w[0] + row + k[0] + id // shift + alpha if n > 0 else 0\n",
        u8::from(seed % 4 == 3)
    )
}

/// Each method gives a tree with about `leaves` leaves. Some are the same in all lanes, and some not.
struct Trees {
    rng: Rng,
    last_row: usize,
}

impl Trees {
    /// Only a small tree is printed as one expression. `atan` keeps a pole from hiding the others.
    fn sum(&mut self) -> String {
        let terms =
            (0..TREES_IN_A_SUM).map(|at| format!("atan({})", self.float(4 + at as u32 % 2)));
        terms.collect::<Vec<_>>().join(" + ")
    }

    fn float(&mut self, leaves: u32) -> String {
        if leaves == 1 {
            return match self.rng.u8(..6) {
                0 => self.pick(&["row", "alpha", "-1.5"]).into(),
                _ => self.next_row(),
            };
        }
        let (a, b) = self.pair(leaves, Self::float);
        match self.rng.u8(..30) {
            0 | 1 => format!("-({a} {} {b})", self.pick(&["+", "-", "*"])),
            2 => format!("({a} if {} else {b})", self.test(1)),
            3 => format!("({a} - {b}) ** 2"),
            _ => format!("({a} {} {b})", self.pick(&["+", "-", "-", "*", "/", "/"])),
        }
    }

    /// Never the last one, since nothing that divides by `x[i] - x[i]` can be judged.
    fn next_row(&mut self) -> String {
        const ROWS: [&str; 5] = ["x", "z", "u", "v", "w"];
        self.last_row = (self.last_row + self.rng.usize(1..ROWS.len())) % ROWS.len();
        format!("{}[i]", ROWS[self.last_row])
    }

    fn int(&mut self, leaves: u32) -> String {
        if leaves == 1 {
            return self.pick(&["k[i]", "k[i]", "id", "i", "n", "shift", "3", "-5"]).into();
        }
        let (a, b) = self.pair(leaves, Self::int);
        match self.rng.u8(..10) {
            0 => format!("{}({a} - {b})", self.pick(&["-", "~"])),
            1 => format!("(({a} + {b}) {})", self.pick(&["// -3", "% 7", "<< 2", ">> 1"])),
            _ => format!("({a} {} {b})", self.pick(&["+", "-", "-", "*", "&", "|", "^"])),
        }
    }

    /// An int that no data goes into.
    fn index(&mut self, leaves: u32) -> String {
        if leaves == 1 {
            return self.pick(&["i", "i", "n", "shift", "2"]).into();
        }
        let (a, b) = self.pair(leaves, Self::index);
        format!("({a} {} {b})", self.pick(&["+", "-", "-", "*"]))
    }

    fn test(&mut self, leaves: u32) -> String {
        if leaves == 1 {
            let (a, b) =
                if self.rng.bool() { self.pair(3, Self::int) } else { self.pair(4, Self::index) };
            return format!("({a} {} {b})", self.pick(&["<", ">="]));
        }
        let (a, b) = self.pair(leaves, Self::test);
        format!("({}({a} {} {b}))", self.pick(&["", "not "]), self.pick(&["and", "or", "=="]))
    }

    fn pair(&mut self, leaves: u32, tree: fn(&mut Self, u32) -> String) -> (String, String) {
        let left = self.rng.u32(1..leaves);
        (tree(self, left), tree(self, leaves - left))
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }
}
