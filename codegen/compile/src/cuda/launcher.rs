//! Fills in the two templates: an op's CUDA source, and the Rust table that describes it.

use opsmith_signature::{DType, Element, Signature, TensorType};
use opsmith_spec::model::{self, Prim};
use serde::Serialize;
use tera::{Context, Tera};

use super::Emitted;
use super::emit::{Printed, Shared};
use super::measures::Measures;
use super::schedule::{Kernel, Schedule, estimate, is_planned};
use crate::library::{comment_lines, formatted};
use crate::loops::access::Pattern;
use crate::loops::graph::{BufferId, Node, NodeId, Operation, Ty, Var};
use crate::loops::program::{Buffer, Program, Role, Storage};
use crate::ports;

const SOURCE: &str = include_str!("../../templates/kernels.cu.tera");
const LAUNCHER: &str = include_str!("../../templates/launcher.rs.tera");

#[derive(Serialize)]
struct Op {
    stem: String,
    formula: Vec<String>,
    unfolding: String,
    args: Vec<String>,
    returns: Vec<String>,
    temps: Vec<Temp>,
    kernels: Vec<Described>,
    steps: Vec<Step>,
    overwrites: u64,
    needed_on_device: String,
    usual: Vec<String>,
    measure: String,
}

#[derive(Serialize)]
struct Temp {
    kind: String,
    batched: bool,
    shape: String,
    exists: usize,
    innermost: usize,
    zeroed: bool,
    becomes: String,
}

#[derive(Serialize)]
struct Step {
    first: String,
    choice: String,
    otherwise: String,
}

/// Lists of numbers are already Rust.
#[derive(Serialize)]
struct Described {
    number: usize,
    name: String,
    fields: Vec<String>,
    prologue: Vec<String>,
    body: Vec<String>,
    epilogue: Vec<String>,
    enabled: usize,
    measures: String,
    tensors: String,
    grid: String,
    packs_points: bool,
    packs_rows: bool,
    lanes: String,
    knows_lanes: bool,
    prefers_single_threads: bool,
    work: usize,
    parted: String,
    sites: Vec<String>,
    shares: String,
    locals: Vec<String>,
    kept: String,
    copies: String,
}

pub fn files(
    program: &mut Program,
    schedule: &Schedule,
    shared: Shared,
    printed: &[Printed],
    stem: &str,
    as_called: &model::Op,
) -> Emitted {
    let (mut measures, signature) = (shared.measures, program.signature);
    let kernels = schedule.kernels.iter().zip(printed).enumerate();
    let kernels = kernels.map(|(number, (kernel, printed))| {
        describe(program, &mut measures, kernel, printed, number, format!("{stem}_{number}"))
    });
    let kernels = kernels.collect();
    let temps = (0..program.buffers.len()).map(BufferId);
    let temps = temps
        .filter_map(|id| temp(program, &mut measures, id, schedule.zeroed.contains(&id)))
        .collect();
    let step = |step: &super::schedule::Step| Step {
        first: list(&step.first),
        choice: format!("{:?}", step.choice),
        otherwise: list(&step.otherwise),
    };
    let is_read =
        |arg: usize| printed.iter().any(|kernel| kernel.tensors.contains_key(&BufferId(arg)));
    let needed = signature.skip_transform.iter().filter(|arg| is_read(arg.0)).map(|arg| {
        let name = &signature.args[arg.0].name;
        (
            arg.0,
            format!(
                "{name} is on the CPU, but the formula reads its elements: move it to the device"
            ),
        )
    });
    let [args, returns] =
        ports::ports(signature).map(|ports| ports.iter().map(ToString::to_string).collect());
    let op = Op {
        stem: stem.to_owned(),
        formula: comment_lines(as_called.formula.as_ref().map_or("", |formula| &formula.text)),
        unfolding: ports::unfolding(&as_called.signature).to_string(),
        args,
        returns,
        temps,
        kernels,
        steps: schedule.steps.iter().map(step).collect(),
        overwrites: schedule.overwrites.iter().map(|output| 1 << output.0).sum(),
        needed_on_device: list(needed),
        usual: usual(signature),
        measure: measures.rust(program),
    };
    let context = Context::from_serialize(&op).expect("an op is plain data");
    let [source, launcher] = [SOURCE, LAUNCHER]
        .map(|it| Tera::one_off(it, &context, false).expect("the templates are valid"));
    Emitted { source, launcher: formatted(launcher.parse().expect("the launcher is Rust")) }
}

