//! An op's signature, with what checking its formula needs to know besides.

use std::collections::{HashMap, HashSet};

use opsmith_signature::{
    Arg, ArgId, ArgType, Element, Return, ReturnId, Signature, SizeId, TensorType,
};

use super::annotation::Types;
use super::dtypes::Dtypes;
use super::entry::Entry;
use super::solve;
use crate::diagnostic::{Diagnostic, Errors, error};
use crate::limits::{self, MAX_ARGS_AND_RETURNS, MAX_NODES};
use crate::model::{Expr, Kernel, Span};
use crate::size::Spellings;
use crate::syntax::{self, Annotation, Name};
use crate::yaml::{Node, Text};

/// A set of arguments, one bit each.
pub type ArgSet = u64;

pub fn only(arg: ArgId) -> ArgSet {
    1 << arg.0
}

pub struct Header {
    pub signature: Signature,
    pub span: Span,
    pub kernels: Vec<Kernel>,
    pub backward: Option<Name>,
    /// Arguments, returns and sizes, each with the place that introduces it.
    pub names: HashMap<String, (Meaning, Span)>,
    /// For each size, the optional arguments that fix it. Empty if it is always known.
    pub fixed_by: Vec<ArgSet>,
    /// The conditions of the returns that have one.
    pub conditions: HashMap<ReturnId, Expr>,
    pub spellings: Spellings,
    /// The words of the types that failed. Any of them may have been meant as a size.
    doubtful: HashSet<String>,
    /// Whether a type is not even text, so that any name may have been meant as a size.
    lacks_a_type: bool,
    /// Whether the arguments and the returns could be listed.
    pub is_complete: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Arg(ArgId),
    Return(ReturnId),
    Size(SizeId),
    /// An argument or return with an error in its type.
    Failed,
}

/// One entry of `args` or `returns`.
pub struct Typed<'a> {
    pub name: Name,
    pub text: Option<&'a Text>,
    pub annotation: Option<Annotation>,
}

impl Header {
    pub fn new(entry: &Entry, errors: &mut Errors) -> Self {
        let name = entry.get("op").and_then(|node| errors.accept(node.text("the op's name")));
        let name = name.map(|text| syntax::identifier(text, errors).text);
        let doc = entry.given("doc").and_then(|node| errors.accept(node.text("text")));
        let doc = doc.map(|text| text.value.trim_end().to_owned());
        let mut header = Self::empty(name.unwrap_or_default(), doc, entry.span);
        let dtypes = Dtypes::new(entry.get("dtypes"), errors);
        if let Some((args, returns)) = parse_types(entry, errors) {
            header.is_complete = true;
            header.declare(&args, &returns, errors);
            let mut types = Types::new(&mut header, dtypes, errors);
            types.args(&args);
            solve::plan(types.header, &args, types.errors);
            types.returns(
                &returns,
                entry.given("kernel").is_some() && entry.given("formula").is_none(),
            );
            types.finish();
        }
        header
    }

    fn empty(name: String, doc: Option<String>, span: Span) -> Self {
        let signature = Signature {
            name,
            doc,
            type_vars: Vec::new(),
            sizes: Vec::new(),
            args: Vec::new(),
            returns: Vec::new(),
            solve: Vec::new(),
            requires: Vec::new(),
            grad_order: 0,
            gradient: None,
            inplace: Vec::new(),
            unified: true,
            skip_transform: Vec::new(),
            may_fail: true,
            reads_batch_index: false,
        };
        Self {
            signature,
            span,
            kernels: Vec::new(),
            backward: None,
            names: HashMap::new(),
            fixed_by: Vec::new(),
            conditions: HashMap::new(),
            spellings: Spellings::default(),
            doubtful: HashSet::new(),
            lacks_a_type: false,
            is_complete: false,
        }
    }

    /// Enters the names. Each has a placeholder for its type, until that is checked.
    fn declare(&mut self, args: &[Typed], returns: &[Typed], errors: &mut Errors) {
        for (at, Typed { name, .. }) in args.iter().enumerate() {
            self.introduce(name, Meaning::Arg(ArgId(at)), errors);
            let name = name.text.clone();
            self.signature.args.push(Arg {
                name,
                ty: ArgType::Bool,
                optional: false,
                default: None,
            });
        }
        for (at, Typed { name, .. }) in returns.iter().enumerate() {
            self.introduce(name, Meaning::Return(ReturnId(at)), errors);
            let ty = TensorType {
                element: Element::Compute,
                batched: false,
                axes: Vec::new(),
                groups: Vec::new(),
            };
            let name = name.text.clone();
            self.signature.returns.push(Return {
                name,
                ty,
                like: None,
                found_axes: Vec::new(),
                condition: None,
            });
        }
    }

