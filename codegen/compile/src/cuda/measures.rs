//! What the host computes for a call: sizes, attributes, and all that depends only on those.

use std::collections::HashMap;

use opsmith_signature::{ArgType, Element, TypeVarId};
use opsmith_spec::model::Prim;

use crate::loops::functions::function;
use crate::loops::graph::{BufferId, Graph, Node, NodeId, Operation, Ty};
use crate::loops::program::{Program, Storage};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Measure {
    Node(NodeId),
    /// How many batch axes a tensor has, as its caller holds it.
    BatchRank(BufferId),
    /// The code of a type variable's dtype.
    DType(TypeVarId),
}

#[derive(Default)]
pub struct Measures {
    list: Vec<Measure>,
    positions: HashMap<Measure, usize>,
}

/// Whether a kernel takes a node as a parameter.
pub fn is_from_host(graph: &Graph, id: NodeId) -> bool {
    let traits = graph.traits(id);
    graph.free(id).is_empty()
        && !(traits.loads || traits.reduces || traits.is_real || traits.may_fail)
        && !matches!(graph.node(id), Node::Attempt(_))
}

impl Measures {
    pub fn position(&mut self, measure: Measure) -> usize {
        *self.positions.entry(measure).or_insert_with(|| {
            self.list.push(measure);
            self.list.len() - 1
        })
    }

    pub fn of(&mut self, id: NodeId) -> usize {
        self.position(Measure::Node(id))
    }

    /// The body of the launcher's `measure`. No function can fail, so both branches of a conditional
    /// are computed. Only the axes of locals are checked here: a kernel checks the rest when it needs them.
    pub fn rust(&self, program: &Program) -> String {
        let graph = &program.graph;
        let nodes = self.list.iter().filter_map(|measure| match *measure {
            Measure::Node(id) => Some(id),
            Measure::BatchRank(_) | Measure::DType(_) => None,
        });
        let lengths = program.doubtful_sizes.iter().map(|size| size.2);
        let mut text = String::new();
        for id in graph.reachable(nodes.chain(lengths)) {
            let ty = match graph.ty(id) {
                Ty::Bool => "bool",
                Ty::Int => "i64",
                _ => "f64",
            };
            text += &format!("let v{}: {ty} = {};\n", id.0, expression(program, id));
        }
        for (name, axis, length) in &program.doubtful_sizes {
            for id in graph.reachable([*length]).into_iter().filter(|&id| graph.traits(id).may_fail)
            {
                if let Node::Apply(Operation::Prim(Prim::FloorDiv | Prim::Mod), operands) =
                    graph.node(id)
                {
                    text += &format!("inputs.check_divisor(v{})?;\n", operands[1].0);
                }
            }
            text += &format!("inputs.check_local_size(v{}, {name:?}, {axis})?;\n", length.0);
        }
        let word = |measure: &Measure| match *measure {
            Measure::Node(id) => format!("v{}.word()", id.0),
            Measure::DType(var) => format!("inputs.type_var({}) as u64", var.0),
            Measure::BatchRank(id) => {
                let buffer = program.buffer(id);
                let rank = match buffer.storage {
                    Storage::Arg(arg) => format!("arg_rank({})", arg.0),
                    Storage::Return(output) => format!("return_rank({})", output.0),
                    Storage::Temp(_) => unreachable!("a caller holds no temporary"),
                };
                format!("(inputs.{rank} - {}).max(0).word()", buffer.shape.len() - 1)
            }
        };
        text + &format!("Ok(vec![{}])", self.list.iter().map(word).collect::<Vec<_>>().join(", "))
    }
}

fn expression(program: &Program, id: NodeId) -> String {
    let (graph, name) = (&program.graph, |id: &NodeId| format!("v{}", id.0));
    match graph.node(id) {
        Node::Bool(value) => value.to_string(),
        Node::Int(value) => value.to_string(),
        Node::Float(bits) if f64::from_bits(*bits).is_finite() => {
            format!("{:?}", f64::from_bits(*bits))
        }
        Node::Float(bits) => format!("f64::from_bits({bits:#x})"),
        Node::Size(size) => format!("inputs.size({})", size.0),
        Node::Attr(arg) => match program.signature.args[arg.0].ty {
            ArgType::Float => format!("inputs.float({})", arg.0),
            ArgType::Bool => format!("inputs.int({}) != 0", arg.0),
            _ => format!("inputs.int({})", arg.0),
        },
        Node::IsNone(arg) => format!("inputs.is_none({})", arg.0),
        Node::IsChoice(arg, choice) => format!("inputs.int({}) == {choice}", arg.0),
        Node::Wanted(output) => format!("inputs.is_wanted({})", output.0),
        Node::Rows | Node::BatchSize => "inputs.rows()".to_owned(),
        Node::Linear(terms, constant) => {
            terms.iter().fold(format!("{constant}_i64"), |sum, (atom, scale)| {
                format!("int::add({sum}, int::mul({}, {scale}))", name(atom))
            })
        }
        Node::If(condition, then, otherwise) => {
            format!("if {} {{ {} }} else {{ {} }}", name(condition), name(then), name(otherwise))
        }
        Node::Then(_, value) => name(value),
        Node::Check { .. } => "true".to_owned(),
        Node::Apply(operation, operands) => {
            let (from, args) =
                (graph.ty(operands[0]), operands.iter().map(name).collect::<Vec<_>>());
            let (a, b) = (&args[0], &args[args.len() - 1]);
            let prim = if let Operation::Prim(prim) = *operation { prim } else { Prim::Add };
            match (prim, from) {
                (Prim::Cast(element), _) => {
                    let dtype = match element {
                        Element::Var(var) => format!("inputs.type_var({})", var.0),
                        Element::Fixed(dtype) => format!("DType::{dtype:?}"),
                        Element::Compute => unreachable!("lowering narrows instead"),
                    };
                    format!("{}::cast({a}, {dtype})", if from == Ty::Int { "int" } else { "real" })
                }
                (Prim::Not, _) => format!("!{a}"),
                (Prim::ToInt | Prim::ToFloat, Ty::Bool) => format!("{a}.into()"),
                (Prim::ToFloat, _) => format!("{a} as f64"),
                (_, Ty::Int) => format!("int::{}({})", function(prim), args.join(", ")),
                (Prim::Add, _) => format!("{a} + {b}"),
                (Prim::Sub, _) => format!("{a} - {b}"),
                (Prim::Mul, _) => format!("{a} * {b}"),
                (Prim::Div, _) => format!("{a} / {b}"),
                (Prim::Neg, _) => format!("-{a}"),
                _ => format!("real::{}({})", function(prim), args.join(", ")),
            }
        }
        _ => unreachable!("the host has no elements, and runs no loops"),
    }
}
