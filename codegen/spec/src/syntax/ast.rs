use std::mem::discriminant;

use opsmith_signature::Comparison;

use crate::model::{Prim, Reduction, Span};

/// An identifier, normalised as Python does it.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: Kind,
    pub span: Span,
    /// How many levels lie below it.
    pub depth: usize,
}

#[derive(Debug)]
pub enum Kind {
    Name(String),
    Bool(bool),
    /// With its sign, so that the lowest int64 can be written.
    Int(i128),
    Float(f64),
    Str(String),
    None,
    Ellipsis,
    Tuple(Vec<Expr>),
    Plus(Box<Expr>),
    Minus(Box<Expr>),
    Invert(Box<Expr>),
    Not(Box<Expr>),
    Arithmetic(Prim, Box<Expr>, Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    IsNone(Box<Expr>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Subscript(Name, Vec<Expr>),
    Call(Name, Vec<Argument>),
    /// A call whose only argument is a generator.
    Reduce(Name, Box<Expr>, Vec<Clause>),
}

#[derive(Debug)]
pub struct Argument {
    pub keyword: Option<Name>,
    pub value: Expr,
}

/// A clause of a generator, or the header of a block.
#[derive(Debug)]
pub enum Clause {
    /// `reversed` is the place of that word, or of the step -1.
    For {
        index: Name,
        start: Option<Expr>,
        stop: Expr,
        reversed: Option<Span>,
    },
    /// `for name in [value]`.
    Let {
        name: Name,
        value: Expr,
    },
    If(Expr),
}

#[derive(Debug)]
pub enum Statement {
    Declare {
        name: Name,
        element: Name,
        axes: Vec<Expr>,
        condition: Option<Expr>,
    },
    Assign(Equation),
    /// `+=`, or `target = max(target, ...)`, whose value is that call without the target.
    Update(Equation, Reduction),
    /// An `elif` is a block inside `otherwise`. The header is missing if it did not parse.
    Block {
        header: Option<Clause>,
        body: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// A line that did not parse, with the name that it starts with.
    Broken(Option<Name>),
}

#[derive(Debug)]
pub struct Equation {
    pub target: Name,
    pub subscripts: Vec<Expr>,
    /// The target with its subscripts.
    pub place: Span,
    pub value: Expr,
}

/// The type of an argument or a return: `base | None = default`, or `base if condition else None`.
#[derive(Debug)]
pub struct Annotation {
    pub base: Expr,
    pub condition: Option<Expr>,
    pub optional: bool,
    pub default: Option<Expr>,
}

impl Expr {
    pub fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// Whether the two are written alike, apart from layout and parentheses.
    pub fn is_same(&self, other: &Self) -> bool {
        let heads_match = match (&self.kind, &other.kind) {
            (Kind::Name(a), Kind::Name(b)) | (Kind::Str(a), Kind::Str(b)) => a == b,
            (Kind::Bool(a), Kind::Bool(b)) => a == b,
            (Kind::Int(a), Kind::Int(b)) => a == b,
            (Kind::Float(a), Kind::Float(b)) => a == b,
            (Kind::Arithmetic(a, ..), Kind::Arithmetic(b, ..)) => a == b,
            (Kind::Compare(_, a), Kind::Compare(_, b)) => {
                a.iter().map(|link| link.0).eq(b.iter().map(|link| link.0))
            }
            (Kind::Subscript(a, _), Kind::Subscript(b, _)) => a.text == b.text,
            (Kind::Call(f, a), Kind::Call(g, b)) => {
                f.text == g.text && a.iter().map(Argument::name).eq(b.iter().map(Argument::name))
            }
            (Kind::Reduce(f, _, a), Kind::Reduce(g, _, b)) => {
                f.text == g.text && a.iter().map(Clause::head).eq(b.iter().map(Clause::head))
            }
            (a, b) => discriminant(a) == discriminant(b),
        };
        let (own, others) = (self.kind.children(), other.kind.children());
        heads_match
            && own.len() == others.len()
            && own.iter().zip(others).all(|(a, b)| a.is_same(b))
    }

    /// Visits this expression and all below it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        for child in self.kind.children() {
            child.walk(visit);
        }
    }
}

impl Kind {
    /// In the order written.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Plus(a) | Self::Minus(a) | Self::Invert(a) | Self::Not(a) | Self::IsNone(a) => {
                vec![a]
            }
            Self::Arithmetic(_, a, b) | Self::And(a, b) | Self::Or(a, b) => vec![a, b],
            Self::Tuple(items) | Self::Subscript(_, items) => items.iter().collect(),
            Self::Compare(first, rest) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand)).collect()
            }
            Self::If { condition, then, otherwise } => vec![then, condition, otherwise],
            Self::Call(_, arguments) => arguments.iter().map(|argument| &argument.value).collect(),
            Self::Reduce(_, term, clauses) => {
                [&**term].into_iter().chain(clauses.iter().flat_map(Clause::exprs)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Argument {
    fn name(&self) -> Option<&str> {
        self.keyword.as_ref().map(|keyword| keyword.text.as_str())
    }
}

impl Clause {
    /// The name that it brings into scope.
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::For { index: name, .. } | Self::Let { name, .. } => Some(name),
            Self::If(_) => None,
        }
    }

    /// What sets it apart from another clause over the same expressions.
    fn head(&self) -> impl PartialEq {
        (discriminant(self), self.name().map(|name| &name.text), self.exprs().len())
    }

    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::For { start, stop, .. } => start.iter().chain([stop]).collect(),
            Self::Let { value, .. } | Self::If(value) => vec![value],
        }
    }
}

impl Statement {
    /// Visits each of `statements`, and those inside its blocks, in the order written.
    pub fn walk<'a>(statements: &'a [Self], visit: &mut impl FnMut(&'a Self)) {
        for statement in statements {
            visit(statement);
            if let Self::Block { body, otherwise, .. } = statement {
                Self::walk(body, visit);
                Self::walk(otherwise, visit);
            }
        }
    }

    /// Its own expressions, without those of a block's statements.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Assign(equation) | Self::Update(equation, _) => equation.exprs().collect(),
            Self::Block { header: Some(header), .. } => header.exprs(),
            _ => Vec::new(),
        }
    }
}

impl Equation {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.subscripts.iter().chain([&self.value])
    }
}
