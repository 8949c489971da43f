//! Writes random valid specs, as text.
//!
//! Arguments are made when a formula wants to read one, with the axes of the indices then in scope.
//! So most ops are shaped like real ones, and the rest of the dice make them strange.

mod expression;
mod read;
mod reduction;
mod statement;

use std::collections::BTreeSet;
use std::fmt::Write;

use fastrand::Rng;
use opsmith_spec::model::Scalar;

/// The spec of the op `random_<seed>`, with any helper that it calls.
pub fn spec(seed: u64) -> String {
    let mut generator = Generator::new(seed);
    generator.formula();
    generator.yaml()
}

/// An axis, as its text.
type Axis = String;

const SIZE_NAMES: [&str; 3] = ["n", "m", "d"];

#[derive(Default)]
struct Generator {
    rng: Rng,
    seed: u64,
    batched: bool,
    grad_order: u8,
    /// The chance of each unusual choice. It differs between ops, so that some are plain.
    oddness: f64,
    sizes: Vec<&'static str>,
    /// Arguments, then locals, as they are made.
    tensors: Vec<Tensor>,
    attributes: BTreeSet<&'static str>,
    returns: Vec<(String, String)>,
    lines: Vec<String>,
    helper: Option<String>,
    scope: Vec<Index>,
    /// Conditions that the expression being written relies on, which something around it must test.
    guards: Vec<String>,
    /// The recurrence being defined.
    target: Option<statement::Target>,
    gather_depth: usize,
    names_made: usize,
    /// In the current statement.
    indices_made: usize,
}

#[derive(Clone)]
struct Tensor {
    name: String,
    ty: Scalar,
    axes: Vec<Axis>,
    /// For an argument, its type as written.
    declared: Option<String>,
    optional: bool,
    is_read: bool,
}

#[derive(Clone)]
struct Index {
    name: String,
    /// An axis that it surely stays within.
    extent: Option<Axis>,
    from_data: bool,
    /// The axes where it stands alone as a subscript.
    alone_on: BTreeSet<Axis>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut this = Self { rng: Rng::with_seed(seed), seed, ..Self::default() };
        this.batched = this.chance(0.7);
        this.grad_order = this.pick(&[0, 1, 1, 1, 1, 2, 2]);
        this.oddness = this.pick(&[0.03, 0.12, 0.25, 0.4]);
        this.sizes = SIZE_NAMES[..this.pick(&[1, 2, 2, 2, 3, 3])].to_vec();
        this
    }

    fn yaml(&mut self) -> String {
        let mut text = self.helper.clone().unwrap_or_default();
        let mut line = |line: String| writeln!(text, "{line}").expect("a string takes any text");
        line(format!("- op: random_{}\n  args:", self.seed));
        let args = || self.tensors.iter().filter_map(|t| Some((t, t.declared.as_ref()?)));
        for (tensor, ty) in args().filter(|(tensor, _)| !tensor.optional) {
            line(format!("    {}: {ty}", tensor.name));
        }
        let types = args().map(|(_, ty)| ty).chain(self.returns.iter().map(|(_, ty)| ty));
        let texts = types.chain(&self.lines);
        let words: BTreeSet<_> =
            texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).collect();
        // A size that no argument fixes becomes an attribute.
        for size in self.sizes.iter().filter(|size| words.contains(**size)) {
            let solvable = [size.to_string(), format!("2 * {size}"), format!("{size} + 1")];
            if !args().any(|(t, _)| !t.optional && t.axes.iter().any(|a| solvable.contains(a))) {
                line(format!("    {size}: int"));
            }
        }
        for (tensor, ty) in args().filter(|(tensor, _)| tensor.optional) {
            line(format!("    {}: {ty} | None = None", tensor.name));
        }
        self.attributes.iter().for_each(|attribute| line(format!("    {attribute}")));
        if args().any(|(_, ty)| ty.starts_with('U')) {
            line("  dtypes:\n    U: [float32, float64, bfloat16, float16]".into());
        }
        line("  returns:".into());
        self.returns.iter().for_each(|(name, ty)| line(format!("    {name}: {ty}")));
        if self.attributes.contains(expression::STRIDE) {
            line("  requires: stride > 0".into());
        }
        line(format!("  grad_order: {}\n  formula: |", self.grad_order));
        self.lines.iter().for_each(|statement| line(format!("    {statement}")));
        text
    }

    /// Makes an argument, and gives its place among the tensors.
    fn new_arg(&mut self, ty: Scalar, axes: Vec<Axis>) -> usize {
        let first = self.tensors.is_empty();
        let (prefix, dtype) = match ty {
            Scalar::Float if !first && self.odd(0.4) => ("x", self.pick(&["U", "U", "float32"])),
            Scalar::Float => ("x", "T"),
            Scalar::Int => ("ids", self.pick(&["I", "I", "I", "int64", "int32", "uint8", "int8"])),
            Scalar::Bool => ("mask", "bool"),
        };
        let batched = self.batched && (first || self.chance(0.6));
        let optional = !first && self.chance(0.12);
        let (name, declared) = (self.fresh(prefix), Some(tensor_type(dtype, batched, &axes)));
        self.tensors.push(Tensor { name, ty, axes, declared, optional, is_read: false });
        self.tensors.len() - 1
    }

    fn axes(&mut self, rank: usize) -> Vec<Axis> {
        let mut sizes = self.sizes.clone();
        self.rng.shuffle(&mut sizes);
        (0..rank).map(|at| self.axis_from(sizes[at % sizes.len()])).collect()
    }

    fn axis(&mut self) -> Axis {
        self.axes(1).remove(0)
    }

    fn axis_from(&mut self, size: &str) -> Axis {
        if !self.odd(0.8) {
            return size.into();
        }
        let other = self.pick(&self.sizes.clone());
        match self.rng.u8(..10) {
            0..3 => self.pick(&["1", "2", "3", "4", "8", "17"]).into(),
            3..5 => format!("2 * {size}"),
            5..7 => format!("{size} + 1"),
            7 => format!("({size} + 1) // 2"),
            8 => format!("{size} + {other}"),
            _ => format!("max({size} - 1, 0)"),
        }
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names_made += 1;
        format!("{prefix}{}", self.names_made)
    }

    /// Brings a new index into scope.
    fn bind(&mut self, extent: Option<Axis>, from_data: bool) -> String {
        let name = match ["i", "j", "k", "p", "q", "r", "s", "t"].get(self.indices_made) {
            Some(name) => name.to_string(),
            None => self.fresh("i"),
        };
        self.indices_made += 1;
        self.scope.push(Index { name: name.clone(), extent, from_data, alone_on: BTreeSet::new() });
        name
    }

    fn end_statement(&mut self) {
        self.scope.clear();
        self.indices_made = 0;
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    fn odd(&mut self, weight: f64) -> bool {
        self.chance(self.oddness * weight)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn pick_any<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| self.pick(choices))
    }
}

fn tensor_type(dtype: &str, batched: bool, axes: &[Axis]) -> String {
    let axes: Vec<_> =
        batched.then_some("...").into_iter().chain(axes.iter().map(|a| &**a)).collect();
    if axes.is_empty() { format!("{dtype}[()]") } else { format!("{dtype}[{}]", axes.join(", ")) }
}

/// `name[subscripts]`, or the bare name of a scalar.
fn element(name: &str, subscripts: &[String]) -> String {
    if subscripts.is_empty() { name.into() } else { format!("{name}[{}]", subscripts.join(", ")) }
}

/// An axis as an operand.
fn operand(axis: &str) -> String {
    if axis.contains(' ') { format!("({axis})") } else { axis.into() }
}
