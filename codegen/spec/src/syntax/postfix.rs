//! Names, and what may follow them: subscripts, calls and generators.

use super::lexer::Lexeme;
use super::parser::{Parsed, Parser};
use super::{Argument, Clause, Expr, Kind, Name, Precedence};
use crate::diagnostic::{Diagnostic, error};
use crate::model::Prim;
use crate::{builtin, habits};

impl Parser<'_> {
    pub fn primary(&mut self) -> Parsed<Expr> {
        let expr = match self.peek(0) {
            Some(Lexeme::Name(_)) => self.named()?,
            _ => self.atom()?,
        };
        match (self.fixed(0), &expr.kind) {
            (".", _) => Err(self.attribute(&expr)),
            ("[", Kind::Subscript(name, _)) => {
                let error = error!(self.span(), "all subscripts go in one pair of brackets");
                Err(error.help(format!("write `{}[i, j]`", name.text)))
            }
            ("[", _) => Err(error!(self.span(), "only a name can have subscripts")),
            ("(", Kind::Int(_) | Kind::Float(_)) => {
                Err(self.unexpected("an operator").help("a product needs its `*`"))
            }
            _ => Ok(expr),
        }
    }

    fn named(&mut self) -> Parsed<Expr> {
        let name = self.name()?;
        let start = name.span;
        let kind = match self.fixed(0) {
            "[" => Kind::Subscript(name, self.subscripts()?),
            "(" => self.call(name)?,
            _ => Kind::Name(name.text),
        };
        self.node(kind, start)
    }

    /// `[a, b]`, or `[()]` for none.
    pub fn subscripts(&mut self) -> Parsed<Vec<Expr>> {
        let open = self.advance();
        if self.fixed(0) == "]" {
            let error = error!(open.to(self.span()), "these brackets are empty");
            return Err(error.help("for no axes, write `[()]`"));
        }
        let mut items = Vec::new();
        loop {
            if self.fixed(0) == "*" {
                let help = "in a type, `...` stands for any number of batch axes";
                return Err(self.unexpected("a value").help(help));
            }
            if self.fixed(0) != ":" {
                items.push(self.expr()?);
            }
            if self.fixed(0) == ":" {
                let error = error!(self.span(), "the language has no slices");
                return Err(error.help("name each axis, or the index that runs over it"));
            }
            if !self.eat(",") || self.fixed(0) == "]" {
                break;
            }
        }
        self.close(open, "]")?;
        if matches!(&items[..], [Expr { kind: Kind::Tuple(inner), .. }] if inner.is_empty()) {
            items.clear();
        }
        Ok(items)
    }

    fn call(&mut self, function: Name) -> Parsed<Kind> {
        let open = self.advance();
        if self.at_generator() {
            let reduction = self.call(function)?;
            return self.close(open, ")").map(|()| reduction);
        }
        let mut arguments: Vec<Argument> = Vec::new();
        while self.fixed(0) != ")" && !self.at_end() {
            let keyword = if self.fixed(1) == "=" { Some(self.name()?) } else { None };
            if keyword.is_some() {
                self.advance();
            }
            let value = self.expr()?;
            if self.fixed(0) == "for" {
                let clauses = self.generator_clauses()?;
                if keyword.is_some() || !arguments.is_empty() || self.fixed(0) == "," {
                    let span = value.span.to(self.previous);
                    return Err(error!(span, "a generator must be the only argument of its call"));
                }
                self.close(open, ")")?;
                return Ok(Kind::Reduce(function, Box::new(value), clauses));
            }
            if keyword.is_none() && arguments.last().is_some_and(|last| last.keyword.is_some()) {
                return Err(error!(
                    value.span,
                    "an argument by position cannot follow one by name"
                ));
            }
            arguments.push(Argument { keyword, value });
            if !self.eat(",") {
                break;
            }
        }
        self.close(open, ")")?;
        Ok(Kind::Call(function, arguments))
    }

    fn generator_clauses(&mut self) -> Parsed<Vec<Clause>> {
        let mut clauses = Vec::new();
        loop {
            if self.eat("if") {
                clauses.push(Clause::If(self.operand(Precedence::Or)?));
            } else if self.eat("for") {
                clauses.push(self.for_clause()?);
            } else {
                return Ok(clauses);
            }
        }
    }

    /// What follows a `for`.
    pub fn for_clause(&mut self) -> Parsed<Clause> {
        let index = self.name()?;
        if self.fixed(0) == "," {
            return Err(self.unexpected("`in`").help("give each index a `for` of its own"));
        }
        self.expect("in")?;
        if self.fixed(0) == "[" {
            return Ok(Clause::Let { name: index, value: self.named_value()? });
        }
        let mut iterable = self.operand(Precedence::Or)?;
        let span = iterable.span;
        let mut reversed = None;
        if let Kind::Call(name, arguments) = &mut iterable.kind
            && name.text == "reversed"
            && let [Argument { keyword: None, .. }] = arguments[..]
        {
            reversed = Some(name.span);
            iterable = arguments.remove(0).value;
        }
        let bounds = match iterable.kind {
            Kind::Call(name, bounds) if name.text == "range" => bounds,
            Kind::Tuple(items) if items.len() == 1 => {
                let help = format!("to name a value, write `for {} in [value]`", index.text);
                return Err(error!(span, "a `for` runs over a `range`").help(help));
            }
            _ => {
                let help =
                    format!("write `for {} in range(n)`, and use it as a subscript", index.text);
                return Err(error!(span, "a `for` runs over a `range`").help(help));
            }
        };
        let by_position = bounds.iter().all(|bound| bound.keyword.is_none());
        let is_minus_one = |bound: &Argument| matches!(bound.value.kind, Kind::Int(-1));
        let counts_down = bounds.len() == 3 && bounds[1..].iter().all(is_minus_one);
        let mut bounds = bounds.into_iter().map(|bound| bound.value).rev();
        match (bounds.next(), bounds.next(), bounds.next()) {
            (Some(stop), start, None) if by_position => {
                Ok(Clause::For { index, start, stop, reversed })
            }
            // `range(last, -1, -1)` is `reversed(range(last + 1))`.
            (Some(step), _, Some(last)) if by_position && counts_down && reversed.is_none() => {
                let (span, reversed) = (last.span, Some(step.span));
                let one = Box::new(Expr { kind: Kind::Int(1), ..step });
                let stop = self.node(Kind::Arithmetic(Prim::Add, Box::new(last), one), span)?;
                Ok(Clause::For { index, start: None, stop: Expr { span, ..stop }, reversed })
            }
            _ => Err(error!(span, "expected `range(stop)` or `range(start, stop)`")
                .help("for a step, multiply the index where it is used")),
        }
    }

    /// The `[value]` of a `for`.
    fn named_value(&mut self) -> Parsed<Expr> {
        let open = self.advance();
        let mut values = Vec::new();
        while self.fixed(0) != "]" {
            values.push(self.expr()?);
            if !self.eat(",") {
                break;
            }
        }
        self.close(open, "]")?;
        let list = open.to(self.previous);
        <[Expr; 1]>::try_from(values).map(|[value]| value).map_err(|_| {
            error!(list, "a `for` over a list names a value, so the list holds just one")
                .help("to go over several, run over a `range` and choose with `a if k == 0 else b`")
        })
    }

    /// The error for `owner.member`.
    fn attribute(&mut self, owner: &Expr) -> Diagnostic {
        let mut member = "";
        while let (".", Some(Lexeme::Name(name))) = (self.fixed(0), self.peek(1)) {
            member = name;
            self.advance();
            self.advance();
        }
        let span = if member.is_empty() { self.span() } else { owner.span.to(self.previous) };
        let error = error!(span, "the language has no modules, methods or fields");
        let is_builtin = builtin::callable_names().any(|name| name == member)
            || builtin::constant(member).is_some()
            || opsmith_signature::DType::from_name(member).is_some();
        match member {
            "shape" | "size" => error.help("use the size's name from the argument's type"),
            _ if builtin::reduction(member).is_some() => {
                error.help(format!("write `{member}(x[i] for i in range(n))`"))
            }
            _ if is_builtin => error.help(format!("`{member}` is built in, and needs no prefix")),
            _ => Diagnostic { help: habits::equivalent(member).map(str::to_owned), ..error },
        }
    }
}
