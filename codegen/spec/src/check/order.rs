//! The order in which formulas are checked.

use super::{Draft, Library};
use crate::diagnostic::{Diagnostic, Errors, error};
use crate::syntax::{Kind, Name, Statement};

/// Each op after those that it calls. A call that closes a cycle is reported.
pub fn callees_first(drafts: &[Draft], library: &Library, errors: &mut Errors) -> Vec<usize> {
    #[derive(Clone, Copy)]
    enum Visit {
        Waiting,
        /// At this place in the path.
        Open(usize),
        Done,
    }
    let mut visits = vec![Visit::Waiting; drafts.len()];
    let mut order = Vec::new();
    // A chain of calls may be as long as the library, so the path is not kept on the stack.
    let mut path = Vec::new();
    for root in 0..drafts.len() {
        if let Visit::Waiting = visits[root] {
            visits[root] = Visit::Open(0);
            path.push((root, calls(&drafts[root], library).into_iter()));
        }
        while let Some((caller, pending)) = path.last_mut() {
            let Some((callee, call)) = pending.next() else {
                visits[*caller] = Visit::Done;
                order.push(*caller);
                path.pop();
                continue;
            };
            match visits[callee] {
                Visit::Waiting => {
                    visits[callee] = Visit::Open(path.len());
                    path.push((callee, calls(&drafts[callee], library).into_iter()));
                }
                Visit::Open(start) => {
                    let members = path[start..].iter().map(|(op, _)| &drafts[*op]);
                    errors.report(cycle(call, members));
                }
                Visit::Done => {}
            }
        }
    }
    order
}

fn calls<'a>(draft: &'a Draft, library: &Library) -> Vec<(usize, &'a Name)> {
    let mut calls = Vec::new();
    let Some((statements, _)) = &draft.formula else { return calls };
    Statement::walk(statements, &mut |statement| {
        for root in statement.exprs() {
            root.walk(&mut |expr| match &expr.kind {
                Kind::Call(name, _) if name.text != draft.header.signature.name => {
                    calls.extend(library.positions.get(&name.text).map(|&callee| (callee, name)));
                }
                _ => {}
            });
        }
    });
    calls
}

fn cycle<'a>(call: &Name, members: impl ExactSizeIterator<Item = &'a Draft>) -> Diagnostic {
    const MOST_SHOWN: usize = 6;
    let is_long = members.len() > MOST_SHOWN;
    let mut names: Vec<_> = members.take(MOST_SHOWN).map(|op| &*op.header.signature.name).collect();
    names.extend(is_long.then_some("..."));
    error!(call.span, "these ops call each other: {} -> {}", names.join(" -> "), call.text)
        .help("calls are inlined, so they cannot form a cycle")
}