    fn introduce(&mut self, name: &Name, meaning: Meaning, errors: &mut Errors) {
        if let Some((_, first)) = self.names.insert(name.text.clone(), (meaning, name.span)) {
            let error = error!(name.span, "the name `{}` is used twice", name.text);
            let error = error.label(first, "first used here");
            errors.report(match meaning {
                Meaning::Return(_) => error.help("to write into an argument, give the return a name of its own, and use `inplace`"),
                _ => error,
            });
            self.names.insert(name.text.clone(), (Meaning::Failed, first));
        }
    }

    /// Gives up on an argument or return whose type has an error.
    pub fn fail(&mut self, typed: &Typed) {
        self.names.insert(typed.name.text.clone(), (Meaning::Failed, typed.name.span));
        self.lacks_a_type |= typed.text.is_none();
        self.doubtful.extend(typed.text.iter().flat_map(|text| syntax::words(&text.value)));
    }

    /// Whether an error in a type may be why `name` is unknown.
    pub fn is_doubtful(&self, name: &str) -> bool {
        self.lacks_a_type || self.doubtful.contains(name)
    }

    pub fn is_named(&self) -> bool {
        !self.signature.name.is_empty()
    }

    pub fn has_failures(&self) -> bool {
        !self.is_complete || self.names.values().any(|(meaning, _)| *meaning == Meaning::Failed)
    }

    pub fn meaning(&self, name: &str) -> Option<Meaning> {
        self.names.get(name).map(|(meaning, _)| *meaning)
    }

    pub fn span_of(&self, name: &str) -> Span {
        self.names.get(name).map_or(self.span, |(_, span)| *span)
    }

    /// The error for using `size` where only the optional arguments in `present` are known to be.
    pub fn unavailable(&self, size: SizeId, present: ArgSet, span: Span) -> Option<Diagnostic> {
        let fixed_by = self.fixed_by[size.0];
        if fixed_by == 0 || fixed_by & present != 0 {
            return None;
        }
        let name = &self.signature.sizes[size.0];
        let arg = &self.signature.args[fixed_by.trailing_zeros() as usize].name;
        let error = error!(span, "the size `{name}` is unknown when `{arg}` is None");
        Some(
            error.help(format!(
                "use it under `{arg} is not None`, or let a required argument fix it"
            )),
        )
    }
}

fn parse_types<'a>(
    entry: &Entry<'a>,
    errors: &mut Errors,
) -> Option<(Vec<Typed<'a>>, Vec<Typed<'a>>)> {
    let [args, returns] = [("args", "x"), ("returns", "y")].map(|(key, example)| {
        let entries = entry.get(key)?.entries("a mapping of names to types");
        errors.accept(entries.map_err(|error| {
            error.or_help(format!("write `{example}: T[..., n]` on a line under `{key}:`"))
        }))
    });
    if let Some((extra, _)) = args.into_iter().chain(returns).flatten().nth(MAX_ARGS_AND_RETURNS) {
        let message =
            format!("this op is past the limit of {MAX_ARGS_AND_RETURNS} arguments and returns");
        return errors.fail(error!(extra.span, "{message}"));
    }
    let [args, returns] = [args, returns].map(|entries| {
        entries.map(|entries| {
            entries.iter().map(|(key, node)| typed(key, node, errors)).collect::<Vec<_>>()
        })
    });
    let (args, returns) = (args?, returns?);
    if returns.is_empty() {
        return errors.fail(
            error!(entry.span, "an op needs at least one return")
                .help("write `y: T[..., n]` under `returns:`, indented deeper than that key"),
        );
    }
    let mut nodes = 0;
    for annotation in args.iter().chain(&returns).filter_map(|typed| typed.annotation.as_ref()) {
        for expr in annotation.condition.iter().chain([&annotation.base]) {
            expr.walk(&mut |_| nodes += 1);
        }
        if nodes > MAX_NODES {
            return errors.fail(limits::too_many_nodes(annotation.base.span));
        }
    }
    Some((args, returns))
}

fn typed<'a>(key: &Text, node: &'a Node, errors: &mut Errors) -> Typed<'a> {
    let name = syntax::identifier(key, errors);
    let text = node
        .text("a type")
        .map_err(|error| error.help("a type looks like `T[..., n]` or `float = 1.0`"));
    let text = errors.accept(text);
    Typed { name, text, annotation: text.and_then(|text| errors.accept(syntax::annotation(text))) }
}
