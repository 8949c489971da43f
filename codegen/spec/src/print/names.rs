//! Names that do not clash, for a formula whose own names may.

use std::collections::HashSet;

use opsmith_signature::Signature;

use super::signature;
use crate::model::{Formula, IndexId, LocalId};
use crate::syntax::is_keyword;

pub struct Names<'a> {
    /// The names of the signature and of the locals.
    global: HashSet<String>,
    locals: Vec<String>,
    index_names: &'a [String],
    /// The indices in scope, outermost first.
    indices: Vec<(IndexId, String)>,
}

impl<'a> Names<'a> {
    pub fn new(signature: &Signature, formula: &'a Formula) -> Self {
        let global = signature::names(signature).cloned().collect();
        let mut names = Self {
            global,
            locals: Vec::new(),
            index_names: &formula.index_names,
            indices: Vec::new(),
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
        match self.indices.iter().rfind(|(bound, _)| *bound == index) {
            Some((_, name)) => name,
            None => self.index_names.get(index.0).map_or("i", String::as_str),
        }
    }

    /// Brings `index` into scope, and gives its name.
    pub fn bind(&mut self, index: IndexId) -> String {
        let name = self.fresh(self.index_names.get(index.0).map_or("i", String::as_str));
        self.indices.push((index, name.clone()));
        name
    }

    /// How many indices are in scope.
    pub fn depth(&self) -> usize {
        self.indices.len()
    }

    pub fn unbind_to(&mut self, depth: usize) {
        self.indices.truncate(depth);
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.global.contains(name) || self.indices.iter().any(|(_, bound)| bound == name)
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
