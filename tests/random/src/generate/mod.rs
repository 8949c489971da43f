//! Writes random valid specs, as text.
//!
//! Arguments are made when a formula wants to read one, with the axes of the indices then in scope.
//! So most ops are shaped like real ones, and the rest of the dice make them strange.

mod arithmetic;
mod expression;
mod read;
mod recurrence;
mod reduction;
mod statement;

use std::collections::BTreeSet;
use std::fmt::Write;

use fastrand::Rng;
use opsmith_spec::model::Scalar;

pub use arithmetic::arithmetic_spec;

/// The spec of the op `random_<seed>`, with any helper that it calls.
pub fn spec(seed: u64) -> String {
    let mut generator = Generator::new(seed);
    generator.formula();
    generator.yaml()
}

/// An axis, as its text.
type Axis = String;

const SIZE_NAMES: [&str; 3] = ["n", "m", "d"];

/// `U` is for a second float argument. Attributes bind `Q` and `R`.
const TYPE_VARIABLES: [&str; 3] = [
    "U: [float32, float64, bfloat16, float16]",
    "Q: [float8_e4m3fn, float8_e5m2, bfloat16]",
    "R: [int8, uint8]",
];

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
    /// What the `for name in [value]` clauses in scope name.
    values: Vec<(String, Scalar)>,
    /// The optional argument without which the current statement does not run.
    assumed: Option<String>,
    /// Conditions that the expression being written relies on, which something around it must test.
    guards: Vec<String>,
    /// The recurrence being defined.
    target: Option<recurrence::Target>,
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
    /// For an argument, the parts of each axis that the caller sees.
    groups: Vec<Vec<Axis>>,
    /// The optional argument that a read must test: the tensor itself, or the one that a return needs.
    needs: Option<String>,
    is_read: bool,
}

impl Tensor {
    fn local(name: String, ty: Scalar, axes: Vec<Axis>) -> Self {
        Self { name, ty, axes, declared: None, groups: Vec::new(), needs: None, is_read: false }
    }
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
        for (tensor, ty) in args().filter(|(tensor, _)| tensor.needs.is_none()) {
            line(format!("    {}: {ty}", tensor.name));
        }
        let types = args().map(|(_, ty)| ty).chain(self.returns.iter().map(|(_, ty)| ty));
        let texts = types.chain(&self.lines);
        let words: BTreeSet<_> =
            texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).collect();
        // A size that no argument fixes becomes an attribute.
        for (at, size) in self.sizes.iter().enumerate().filter(|(_, size)| words.contains(**size)) {
            if !self.is_solvable(at) {
                line(format!("    {size}: int"));
            }
        }
        for (tensor, ty) in args().filter(|(tensor, _)| tensor.needs.is_some()) {
            line(format!("    {}: {ty} | None = None", tensor.name));
        }
        self.attributes.iter().for_each(|attribute| line(format!("    {attribute}")));
        let is_used = |variable: &&str| {
            let name = &variable[..1];
            words.contains(name)
                || self.attributes.iter().any(|it| it.contains(&format!("[{name}]")))
        };
        let variables: Vec<_> = TYPE_VARIABLES.into_iter().filter(is_used).collect();
        if !variables.is_empty() {
            line(format!("  dtypes: {{{}}}", variables.join(", ")));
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

    /// Whether an axis of a required argument gives the size at `position`, once those before it are known.
    fn is_solvable(&self, position: usize) -> bool {
        let (size, unknown) = (self.sizes[position], &self.sizes[position..]);
        let linear = [size.to_string(), format!("2 * {size}"), format!("{size} + 1")];
        let is_unknown =
            |part: &&Axis| part.split(|c: char| !c.is_alphabetic()).any(|it| unknown.contains(&it));
        let required = self.tensors.iter().filter(|tensor| tensor.needs.is_none());
        required.flat_map(|tensor| &tensor.groups).any(|parts| {
            let unknown: Vec<_> = parts.iter().filter(is_unknown).collect();
            matches!(unknown[..], [part] if linear.contains(part))
        })
    }

    /// Makes an argument, and gives its place among the tensors.
    fn new_arg(&mut self, ty: Scalar, axes: Vec<Axis>, optional: bool) -> usize {
        let first = self.tensors.is_empty();
        let (prefix, dtype) = match ty {
            Scalar::Float if !first && self.odd(0.6) => {
                ("x", self.pick(&["U", "U", "float32", "float8_e4m3fn", "float8_e5m2"]))
            }
            Scalar::Float => ("x", "T"),
            Scalar::Int => ("ids", self.pick(&["I", "I", "I", "int64", "int32", "uint8", "int8"])),
            Scalar::Bool => ("mask", "bool"),
        };
        let batched = self.batched && (first || self.chance(0.6));
        let (name, groups) = (self.fresh(prefix), self.grouped(&axes));
        let declared = Some(tensor_type(dtype, batched, &groups));
        let needs = optional.then(|| name.clone());
        self.tensors.push(Tensor { name, ty, axes, declared, groups, needs, is_read: false });
        self.tensors.len() - 1
    }

    /// The axes, of which some neighbours are now the parts of one.
    fn grouped(&mut self, axes: &[Axis]) -> Vec<Vec<Axis>> {
        let mut groups: Vec<Vec<Axis>> = Vec::new();
        for axis in axes {
            match groups.last_mut() {
                Some(parts) if self.chance(0.15) => parts.push(axis.clone()),
                _ => groups.push(vec![axis.clone()]),
            }
        }
        groups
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

    fn bind_axes(&mut self, axes: &[Axis]) -> Vec<String> {
        axes.iter().map(|axis| self.bind(Some(axis.clone()), false)).collect()
    }

    fn end_statement(&mut self) {
        self.scope.clear();
        self.values.clear();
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

fn tensor_type(dtype: &str, batched: bool, groups: &[Vec<Axis>]) -> String {
    let axis = |parts: &Vec<Axis>| match &parts[..] {
        [axis] => axis.clone(),
        _ => format!("({})", parts.join(", ")),
    };
    let axes: Vec<_> =
        batched.then(|| "...".into()).into_iter().chain(groups.iter().map(axis)).collect();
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
