//! Checks a graph's structure, and gives each value a slot.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use opsmith_core::{Library, Op};
use opsmith_signature::MAX_RANK;

use super::{Action, Block, Inputs, Plan, Slot, Step, ops};
use crate::error::fail;
use crate::model::{self, Constant, Graph, Id, Node, Operand, Operation, Part};
use crate::nodes::reduce::Reduction;
use crate::{Number, Result, Value};

const ANY: usize = usize::MAX;

#[derive(Default)]
struct Lowering<'a> {
    libraries: &'a [(&'a str, &'static Library)],
    /// None once the value's block has ended.
    slots: HashMap<Id, Option<Slot>>,
    slot_count: usize,
    constants: Vec<(Slot, Value)>,
    step_count: usize,
    depth: usize,
}

pub(super) fn lower(graph: &Graph, libraries: &[(&str, &'static Library)]) -> Result<Plan> {
    let inputs = Inputs::new(&graph.inputs)?;
    let mut written = HashSet::new();
    for &model::Write { input, .. } in &graph.writes {
        if graph.inputs.get(input).is_none_or(|it| it.dtype.is_none()) || !written.insert(input) {
            fail!(Value, "the graph writes input {input}, which is no tensor or is written twice");
        }
    }
    let params: Vec<_> = graph.inputs.iter().map(|input| input.id).collect();
    let outputs = graph.outputs.iter().map(|output| output.value.clone());
    let results: Vec<_> =
        outputs.chain(graph.writes.iter().map(|write| Operand::Value(write.value))).collect();

    let mut lowering = Lowering { libraries, ..Lowering::default() };
    let main = lowering.scope(&params, &graph.nodes, &results)?;
    let Lowering { slot_count, constants, step_count, .. } = lowering;
    let writes = graph.writes.iter().map(|write| write.input).collect();
    Ok(Plan { inputs, main, writes, slot_count, constants, step_count, idle: Default::default() })
}

impl Lowering<'_> {
    fn scope(&mut self, params: &[Id], nodes: &[Node], results: &[Operand]) -> Result<Block> {
        let block = Block {
            first_slot: self.slot_count,
            params: self.define(params)?,
            steps: (nodes.iter())
                .map(|node| self.step(node).map_err(|error| error.at(node.tag)))
                .collect::<Result<_>>()?,
            results: self.read(results)?,
            ..Block::default()
        };
        for &id in params.iter().chain(nodes.iter().flat_map(|node| &node.out)) {
            self.slots.insert(id, None);
        }
        Ok(block)
    }

    fn block(&mut self, block: &model::Block, params: usize, results: usize) -> Result<Block> {
        count("params", block.params.len(), params..=params)?;
        count("results", block.results.len(), results..=results)?;
        if self.depth == model::DEEPEST_BLOCK {
            return model::too_deep();
        }
        self.depth += 1;
        let block = self.scope(&block.params, &block.nodes, &block.results);
        self.depth -= 1;
        block
    }

    fn step(&mut self, node: &Node) -> Result<Step> {
        let args = self.read(&node.args)?;
        let (action, arity, outs) = self.action(node)?;
        count("arguments", args.len(), arity)?;
        count("outs", node.out.len(), outs..=outs)?;
        let (outs, position) = (self.define(&node.out)?, self.step_count);
        self.step_count += 1;
        Ok(Step { action, args, outs, dead: Vec::new(), position, tag: node.tag })
    }

    /// With how many arguments it takes, and how many values it gives.
    fn action(&mut self, node: &Node) -> Result<(Action, RangeInclusive<usize>, usize)> {
        let outs = node.out.len();
        let exactly = |action, arity: usize| (action, arity..=arity, 1);
        let call = |op: &'static Op, rows| {
            let (args, returns) = (op.signature().args.len(), op.signature().returns.len());
            (
                Action::Call { op, is_elementwise: ops::is_elementwise(op), rows },
                args..=args,
                returns,
            )
        };
        Ok(match &node.op {
            Operation::Call { library, name, fingerprint } => {
                call(ops::find(self.libraries, library, name, fingerprint)?, None)
            }
            Operation::Prim { name } => call(ops::prim(name)?, ops::row_kernel(name)),
            Operation::Reduce { name, axes, keepdims } => {
                exactly(Action::Reduce(Reduction::new(name, axes, *keepdims)?), 1)
            }
            Operation::Cast { dtype } => exactly(Action::Cast(*dtype), 1),
            Operation::Reshape {} => (Action::Reshape, 1..=1 + MAX_RANK, 1),
            Operation::Transpose { axes } => {
                if axes.len() > MAX_RANK || !(0..axes.len()).all(|axis| axes.contains(&axis)) {
                    fail!(Value, "the axes of a transpose, {axes:?}, are not a permutation");
                }
                exactly(Action::Transpose(axes.clone()), 1)
            }
            Operation::Broadcast {} => (Action::Broadcast, 1..=1 + MAX_RANK, 1),
            Operation::Index { key } => exactly(Action::Index(key.clone()), 1 + arity(key)?),
            Operation::SetItem { key } => exactly(Action::SetItem(key.clone()), 2 + arity(key)?),
            Operation::Concatenate { axis } => (Action::Concatenate(*axis), 1..=ANY, 1),
            Operation::Arange {} => exactly(Action::Arange, 3),
            Operation::Nonzero {} => (Action::Nonzero, 1..=1, outs.clamp(1, MAX_RANK)),
            Operation::Matmul {} => exactly(Action::Matmul, 2),
            Operation::Size { axis } => exactly(Action::Size(*axis), 1),
            Operation::Item {} => exactly(Action::Item, 1),
            Operation::Number { name } => exactly(Action::Number(*name), name.arity()),
            Operation::Check { error, message } => {
                (Action::Check(*error, message.clone()), 1..=1, 0)
            }
            Operation::If { then, r#else } => {
                let branches = [self.block(then, 0, outs)?, self.block(r#else, 0, outs)?];
                (Action::If(Box::new(branches)), 1..=1, outs)
            }
            Operation::While { body } => {
                let body = Box::new(self.block(body, outs, outs + 1)?);
                (Action::While(body, Vec::new()), outs + 1..=outs + 1, outs)
            }
        })
    }

    fn define(&mut self, ids: &[Id]) -> Result<Vec<Slot>> {
        let define = |&id| {
            let slot = self.new_slot();
            if self.slots.insert(id, Some(slot)).is_some() {
                fail!(Value, "the graph defines value {id} twice");
            }
            Ok(slot)
        };
        ids.iter().map(define).collect()
    }

    fn read(&mut self, operands: &[Operand]) -> Result<Vec<Slot>> {
        operands.iter().map(|operand| self.operand(operand)).collect()
    }

    fn operand(&mut self, operand: &Operand) -> Result<Slot> {
        let constant = match operand {
            Operand::Value(id) => match self.slots.get(id) {
                Some(&Some(slot)) => return Ok(slot),
                _ => fail!(Value, "the graph reads value {id} where it is not defined"),
            },
            Operand::None => Value::None,
            &Operand::Constant(Constant::Bool(value)) => Number::Bool(value).into(),
            &Operand::Constant(Constant::Int(value)) => Number::Int(value).into(),
            Operand::Constant(Constant::Float(text)) => match text.parse() {
                Ok(value) => Number::Float(value).into(),
                Err(_) => fail!(Value, "the graph's constant {text:?} is not a float"),
            },
            Operand::Constant(Constant::Text(text)) => Value::Text(text.as_str().into()),
        };
        let slot = self.new_slot();
        self.constants.push((slot, constant));
        Ok(slot)
    }

    fn new_slot(&mut self) -> Slot {
        self.slot_count += 1;
        self.slot_count - 1
    }
}

fn arity(key: &[Part]) -> Result<usize> {
    if key.iter().filter(|&&part| part == Part::Ellipsis).count() > 1 {
        fail!(Value, "an index can only have a single ellipsis ('...')");
    }
    Ok(key.iter().map(|part| part.arity()).sum())
}

fn count(what: &str, found: usize, wanted: RangeInclusive<usize>) -> Result<()> {
    let nearest = found.clamp(*wanted.start(), *wanted.end());
    if found != nearest {
        fail!(Value, "a node of the graph has {found} {what}, where it takes {nearest}");
    }
    Ok(())
}
