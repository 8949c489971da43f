//! Prints nests and stages for people, in the notation of formulas.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use opsmith_signature::{Comparison, Element};
use opsmith_spec::model::{Direction, Prim};

use super::schedule::Stage;
use crate::loops::graph::{BufferId, Fold, Node, NodeId, Operation, Var};
use crate::loops::program::{Clause, Nest, Program, Role};

pub fn nests(program: &Program, nests: &[Nest]) -> String {
    let stage = Stage::default();
    let mut printer = Printer::new(program, &stage);
    nests.iter().for_each(|nest| printer.nest(nest, None));
    printer.text
}

pub fn stages(program: &Program, stages: &[Stage]) -> String {
    let mut text = String::new();
    for (number, stage) in stages.iter().enumerate() {
        let mut printer = Printer::new(program, stage);
        if number == 0 {
            (0..program.buffers.len()).for_each(|id| printer.temp(BufferId(id)));
        }
        printer.heading(number);
        stage
            .nests
            .iter()
            .zip(&stage.plan.nests)
            .for_each(|(nest, &lane)| printer.nest(nest, lane));
        text += &printer.text;
    }
    text
}

struct Printer<'a> {
    program: &'a Program<'a>,
    stage: &'a Stage,
    text: String,
    /// The nodes of the nest at hand that have several users, and whether each has been spelt out.
    shared: BTreeMap<NodeId, bool>,
}

impl<'a> Printer<'a> {
    fn new(program: &'a Program, stage: &'a Stage) -> Self {
        Self { program, stage, text: String::new(), shared: BTreeMap::new() }
    }

    fn line(&mut self, depth: usize, line: &str) {
        writeln!(self.text, "{}{line}", "    ".repeat(depth)).expect("a string takes any text");
    }

    fn temp(&mut self, id: BufferId) {
        let buffer = self.program.buffer(id);
        let Some(temp) = buffer.temp() else { return };
        let mut notes = vec![format!("{:?}", buffer.ty).to_lowercase()];
        notes.extend((temp.role == Role::Private).then(|| "one for each thread".to_owned()));
        notes.extend(
            matches!(temp.role, Role::Total { .. }).then(|| "summed over the batch".to_owned()),
        );
        notes.extend(temp.ring.map(|(axis, steps)| format!("keeps {steps} steps of axis {axis}")));
        notes.extend(temp.block.map(|axis| format!("keeps one block of axis {axis}")));
        notes.extend(
            temp.innermost
                .filter(|axis| axis + 1 < buffer.shape.len())
                .map(|axis| format!("axis {axis} innermost")),
        );
        notes.extend(temp.only_if.map(|condition| format!("only if {}", self.node(condition))));
        let line = format!("# temporary {}: {}", self.element(id, &buffer.shape), notes.join(", "));
        self.line(0, &line);
    }

    fn heading(&mut self, number: usize) {
        let (stage, returns) = (self.stage, &self.program.signature.returns);
        let mut notes =
            vec![if stage.per_tile { "for each tile of rows" } else { "once" }.to_owned()];
        let wanted = stage
            .demand
            .wanted
            .iter()
            .map(|wanted| wanted.iter().map(|id| &*returns[id.0].name).collect::<Vec<_>>());
        notes.extend(wanted.map(|names| format!("if {} is wanted", names.join(" or "))));
        for &(condition, holds) in &stage.demand.conditions {
            notes.push(format!("{} {}", if holds { "if" } else { "unless" }, self.node(condition)));
        }
        notes.extend(stage.blocks.as_ref().map(|it| format!("in blocks of {}", self.var(it.var))));
        for split in &stage.splits {
            let how = if split.temps.is_empty() { "" } else { " into partial results" };
            notes.push(format!("threads may split {}{how}", self.var(split.var)));
        }
        self.line(0, &format!("# stage {number}: {}", notes.join("; ")));
    }

