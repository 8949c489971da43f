//! From YAML trees to checked ops: signatures, then formulas with callees first, then gradients.

mod annotation;
mod axis;
mod backward;
mod default;
mod differentiable;
mod dtypes;
mod entry;
mod flags;
mod formula;
mod hand_written;
mod header;
mod order;
mod solve;

pub use dtypes::has_default_dtypes;

use std::collections::HashMap;

use opsmith_signature::Signature;

use crate::diagnostic::{Errors, error};
use crate::model::{ExprKind, Op, Span};
use crate::syntax::{self, Statement};
use crate::{Source, yaml};
use entry::Entry;
use header::Header;

/// The ops that passed. They are all of them if `errors` stays empty.
pub fn library(sources: &[Source], errors: &mut Errors) -> Vec<Op> {
    let mut library = Library::default();
    let mut drafts = Vec::new();
    for (file, source) in sources.iter().enumerate() {
        let documents = yaml::read(file as u32, &source.text, errors);
        library.is_partial |= documents.is_none();
        for node in documents.iter().flatten().flat_map(yaml::Node::items) {
            let draft = Entry::new(node, errors).map(|entry| Draft::new(&entry, errors));
            library.is_partial |= draft.as_ref().is_none_or(|draft| !draft.header.is_named());
            drafts.extend(draft);
        }
    }
    if drafts.is_empty() && !library.is_partial && !sources.is_empty() {
        errors.report(error!(Span::default(), "this library has no ops").help(entry::OUTLINE));
    }
    library.name_ops(&drafts, errors);
    for at in order::callees_first(&drafts, &library, errors) {
        library.ops[at] = drafts[at].finish(&library, errors);
    }
    for (at, draft) in drafts.iter().enumerate() {
        let gradient = backward::link(&draft.header, &drafts, &library, errors);
        if let Some(checked) = &mut library.ops[at] {
            checked.op.signature.gradient = gradient;
        }
    }
    assert!(
        errors.count() > 0 || library.ops.iter().all(Option::is_some),
        "an op failed in silence"
    );
    library.ops.into_iter().flatten().map(|checked| checked.op).collect()
}

/// The namespace that all files share.
#[derive(Default)]
struct Library {
    positions: HashMap<String, usize>,
    /// In the order written, for suggestions.
    names: Vec<String>,
    ops: Vec<Option<Checked>>,
    /// Whether an op may be missing because of an error, so that an unknown name proves nothing.
    is_partial: bool,
}

struct Checked {
    op: Op,
    /// The size of its formula, which each call adds to its caller's.
    nodes: usize,
}

impl Library {
    fn name_ops(&mut self, drafts: &[Draft], errors: &mut Errors) {
        self.ops.resize_with(drafts.len(), || None);
        let headers = || drafts.iter().map(|draft| &draft.header);
        for (at, header) in headers().enumerate().filter(|(_, header)| header.is_named()) {
            let name = &header.signature.name;
            let first = *self.positions.entry(name.clone()).or_insert(at);
            if first == at {
                self.names.push(name.clone());
            } else {
                let error = error!(header.span, "the op `{name}` is defined twice");
                errors.report(error.label(drafts[first].header.span, "first defined here"));
            }
        }
        for header in headers().filter(|header| !header.signature.inplace.is_empty()) {
            let name = &header.signature.name;
            if let Some(&clash) = self.positions.get(&format!("{name}_")) {
                let span = drafts[clash].header.span;
                let error = error!(span, "`{name}_` clashes with a generated name");
                let label = format!("this op has `inplace`, which adds the function `{name}_`");
                errors.report(error.label(header.span, label));
            }
        }
    }
}

/// An op whose formula is parsed, but not yet checked.
struct Draft {
    header: Header,
    /// The statements and their text.
    formula: Option<(Vec<Statement>, String)>,
    is_sound: bool,
}

impl Draft {
    fn new(entry: &Entry, errors: &mut Errors) -> Self {
        let before = errors.count();
        let mut header = Header::new(entry, errors);
        flags::read(entry, &mut header, errors);
        header.signature.requires = formula::requires(entry.get("requires"), &header, errors);
        let formula = entry
            .formula(errors)
            .and_then(|text| Some((syntax::formula(text, errors)?, text.value.trim().to_owned())));
        Self { is_sound: entry.is_sound && errors.count() == before, header, formula }
    }

    fn finish(&self, library: &Library, errors: &mut Errors) -> Option<Checked> {
        let header = &self.header;
        let (formula, nodes) = match &self.formula {
            Some((statements, text)) if header.is_complete => {
                let (formula, nodes) = formula::check(statements, text, header, library, errors)?;
                differentiable::check(&formula, header, errors);
                (Some(formula), nodes)
            }
            _ => (None, 0),
        };
        let mut batch_index = None;
        for root in formula.iter().flat_map(|it| &it.locals).flat_map(|it| it.definition.roots()) {
            root.visit_all(&mut |expr| {
                if let ExprKind::BatchIndex = *expr.kind {
                    batch_index.get_or_insert(expr.span);
                }
            });
        }
        let reads_batch_index = batch_index.is_some();
        let op = Op {
            signature: Signature { reads_batch_index, ..header.signature.clone() },
            span: header.span,
            formula,
            kernels: header.kernels.clone(),
            backward: header.backward.as_ref().map(|name| name.text.clone()),
        };
        if self.is_sound {
            hand_written::check(&op, header, batch_index, errors);
        }
        self.is_sound.then_some(Checked { op, nodes })
    }
}
