//! Names that do not clash, for a formula whose own names may.

use std::collections::HashSet;

use opsmith_signature::Signature;

use super::signature;
use crate::builtin::BATCH_INDEX;
use crate::model::{Expr, Formula, IndexId, LocalId};
use crate::syntax::is_keyword;

pub struct Names<'a> {
    /// The names of the signature and of the locals.
    global: HashSet<String>,
    locals: Vec<String>,
    index_names: &'a [String],
    /// What is in scope, outermost first.
    bound: Vec<(Bound, String)>,
}

#[derive(PartialEq)]
enum Bound {
    Index(IndexId),
    /// A value that a `for name in [value]` names, by its address.
    Value(usize),
}

impl<'a> Names<'a> {
    pub fn new(signature: &Signature, formula: &'a Formula) -> Self {
        let reserved = signature.reads_batch_index.then(|| BATCH_INDEX.to_owned());
        let global = signature::names(signature).cloned().chain(reserved).collect();
        let mut names = Self {
            global,
            locals: Vec::new(),
            index_names: &formula.index_names,
            bound: Vec::new(),
        };
        for local in &formula.locals {
            let name = match local.returned {
                Some(result) => signature.returns[result.0].name.clone(),
                None => names.fresh(&local.name),
            };
            names.global.insert(name.clone());
            names.locals.push(name);
        }
        names
    }

    pub fn local(&self, local: LocalId) -> &str {
        &self.locals[local.0]
    }

    /// An index that is not in scope keeps its own name.
    pub fn index(&self, index: IndexId) -> &str {
        self.find(Bound::Index(index)).unwrap_or(self.own_name(index))
    }

    /// The name that `value` has here, if any.
    pub fn value(&self, value: &Expr) -> Option<&str> {
        self.find(Bound::Value(value.address()))
    }

    fn find(&self, wanted: Bound) -> Option<&str> {
        self.bound.iter().rfind(|(bound, _)| *bound == wanted).map(|(_, name)| name.as_str())
    }

    fn own_name(&self, index: IndexId) -> &'a str {
        self.index_names.get(index.0).map_or("i", String::as_str)
    }

    /// Brings `index` into scope, and gives its name.
    pub fn bind(&mut self, index: IndexId) -> String {
        let name = self.fresh(self.own_name(index));
        self.bind_as(index, name.clone());
        name
    }

    pub fn bind_as(&mut self, index: IndexId, name: String) {
        self.bound.push((Bound::Index(index), name));
    }

    /// Brings `value` into scope, and gives its name.
    pub fn bind_value(&mut self, value: &Expr, wanted: &str) -> String {
        let name = self.fresh(wanted);
        self.bound.push((Bound::Value(value.address()), name.clone()));
        name
    }

    /// How many names are in scope.
    pub fn depth(&self) -> usize {
        self.bound.len()
    }

    pub fn unbind_to(&mut self, depth: usize) {
        self.bound.truncate(depth);
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.global.contains(name) || self.bound.iter().any(|(_, bound)| bound == name)
    }

    pub fn fresh(&self, wanted: &str) -> String {
        let wanted = if wanted.is_empty() { "t" } else { wanted };
        let candidates =
            [wanted.to_owned()].into_iter().chain((2..).map(|count| format!("{wanted}{count}")));
        candidates
            .into_iter()
            .find(|name| !self.is_taken(name) && !is_keyword(name))
            .unwrap_or_default()
    }
}
