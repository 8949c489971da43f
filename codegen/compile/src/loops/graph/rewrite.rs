//! Replaces variables and nodes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Fold, Graph, Node, NodeId, Origin, Var};

/// What to put in place of some variables. It must cover each variable whose range uses one of them.
#[derive(Clone, Default)]
pub struct Substitution {
    values: BTreeMap<Var, NodeId>,
    done: HashMap<NodeId, NodeId>,
}

impl Substitution {
    pub fn set(&mut self, var: Var, value: NodeId) {
        self.values.insert(var, value);
        self.done.clear();
    }
}

impl FromIterator<(Var, NodeId)> for Substitution {
    fn from_iter<I: IntoIterator<Item = (Var, NodeId)>>(values: I) -> Self {
        Self { values: values.into_iter().collect(), done: HashMap::new() }
    }
}

impl Graph {
    /// A reduction, whose variable is renamed to the canonical one.
    pub fn reduce(&mut self, fold: Fold, var: Var, term: NodeId, origin: Origin) -> NodeId {
        let raw = self.intern(Node::Reduce { fold, var, term, origin }, self.ty(term));
        self.rebind(raw, &Substitution::default())
    }

    pub fn substitute(&mut self, id: NodeId, substitution: &mut Substitution) -> NodeId {
        if !self.free(id).iter().any(|var| substitution.values.contains_key(var)) {
            return id;
        }
        if let Some(&done) = substitution.done.get(&id) {
            return done;
        }
        let result = match self.node(id) {
            Node::Index(var) => substitution.values.get(var).copied().unwrap_or(id),
            Node::Reduce { .. } => self.rebind(id, substitution),
            _ => self.map_operands(id, |graph, operand| graph.substitute(operand, substitution)),
        };
        self.inherit_name(id, result);
        substitution.done.insert(id, result);
        result
    }

    pub fn substitute_one(&mut self, id: NodeId, var: Var, value: NodeId) -> NodeId {
        self.substitute(id, &mut Substitution::from_iter([(var, value)]))
    }

    /// Substitutes in a reduction, and gives it a variable that captures nothing.
    fn rebind(&mut self, id: NodeId, outer: &Substitution) -> NodeId {
        let Node::Reduce { fold, var, term, origin } = *self.node(id) else { unreachable!() };
        let mut inner: Substitution =
            outer.values.clone().into_iter().filter(|pair| pair.0 != var).collect();
        let bounds = self.bounds(var).map(|bound| self.substitute(bound, &mut inner));
        let mut taken = BTreeSet::new();
        for free in self.free(id) {
            match outer.values.get(free) {
                Some(&value) => taken.extend(self.free(value)),
                None => taken.extend([*free]),
            }
        }
        let name = self.range(var).name.clone();
        let renamed = self.canonical_var(bounds, &name, &taken);
        if renamed != var {
            inner.set(var, self.index(renamed));
        }
        let term = self.substitute(term, &mut inner);
        let identity = self.identity(fold, self.ty(term));
        if term == identity && !bounds.iter().any(|&bound| self.traits(bound).may_fail) {
            return identity;
        }
        self.intern(Node::Reduce { fold, var: renamed, term, origin }, self.ty(term))
    }

    /// The node with each operand replaced, and simplified again. Its loops stay as they are.
    pub fn map_operands(
        &mut self,
        id: NodeId,
        mut map: impl FnMut(&mut Self, NodeId) -> NodeId,
    ) -> NodeId {
        let (mut node, ty) = (self.node(id).clone(), self.ty(id));
        node.for_each_operand(|operand| *operand = map(self, *operand));
        if node == *self.node(id) {
            return id;
        }
        let result = match node {
            Node::Linear(terms, constant) => self.linear(&terms, constant),
            Node::Apply(operation, operands) => self.apply(operation, &operands, ty),
            Node::If(condition, then, otherwise) => self.choose(condition, then, otherwise),
            Node::Then(first, value) => self.then(first, value),
            node => self.intern(node, ty),
        };
        self.inherit_name(id, result);
        result
    }

    /// The same, with the new operands in order.
    pub fn with_operands(&mut self, id: NodeId, operands: Vec<NodeId>) -> NodeId {
        let mut operands = operands.into_iter();
        self.map_operands(id, |_, _| operands.next().expect("one for each operand"))
    }

    /// Puts other nodes in place of those that `replacements` names. It is also the memo.
    pub fn replace(&mut self, id: NodeId, replacements: &mut HashMap<NodeId, NodeId>) -> NodeId {
        if let Some(&done) = replacements.get(&id) {
            return done;
        }
        let result = self.map_operands(id, |graph, operand| graph.replace(operand, replacements));
        replacements.insert(id, result);
        result
    }

    pub fn inherit_name(&mut self, from: NodeId, to: NodeId) {
        if let Some(name) = self.names.get(&from).cloned() {
            self.suggest_name(to, &name);
        }
    }
}