fn list<T: std::fmt::Debug>(items: impl IntoIterator<Item = T>) -> String {
    format!("&{:?}", items.into_iter().collect::<Vec<_>>())
}

/// One call for each dtype of the first float variable. The others follow it where they can.
fn usual(signature: &Signature) -> Vec<String> {
    let floats = signature.type_vars.iter().find(|var| var.dtypes[0].is_float());
    let tensors = signature.args.iter().map(|arg| arg.tensor());
    let tensors = tensors.chain(signature.returns.iter().map(|output| Some(&output.ty)));
    let call = |&float: &DType| {
        let dtype = |tensor: Option<&TensorType>, compute| match tensor.map(|tensor| tensor.element)
        {
            Some(Element::Fixed(dtype)) => dtype,
            Some(Element::Var(var)) => {
                let dtypes = &signature.type_vars[var.0].dtypes;
                [float, DType::Int64]
                    .into_iter()
                    .find(|it| dtypes.contains(it))
                    .unwrap_or(dtypes[0])
            }
            _ => compute,
        };
        let is_wide = tensors.clone().any(|tensor| dtype(tensor, DType::Float32) == DType::Float64);
        let compute = if is_wide { DType::Float64 } else { DType::Float32 };
        let dtypes =
            [compute].into_iter().chain(tensors.clone().map(|tensor| dtype(tensor, compute)));
        dtypes.map(|dtype| format!("DType::{dtype:?}")).collect::<Vec<_>>().join(", ")
    };
    floats.map_or(&[DType::Float32][..], |var| &var.dtypes).iter().map(call).collect()
}

fn temp(
    program: &mut Program,
    measures: &mut Measures,
    id: BufferId,
    zeroed: bool,
) -> Option<Temp> {
    let buffer = program.buffer(id).clone();
    let (temp, graph) = (buffer.temp()?, &mut program.graph);
    let exists = measures.of(temp.only_if.unwrap_or_else(|| graph.bool(true)));
    let core = buffer.shape.iter().enumerate().skip(buffer.batched.into());
    let shape = list(core.map(|(axis, &length)| match temp.ring {
        Some((ring, steps)) if ring == axis => measures.of(graph.int(steps)),
        _ => measures.of(length),
    }));
    let becomes = if let Role::Draft(output) = temp.role { Some(output.0) } else { None };
    Some(Temp {
        kind: format!("{:?}", buffer.ty),
        batched: buffer.batched,
        shape,
        exists,
        innermost: buffer.innermost().unwrap_or(0),
        zeroed,
        becomes: format!("{becomes:?}"),
    })
}

