//! Typed scalar expressions, shared in one graph.
//!
//! Equal expressions are one node, which is all the common-subexpression elimination there is. Loop
//! variables are named by their range, so two loops over one range, and what they compute, compare equal too.

mod build;
mod node;
mod rewrite;
mod types;

use std::collections::{BTreeSet, HashMap};

pub use build::compare_ints;
pub use node::{BufferId, Fold, Node, NodeId, Operation, Origin, Ty, Var};
use opsmith_signature::MAX_SIZE;
use opsmith_spec::model::Prim;
pub use rewrite::Substitution;

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Entry>,
    interned: HashMap<(Node, Ty), NodeId>,
    vars: Vec<Range>,
    canonical_vars: HashMap<(NodeId, NodeId, usize), Var>,
    names: HashMap<NodeId, String>,
}

struct Entry {
    node: Node,
    ty: Ty,
    free: BTreeSet<Var>,
    traits: Traits,
    /// No integer value of the node is further from zero.
    magnitude: f64,
}

/// What a node or any node under it is.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    pub loads: bool,
    pub may_fail: bool,
    pub reduces: bool,
    /// It holds a reduction, a division or a maths function.
    pub is_heavy: bool,
    /// It depends on the length of the tile.
    pub is_tiled: bool,
    /// It needs the compute type.
    pub is_real: bool,
    /// It holds a conditional, a check or an integer division, which facts may settle.
    pub has_cases: bool,
}

#[derive(Clone)]
pub struct Range {
    pub start: NodeId,
    pub stop: NodeId,
    pub name: String,
}

