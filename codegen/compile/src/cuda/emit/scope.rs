//! The blocks that are open while a kernel is printed, and what is known in each.

use std::collections::HashMap;

use opsmith_spec::model::Direction;

use super::packs::Packs;
use super::{Emitter, type_name};
use crate::cuda::measures::is_from_host;
use crate::loops::carried::Carried;
use crate::loops::graph::{Graph, NodeId, Var};
use crate::loops::place::Placer;
use crate::loops::program::{Clause, Program};
use crate::loops::prove::{Facts, Prover};
use crate::loops::uses::Literal;

pub struct Scope {
    /// Its variable, if it is a loop.
    pub var: Option<Var>,
    pub carried: Option<Carried>,
    /// Its condition, if it is a branch.
    pub test: Option<Literal>,
    /// Set in the loop over the elements of a pack. The scope around that is for whole packs.
    pub packs: Option<Packs>,
    pub facts: Facts,
    pub thread: Thread,
    /// A value with lists of conditions is good only where all of one list hold.
    pub values: HashMap<NodeId, (String, Vec<Vec<Literal>>)>,
    /// For values that inner loops compute at their first use: the variable, and whether it is filled.
    pub deferred: HashMap<NodeId, [String; 2]>,
    /// What opens its block. With none, its lines go into the block around it.
    pub header: Option<String>,
    pub lines: Vec<String>,
}

/// How the code of a scope runs.
#[derive(Clone)]
pub struct Thread {
    /// Whether a group's threads may be on different paths here, and so must not wait for each other.
    pub is_alone: bool,
    /// The variable that takes an error, and the label to go on from.
    pub fault: String,
    pub exit: String,
}

impl Scope {
    pub fn root(is_alone: bool) -> Self {
        let thread = Thread { is_alone, fault: "fault".to_owned(), exit: "done".to_owned() };
        Self::new(Prover::NOTHING, thread, None)
    }

    fn new(facts: Facts, thread: Thread, header: Option<String>) -> Self {
        let (var, carried, test, packs, values, deferred, lines) = Default::default();
        Self { var, carried, test, packs, facts, thread, values, deferred, header, lines }
    }
}

impl<'p> Placer<'p> for Emitter<'_, 'p> {
    fn program_mut(&mut self) -> &mut Program<'p> {
        self.program
    }

    fn graph(&self) -> &Graph {
        &self.program.graph
    }

    fn level(&self) -> usize {
        self.scopes.len() - 1
    }

    fn loop_at(&self, level: usize) -> Option<Var> {
        self.scopes[level].var
    }

    fn carried_at(&self, level: usize) -> Option<&Carried> {
        self.scopes[level].carried.as_ref()
    }

    fn facts_at(&self, level: usize) -> Facts {
        self.scopes[level].facts
    }

    fn is_known(&self, id: NodeId, level: usize) -> bool {
        is_from_host(self.graph(), id) || self.known(id, level).is_some()
    }

    fn varies(&self, _: NodeId) -> bool {
        false
    }
}

impl Emitter<'_, '_> {
    pub(super) fn scope(&self) -> &Scope {
        &self.scopes[self.level()]
    }

    pub(super) fn scope_mut(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the kernel's block is open")
    }

    pub(super) fn push(&mut self, line: impl Into<String>) {
        self.scope_mut().lines.push(line.into());
    }

    /// Puts a node's value in a variable, which has the formula's name for it if there is one.
    pub(super) fn bind(&mut self, id: NodeId, value: &str) -> String {
        let name = self.name_for(id);
        self.push(format!("const {} {name} = {value};", type_name(self.graph().ty(id))));
        name
    }

    /// A variable for a node's value, which blocks then assign.
    pub(super) fn declare(&mut self, id: NodeId) -> String {
        let name = self.name_for(id);
        self.push(format!("{} {name}{{}};", type_name(self.graph().ty(id))));
        name
    }

    pub(super) fn known(&self, id: NodeId, level: usize) -> Option<&String> {
        let scopes = self.scopes.get(self.home(id)..=level)?.iter().rev();
        let mut visible = scopes.filter_map(|scope| scope.values.get(&id));
        let good = visible.find(|(_, ways)| self.program.is_on_a_way(self.facts_at(level), ways));
        good.map(|(value, _)| value)
    }

    /// Prints in an outer scope, ahead of the blocks that are open inside it.
    pub(super) fn at_level<T>(&mut self, level: usize, print: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.scopes.split_off(level + 1);
        let result = print(self);
        self.scopes.extend(inner);
        result
    }

    pub(super) fn open(&mut self, header: Option<String>) -> &mut Scope {
        self.scopes.push(Scope::new(self.scope().facts, self.scope().thread.clone(), header));
        self.scope_mut()
    }

    /// Opens the scope in which `var` has the value `index`.
    pub(super) fn open_with_index(&mut self, header: Option<String>, var: Var, index: String) {
        let facts = self.program.assume(self.scope().facts, Clause::For(var, None));
        let id = self.program.graph.index(var);
        let scope = self.open(header);
        (scope.var, scope.facts) = (Some(var), facts);
        scope.values.insert(id, (index, Vec::new()));
    }

    pub(super) fn index_name(&mut self, var: Var) -> String {
        let wanted = self.graph().range(var).name.clone();
        self.name(&wanted)
    }

    /// The declaration of `var`'s index, given its number.
    pub(super) fn index_line(&self, var: Var, name: &str, number: &str) -> String {
        if Some(var) == self.program.batch {
            format!("const Row {name} = call.batch.row({number});")
        } else {
            format!("const i64 {name} = {number};")
        }
    }

    pub(super) fn bounds(&mut self, var: Var) -> [String; 2] {
        self.graph().bounds(var).map(|bound| self.evaluate(bound))
    }

    /// Opens a loop whose steps each thread takes by itself.
    pub(super) fn open_loop(&mut self, var: Var, direction: Option<Direction>) {
        let ([start, stop], name) = (self.bounds(var), self.index_name(var));
        let step = if Some(var) == self.program.batch { self.name("step") } else { name.clone() };
        let header = match direction {
            Some(Direction::Descending) => {
                format!("for (i64 {step} = {stop}; {step}-- > {start};)")
            }
            _ => format!("for (i64 {step} = {start}; {step} < {stop}; ++{step})"),
        };
        self.open_with_index(Some(header), var, name.clone());
        if step != name {
            self.push(self.index_line(var, &name, &step));
        }
    }

    pub(super) fn test(&mut self, (condition, holds): Literal) -> String {
        let value = self.evaluate(condition);
        if holds { value } else { format!("!{value}") }
    }

    pub(super) fn open_branch(&mut self, literal: Literal) {
        let header = format!("if ({})", self.test(literal));
        let facts = self.program.assume_literal(self.scope().facts, literal);
        let scope = self.open(Some(header));
        (scope.test, scope.facts) = (Some(literal), facts);
    }

    /// Ends the innermost scope, and gives its code.
    pub(super) fn pop(&mut self) -> Vec<String> {
        let Scope { header, lines, .. } = self.scopes.pop().expect("a scope is open");
        match header {
            Some(header) => block(&header, lines),
            None => lines,
        }
    }

    pub(super) fn close(&mut self) {
        let lines = self.pop();
        self.scope_mut().lines.extend(lines);
    }
}

pub fn block(header: &str, lines: Vec<String>) -> Vec<String> {
    let inner = lines.into_iter().map(|line| format!("  {line}"));
    [format!("{header} {{").trim_start().to_owned()]
        .into_iter()
        .chain(inner)
        .chain(["}".to_owned()])
        .collect()
}