fn describe(
    program: &mut Program,
    measures: &mut Measures,
    kernel: &Kernel,
    printed: &Printed,
    number: usize,
    name: String,
) -> Described {
    let work = work(program, kernel);
    let mut length = |var: Var| measures.of(estimate(program, var));
    let grid = list(kernel.grid.iter().map(|&var| length(var)));
    let lanes = list(printed.lanes.iter().map(|&var| length(var)));
    let parted = format!("{:?}", printed.parted.map(|(count, var)| (count, length(var))));
    let shares = list(kernel.shares.iter().map(|(buffer, &var)| (buffer.0, length(var))));
    let kept = list(printed.kept.iter().map(|&(buffer, var)| (buffer.0, length(var))));
    let sites = printed.sites.iter().map(|site| {
        let multiples = list(site.multiples.iter().map(|&multiple| measures.of(multiple)));
        let (slot, axis, is_store) = (site.buffer.0, site.axis, site.is_store);
        format!("slot: {slot}, axis: {axis}, multiples: {multiples}, is_store: {is_store}")
    });
    let sites = sites.collect();
    let locals = kernel.storage.locals.iter();
    let tensors = printed.tensors.iter().enumerate();
    let fields = (printed.measures.values().map(|(ty, name)| format!("{ty} {name}")))
        .chain(tensors.map(|(at, (&id, name))| format!("{} {name}", tensor_type(program, id, at))))
        .chain(printed.extras.iter().map(|name| format!("i64 {name}")));
    Described {
        number,
        name,
        fields: fields.collect(),
        prologue: printed.prologue.clone(),
        body: printed.body.clone(),
        epilogue: printed.epilogue.clone(),
        enabled: measures.of(kernel.enabled),
        measures: list(printed.measures.keys()),
        tensors: list(printed.tensors.keys().map(|buffer| buffer.0)),
        grid,
        packs_points: kernel.packs_points(program),
        packs_rows: printed.packs_rows,
        lanes,
        knows_lanes: printed.lanes.iter().all(|&var| is_planned(program, var)),
        prefers_single_threads: prefers_single_threads(program, kernel, printed),
        work: measures.of(work),
        parted,
        sites,
        shares,
        locals: locals
            .map(|(buffer, axes)| format!("slot: {}, axes: {}", buffer.0, list(axes)))
            .collect(),
        kept,
        copies: format!("{:?}", kernel.copies.map(|draft| draft.0)),
    }
}

fn tensor_type(program: &Program, id: BufferId, position: usize) -> String {
    let Buffer { shape, batched, storage, .. } = program.buffer(id);
    let is_paired = |arg| program.signature.inplace.iter().any(|pair| pair.1 == arg);
    let is_constant = matches!(*storage, Storage::Arg(arg) if !is_paired(arg));
    format!("Tensor<LAYOUTS[{position}], {}, {batched}, {is_constant}>", shape.len())
}

/// Whether neighbouring points, in their lane loops, use the same elements or neighbouring ones.
fn prefers_single_threads(program: &Program, kernel: &Kernel, printed: &Printed) -> bool {
    let (graph, Some(&point)) = (&program.graph, kernel.grid.last()) else { return false };
    kernel.accesses(program).iter().all(|(buffer, subscripts)| {
        let is_in_lanes = printed
            .lanes
            .iter()
            .any(|&lane| subscripts.iter().any(|&at| graph.depends_on(at, lane)));
        let along = program.buffer(*buffer).innermost().map(Pattern::Along);
        let pattern = Pattern::of(graph, subscripts, point);
        !is_in_lanes || pattern == Pattern::Single || Some(pattern) == along
    })
}

/// The steps of a point's longest nest, as a float.
fn work(program: &mut Program, kernel: &Kernel) -> NodeId {
    let one = program.graph.float(1.0, Ty::Wide);
    let steps = |program: &mut Program, vars: Vec<Var>| {
        vars.into_iter().fold(one, |product, var| {
            let length = estimate(program, var);
            let length = program.graph.apply(Operation::Prim(Prim::ToFloat), &[length], Ty::Wide);
            if product == one { length } else { program.graph.prim(Prim::Mul, &[product, length]) }
        })
    };
    let mut loops: Vec<Vec<Var>> = kernel.nests.iter().map(|nest| nest.vars().collect()).collect();
    for id in program.graph.reachable(kernel.roots(program)) {
        if let Node::Reduce { var, .. } = *program.graph.node(id) {
            let outer = program.graph.free(id).iter().filter(|var| !kernel.grid.contains(var));
            loops.push(outer.copied().chain([var]).collect());
        }
    }
    loops.sort();
    loops.dedup();
    let each: Vec<NodeId> = loops.into_iter().map(|vars| steps(program, vars)).collect();
    each.into_iter()
        .reduce(|most, next| program.graph.prim(Prim::Max, &[most, next]))
        .unwrap_or(one)
}