impl Graph {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0].node
    }

    pub fn ty(&self, id: NodeId) -> Ty {
        self.nodes[id.0].ty
    }

    pub fn traits(&self, id: NodeId) -> Traits {
        self.nodes[id.0].traits
    }

    pub fn magnitude(&self, id: NodeId) -> f64 {
        self.nodes[id.0].magnitude
    }

    /// The variables that a node depends on, directly or through another's range.
    pub fn free(&self, id: NodeId) -> &BTreeSet<Var> {
        &self.nodes[id.0].free
    }

    pub fn depends_on(&self, id: NodeId, var: Var) -> bool {
        self.free(id).contains(&var)
    }

    /// Whether a node has one value for the whole call, which needs no tensor's elements.
    pub fn is_static(&self, id: NodeId) -> bool {
        let traits = self.traits(id);
        self.free(id).is_empty() && !traits.loads && !traits.is_tiled
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn range(&self, var: Var) -> &Range {
        &self.vars[var.0]
    }

    pub fn bounds(&self, var: Var) -> [NodeId; 2] {
        [self.vars[var.0].start, self.vars[var.0].stop]
    }

    pub fn range_depends_on(&self, var: Var, outer: Var) -> bool {
        self.bounds(var).iter().any(|&bound| self.depends_on(bound, outer))
    }

    /// Whether a node is static, and so simple that a call can be planned by it.
    pub fn is_measurable(&self, id: NodeId) -> bool {
        let traits = self.traits(id);
        self.is_static(id) && !traits.reduces && !traits.is_real
    }

    /// Whether a node is measurable and raises nothing, so that it can be evaluated for any call.
    pub fn is_known_ahead(&self, id: NodeId) -> bool {
        self.is_measurable(id) && !self.traits(id).may_fail
    }

    pub fn is_range_known_ahead(&self, var: Var) -> bool {
        self.bounds(var).into_iter().all(|bound| self.is_known_ahead(bound))
    }

    /// Whether a range is known before any tensor is read.
    pub fn has_static_range(&self, var: Var) -> bool {
        self.bounds(var).into_iter().all(|bound| self.is_measurable(bound))
    }

    /// The origin of a reduction whose bits depend on its order.
    pub fn order_sensitive(&self, id: NodeId) -> Option<Origin> {
        let Node::Reduce { origin, .. } = *self.node(id) else { return None };
        (self.ty(id) == Ty::Real && origin != Origin::ANY_ORDER).then_some(origin)
    }

    /// A variable that equals no other.
    pub fn fresh_var(&mut self, start: NodeId, stop: NodeId, name: &str) -> Var {
        self.vars.push(Range { start, stop, name: name.to_owned() });
        Var(self.vars.len() - 1)
    }

    /// The first variable over this range that is not `taken`.
    pub fn canonical_var(
        &mut self,
        [start, stop]: [NodeId; 2],
        name: &str,
        taken: &BTreeSet<Var>,
    ) -> Var {
        let mut nonce = 0;
        loop {
            match self.canonical_vars.get(&(start, stop, nonce)) {
                Some(var) if taken.contains(var) => nonce += 1,
                Some(&var) => return var,
                None => {
                    let var = self.fresh_var(start, stop, name);
                    self.canonical_vars.insert((start, stop, nonce), var);
                    return var;
                }
            }
        }
    }

    /// A canonical variable for each axis of a shape.
    pub fn vars_over(&mut self, shape: &[NodeId]) -> Vec<Var> {
        let (zero, mut vars) = (self.int(0), Vec::new());
        for &length in shape {
            vars.push(self.canonical_var([zero, length], "i", &vars.iter().copied().collect()));
        }
        vars
    }

    /// Records that the runtime has checked this node as an axis.
    pub fn mark_as_size(&mut self, id: NodeId) {
        let magnitude = &mut self.nodes[id.0].magnitude;
        *magnitude = magnitude.min(MAX_SIZE as f64);
        self.mark_as_safe(id);
    }

    /// Records that a node fails in no call.
    pub fn mark_as_safe(&mut self, id: NodeId) {
        for part in self.reachable([id]) {
            self.nodes[part.0].traits.may_fail = false;
        }
    }

    /// Passes on the bounds of marked nodes to those that were made from them before.
    pub fn tighten_magnitudes(&mut self) {
        for id in 0..self.nodes.len() {
            let Entry { node, magnitude, .. } = &self.nodes[id];
            self.nodes[id].magnitude = magnitude.min(self.magnitude_of(node));
        }
    }

    /// Remembers what the formula calls a value.
    pub fn suggest_name(&mut self, id: NodeId, name: &str) {
        self.names.entry(id).or_insert_with(|| name.to_owned());
    }

    pub fn name(&self, id: NodeId) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    /// A node's operands, with the bounds of the loops that it runs.
    pub fn inputs(&self, id: NodeId) -> Vec<NodeId> {
        let node = self.node(id);
        let bounds = node.binders().iter().flat_map(|&var| self.bounds(var));
        bounds.chain(node.operands()).collect()
    }

    /// Every node under `roots`, each once and after its inputs.
    pub fn reachable(&self, roots: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        self.reachable_through(roots, |_| true)
    }

    /// The same, but only by way of nodes that pass the test.
    pub fn reachable_through(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
        passes: impl Fn(NodeId) -> bool,
    ) -> BTreeSet<NodeId> {
        let mut pending: Vec<NodeId> = roots.into_iter().collect();
        let mut seen = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if passes(id) && seen.insert(id) {
                pending.extend(self.inputs(id));
            }
        }
        seen
    }

    pub fn contains(&self, whole: NodeId, part: NodeId) -> bool {
        self.reachable_through([whole], |id| id >= part).contains(&part)
    }

    /// Roughly how many simple instructions the nodes under `root` that pass the test take.
    pub fn cost(&self, root: NodeId, passes: impl Fn(NodeId) -> bool) -> f64 {
        let weight = |id| match self.node(id) {
            Node::Apply(operation, _) => operation.weight(self.ty(id)),
            Node::Reduce { .. } => 64.0,
            Node::Load(..) | Node::At(..) | Node::If(..) => 1.0,
            _ => 0.0,
        };
        self.reachable_through([root], passes).into_iter().map(weight).sum()
    }

    /// Adds a node as it is, with no simplification.
    pub fn intern(&mut self, node: Node, ty: Ty) -> NodeId {
        if let Some(&id) = self.interned.get(&(node.clone(), ty)) {
            return id;
        }
        let named = match node {
            Node::Index(var) => Some(var),
            _ => None,
        };
        let bounds = named.iter().chain(node.binders()).flat_map(|&var| self.bounds(var));
        let mut free: BTreeSet<Var> = named.into_iter().collect();
        let mut traits = node.own_traits(ty);
        if let Node::Apply(Operation::Prim(Prim::FloorDiv | Prim::Mod), operands) = &node {
            traits.may_fail &= self.as_int(operands[1]).is_none_or(|divisor| divisor == 0);
        }
        for input in bounds.chain(node.operands()) {
            free.extend(self.free(input));
            let inherited = self.traits(input);
            // A variable's bounds were evaluated by its loop.
            traits = if named.is_some() { traits } else { traits.with(inherited) };
            traits.is_tiled |= inherited.is_tiled;
        }
        traits.may_fail &= !matches!(node, Node::Attempt(_));
        free.retain(|var| !node.binders().contains(var));
        let magnitude = self.magnitude_of(&node);
        let id = NodeId(self.nodes.len());
        self.interned.insert((node.clone(), ty), id);
        self.nodes.push(Entry { node, ty, free, traits, magnitude });
        debug_assert!(self.is_well_typed(id), "{:?} cannot be {ty:?}", self.node(id));
        id
    }

    fn magnitude_of(&self, node: &Node) -> f64 {
        let largest = |ids: &[NodeId]| ids.iter().map(|&id| self.magnitude(id)).fold(0.0, f64::max);
        let magnitude = match node {
            Node::Int(value) => value.unsigned_abs() as f64,
            Node::Size(_) | Node::Rows => MAX_SIZE as f64,
            Node::Index(var) => largest(&self.bounds(*var)),
            Node::Linear(terms, constant) => self.linear_magnitude(terms, *constant),
            Node::If(_, then, otherwise) => largest(&[*then, *otherwise]),
            Node::Apply(Operation::Prim(prim), operands) => match prim {
                Prim::Min | Prim::Max | Prim::Abs => largest(operands),
                Prim::FloorDiv => self.magnitude(operands[0]),
                Prim::Mod => self.magnitude(operands[1]),
                Prim::Mul => self
                    .as_group_start(operands)
                    .map_or(f64::INFINITY, |(_, whole)| self.magnitude(whole)),
                Prim::BitAnd => {
                    self.as_mask(operands).map_or(f64::INFINITY, |mask| self.magnitude(mask))
                }
                Prim::Sign => 1.0,
                Prim::ToInt if self.ty(operands[0]) == Ty::Bool => 1.0,
                _ => f64::INFINITY,
            },
            _ => f64::INFINITY,
        };
        if magnitude < NO_WRAP { magnitude } else { f64::INFINITY }
    }

    /// For `g * length`, where `g` counts the groups of an axis: that length, and the axis.
    pub fn as_group_start(&self, factors: &[NodeId]) -> Option<(NodeId, NodeId)> {
        [[factors[0], factors[1]], [factors[1], factors[0]]].into_iter().find_map(
            |[index, length]| {
                let [start, groups] = self.bounds(self.as_var(index)?);
                let whole = self.find(Prim::Mul, [groups.min(length), groups.max(length)])?;
                (self.is_zero(start) && self.magnitude(whole).is_finite())
                    .then_some((length, whole))
            },
        )
    }

    /// Of the operands of `&`, the literal that bounds the result.
    pub fn as_mask(&self, operands: &[NodeId]) -> Option<NodeId> {
        self.as_int(operands[1]).is_some_and(|mask| mask >= 0).then_some(operands[1])
    }

    /// For a division or a remainder by a power of two: the shift or mask that does the same, and its literal.
    pub fn as_bit_operation(&self, id: NodeId) -> Option<(Prim, i64)> {
        let Node::Apply(Operation::Prim(prim), operands) = self.node(id) else { return None };
        let divisor =
            self.as_int(*operands.get(1)?).filter(|&it| it > 0 && it.count_ones() == 1)?;
        match prim {
            Prim::FloorDiv => Some((Prim::ShiftRight, divisor.ilog2().into())),
            Prim::Mod => Some((Prim::BitAnd, divisor - 1)),
            _ => None,
        }
    }

    /// The node of an integer operation, if there is one.
    pub fn find(&self, prim: Prim, operands: [NodeId; 2]) -> Option<NodeId> {
        self.interned
            .get(&(Node::Apply(Operation::Prim(prim), operands.to_vec()), Ty::Int))
            .copied()
    }

    fn linear_magnitude(&self, terms: &[(NodeId, i64)], constant: i64) -> f64 {
        let scaled = terms.iter().filter(|term| term.1 != 0);
        scaled.map(|&(atom, scale)| self.magnitude(atom) * scale.unsigned_abs() as f64).sum::<f64>()
            + constant.unsigned_abs() as f64
    }

    /// Whether a sum is the same in wrapping arithmetic as in mathematics.
    pub fn cannot_wrap(&self, terms: &[(NodeId, i64)], constant: i64) -> bool {
        self.linear_magnitude(terms, constant) < NO_WRAP
    }
}

/// Well short of 2^63, so that rounding in a magnitude and a vector's spare lanes do not matter.
const NO_WRAP: f64 = (1_u64 << 62) as f64;

impl Traits {
    fn with(self, other: Self) -> Self {
        Self {
            loads: self.loads | other.loads,
            may_fail: self.may_fail | other.may_fail,
            reduces: self.reduces | other.reduces,
            is_heavy: self.is_heavy | other.is_heavy,
            is_tiled: self.is_tiled | other.is_tiled,
            is_real: self.is_real | other.is_real,
            has_cases: self.has_cases | other.has_cases,
        }
    }
}
