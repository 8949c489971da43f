//! The range of an index that no `for` gives: the axes where it stands alone as a subscript.

use std::collections::HashMap;

use opsmith_signature::Rule;

use super::scope::Symbol;
use super::{Checker, State};
use crate::diagnostic::error;
use crate::model::Span;
use crate::syntax::{self, Kind, Name};
use crate::{print, size};

/// For each name, the places where it is a whole subscript.
#[derive(Default)]
pub struct Uses<'e>(HashMap<&'e str, Vec<Use<'e>>>);

struct Use<'e> {
    tensor: &'e str,
    position: usize,
    /// How many subscripts the tensor is given there.
    rank: usize,
    span: Span,
}

impl<'e> Uses<'e> {
    pub fn add_subscripts(&mut self, tensor: &'e Name, subscripts: &'e [syntax::Expr]) {
        for (position, subscript) in subscripts.iter().enumerate() {
            if let Some(name) = subscript.name() {
                let place = Use {
                    tensor: &tensor.text,
                    position,
                    rank: subscripts.len(),
                    span: subscript.span,
                };
                self.0.entry(name).or_default().push(place);
            }
        }
    }

    /// Adds the reads in `expr`, except those of `skipped`.
    pub fn add_reads(&mut self, expr: &'e syntax::Expr, skipped: &Name) {
        expr.walk(&mut |expr| match &expr.kind {
            Kind::Subscript(tensor, subscripts) if tensor.text != skipped.text => {
                self.add_subscripts(tensor, subscripts)
            }
            _ => {}
        });
    }

    /// Forgets the places in the tensors that `skips` is true of.
    pub fn remove_tensors(&mut self, skips: impl Fn(&str) -> bool) {
        self.0.retain(|_, places| {
            places.retain(|place| !skips(place.tensor));
            !places.is_empty()
        });
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

impl Checker<'_> {
    /// The axis that `index` runs over. It fails in silence if `uses` has none.
    pub fn range(&mut self, index: &Name, uses: &Uses) -> Option<Rule> {
        let uses = uses.0.get(index.text.as_str())?;
        // A use with no axis is an error of its own, which reading it reports.
        let axes = uses.iter().map(|place| self.axis_at(place)).collect::<Option<Vec<_>>>()?;
        let first = axes[0].clone();
        if let Some(at) = axes.iter().position(|axis| !size::equal(axis, &first)) {
            let [this, that] =
                [axes[at], &first].map(|axis| print::rule(&self.header.signature, axis));
            let error = error!(
                uses[at].span,
                "`{}` runs over axes of different sizes: `{that}` and `{this}`", index.text
            )
            .label(uses[0].span, format!("this axis is `{that}`"))
            .help("give the axes one size, or set the range with a declaration or a `for`");
            return self.errors.fail(error);
        }
        self.require_sizes(&first, index.span)?;
        Some(first)
    }

    pub fn first_axis(&self, index: &Name, uses: &Uses) -> Option<Rule> {
        self.axis_at(uses.0.get(index.text.as_str())?.first()?).cloned()
    }

    fn axis_at(&self, place: &Use) -> Option<&Rule> {
        let shape: Vec<_> = match self.lookup(place.tensor)?.0 {
            Symbol::Arg(arg) => self.header.signature.args[arg.0].tensor()?.parts().collect(),
            Symbol::Local(local) if !matches!(self.slots[local.0].state, State::Failed) => {
                self.slots[local.0].shape.iter().collect()
            }
            _ => return None,
        };
        shape.get(place.position).copied().filter(|_| shape.len() == place.rank)
    }
}