    fn nest(&mut self, nest: &Nest, lane: Option<Var>) {
        let graph = &self.program.graph;
        let (roots, mut seen) = (nest.roots(graph), BTreeSet::new());
        let operands =
            graph.reachable(roots.clone()).into_iter().flat_map(|id| graph.node(id).operands());
        let is_worth_a_name = |&id: &NodeId| graph.reachable([id]).len() > 8;
        self.shared = operands
            .chain(roots)
            .filter(|&id| !seen.insert(id))
            .filter(is_worth_a_name)
            .map(|id| (id, false))
            .collect();
        for (depth, &clause) in nest.clauses.iter().enumerate().skip(nest.shared) {
            let line = match clause {
                Clause::If(condition) => format!("if {}:", self.node(condition)),
                Clause::For(var, direction) => {
                    format!("{}:", self.header(var, direction, lane == Some(var)))
                }
            };
            self.line(depth, &line);
        }
        for write in &nest.writes {
            let (target, operator) = (
                self.element(write.buffer, &write.subscripts),
                match write.fold {
                    None => "=".to_owned(),
                    Some(Fold::Sum) => "+=".to_owned(),
                    Some(fold) => format!("{}=", fold.name()),
                },
            );
            let line = format!("{target} {operator} {}", self.node(write.value));
            self.line(nest.clauses.len(), &line);
        }
    }

    /// The number tells apart the loops that the formula gave one name.
    fn var(&self, var: Var) -> String {
        format!("{}{}", self.program.graph.range(var).name, var.0)
    }

    fn header(&mut self, var: Var, direction: Option<Direction>, takes_lanes: bool) -> String {
        let kind = match direction {
            _ if takes_lanes => "vectors",
            Some(Direction::Ascending) => "ascending",
            Some(Direction::Descending) => "descending",
            None => "range",
        };
        format!("for {} in {kind}({})", self.var(var), self.list(&self.program.graph.bounds(var)))
    }

    fn element(&mut self, id: BufferId, subscripts: &[NodeId]) -> String {
        let buffer = self.program.buffer(id);
        let number = buffer.temp().map_or(String::new(), |_| format!("_{}", id.0));
        format!("{}{number}[{}]", buffer.name, self.list(subscripts))
    }

    fn list(&mut self, ids: &[NodeId]) -> String {
        ids.iter().map(|&id| self.node(id)).collect::<Vec<_>>().join(", ")
    }

    fn node(&mut self, id: NodeId) -> String {
        match self.shared.get_mut(&id).map(|is_spelt| std::mem::replace(is_spelt, true)) {
            Some(true) => format!("t{}", id.0),
            Some(false) => format!("(t{} := {})", id.0, self.spell(id)),
            None => self.spell(id),
        }
    }

    fn spell(&mut self, id: NodeId) -> String {
        let (graph, signature) = (&self.program.graph, self.program.signature);
        let takes_lanes = |var: &Var| self.stage.plan.nodes.get(&id) == Some(var);
        let lanes: Vec<bool> = graph.node(id).binders().iter().map(takes_lanes).collect();
        match graph.node(id) {
            Node::Bool(value) => if *value { "True" } else { "False" }.to_owned(),
            Node::Int(value) => value.to_string(),
            Node::Float(bits) => format!("{:?}", f64::from_bits(*bits)),
            Node::Size(size) => signature.sizes[size.0].clone(),
            Node::Attr(arg) => signature.args[arg.0].name.clone(),
            Node::IsNone(arg) => format!("({} is None)", signature.args[arg.0].name),
            Node::IsChoice(arg, choice) => {
                format!("({} is choice {choice})", signature.args[arg.0].name)
            }
            Node::Wanted(output) => format!("wanted({})", signature.returns[output.0].name),
            Node::Rows => "rows".to_owned(),
            Node::BatchSize => "batch_size".to_owned(),
            Node::Index(var) => self.var(*var),
            Node::Linear(terms, constant) => {
                let term = |&(atom, scale): &(NodeId, i64)| match scale {
                    1 => self.node(atom),
                    -1 => format!("-{}", self.node(atom)),
                    _ => format!("{scale} * {}", self.node(atom)),
                };
                let parts: Vec<String> = terms
                    .iter()
                    .map(term)
                    .chain((*constant != 0).then(|| constant.to_string()))
                    .collect();
                format!("({})", parts.join(" + ").replace("+ -", "- "))
            }
            Node::Apply(Operation::Narrow, operands) => self.node(operands[0]),
            Node::Apply(Operation::Offset(buffer), row) => {
                format!("offset({})", self.element(*buffer, row))
            }
            Node::Apply(Operation::Prim(Prim::Cast(element)), operands) => {
                let dtype = match element {
                    Element::Var(var) => &signature.type_vars[var.0].name,
                    Element::Fixed(dtype) => dtype.name(),
                    Element::Compute => "float",
                };
                format!("cast({}, {dtype})", self.node(operands[0]))
            }
            Node::Apply(operation, operands) => match (symbol(*operation), operation) {
                (Some(symbol), _) => {
                    format!("({} {symbol} {})", self.node(operands[0]), self.node(operands[1]))
                }
                (None, Operation::Prim(prim)) => {
                    format!("{}({})", format!("{prim:?}").to_lowercase(), self.list(operands))
                }
                (None, _) => {
                    format!("{}({})", format!("{operation:?}").to_lowercase(), self.list(operands))
                }
            },
            Node::Load(buffer, subscripts) => self.element(*buffer, subscripts),
            &Node::If(condition, then, otherwise) => {
                format!("lazy({})", self.list(&[condition, then, otherwise]))
            }
            Node::Reduce { fold, var, term, .. } => format!(
                "{}({} {})",
                fold.name(),
                self.node(*term),
                self.header(*var, None, lanes[0])
            ),
            Node::Check { tensor, value, .. } => format!("check({tensor}, {})", self.node(*value)),
            Node::Attempt(work) => format!("attempt({})", self.node(*work)),
            &Node::Then(first, value) => format!("then({})", self.list(&[first, value])),
            Node::Table { vars, element, .. } => {
                let element = self.node(*element);
                let loops: Vec<String> = vars
                    .iter()
                    .zip(lanes)
                    .map(|(&var, lanes)| self.header(var, None, lanes))
                    .collect();
                format!("[{element} {}]", loops.join(" "))
            }
            Node::At(table, subscripts) => {
                format!("{}[{}]", self.node(*table), self.list(subscripts))
            }
            Node::Keep { buffer, subscripts, value } => {
                format!("({} := {})", self.element(*buffer, subscripts), self.node(*value))
            }
        }
    }
}

fn symbol(operation: Operation) -> Option<&'static str> {
    Some(match operation {
        Operation::Prim(Prim::Add) | Operation::Accumulate => "+",
        Operation::Prim(Prim::Sub) => "-",
        Operation::Prim(Prim::Mul) | Operation::Product => "*",
        Operation::Prim(Prim::Div) | Operation::DivideBy => "/",
        Operation::Prim(Prim::FloorDiv) => "//",
        Operation::Prim(Prim::Mod) => "%",
        Operation::Prim(Prim::BitAnd) => "&",
        Operation::Prim(Prim::BitOr) => "|",
        Operation::Prim(Prim::BitXor) => "^",
        Operation::Prim(Prim::ShiftLeft) => "<<",
        Operation::Prim(Prim::ShiftRight) => ">>",
        Operation::Prim(Prim::Compare(Comparison::Less)) => "<",
        Operation::Prim(Prim::Compare(Comparison::LessEqual)) => "<=",
        Operation::Prim(Prim::Compare(Comparison::Greater)) => ">",
        Operation::Prim(Prim::Compare(Comparison::GreaterEqual)) => ">=",
        Operation::Prim(Prim::Compare(Comparison::Equal)) => "==",
        Operation::Prim(Prim::Compare(Comparison::NotEqual)) => "!=",
        _ => return None,
    })
}
