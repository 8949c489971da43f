//! An op as loop nests over buffers.

use std::collections::{BTreeSet, HashMap};

use opsmith_signature::{ArgId, ReturnId, Signature};
use opsmith_spec::model::Direction;

use super::graph::{BufferId, Fold, Graph, Node, NodeId, Substitution, Ty, Var};
use super::prove::{Assumption, Facts, Prover};
use super::uses::Literal;

pub struct Program<'a> {
    pub signature: &'a Signature,
    pub graph: Graph,
    pub prover: Prover,
    /// The arguments, the returns, and then the temporaries.
    pub buffers: Vec<Buffer>,
    /// The loop over the rows of a tile, if the op has batch axes.
    pub batch: Option<Var>,
    /// Axes of locals that may turn out negative: the local's name, the axis and its length.
    pub doubtful_sizes: Vec<(String, usize, NodeId)>,
    /// The sizes of vectors that slide along another tensor. They are usually small.
    pub filter_lengths: BTreeSet<NodeId>,
    pub(super) known_safe: HashMap<(NodeId, Facts), bool>,
}

#[derive(Clone)]
pub struct Buffer {
    /// What errors call it.
    pub name: String,
    pub ty: Ty,
    /// The valid subscripts. If it is batched, the first axis is the rows of the tile.
    pub shape: Vec<NodeId>,
    pub batched: bool,
    /// Whether it is a tensor that the driver copies, so that the rows of a tile are side by side.
    pub is_packed: bool,
    pub storage: Storage,
}

#[derive(Clone)]
pub enum Storage {
    Arg(ArgId),
    Return(ReturnId),
    Temp(Temp),
}

#[derive(Clone, Default)]
pub struct Temp {
    pub role: Role,
    /// The axis that is innermost in memory, if it is not the last.
    pub innermost: Option<usize>,
    /// An axis of which only the last few steps are kept, and how many: a power of two.
    pub ring: Option<(usize, i64)>,
    /// An axis of which only the block at hand is kept, and that for one row.
    pub block: Option<usize>,
    /// It has no elements unless this holds.
    pub only_if: Option<NodeId>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Shared,
    /// Filled and read within one stage, by each thread for itself.
    Private,
    /// Added to, and then copied to a return.
    Draft(ReturnId),
    /// Added to by every batch element. The driver writes it to the return.
    Total { output: ReturnId, flushed: bool },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Clause {
    /// A direction means that each step reads earlier ones.
    For(Var, Option<Direction>),
    If(NodeId),
}

/// Loops and conditions, outermost first, around some writes.
#[derive(Clone)]
pub struct Nest {
    pub clauses: Vec<Clause>,
    pub writes: Vec<Write>,
    /// Whether it must run even if nothing reads it, because it may fail.
    pub is_forced: bool,
    /// How many of its clauses are the very loops of the nest before it in its stage. Before there are
    /// stages, only the later nests of a joint recurrence have any.
    pub shared: usize,
}

#[derive(Clone)]
pub struct Write {
    pub buffer: BufferId,
    pub subscripts: Vec<NodeId>,
    pub value: NodeId,
    /// How it combines its value with what the element holds, unless it only stores.
    pub fold: Option<Fold>,
    /// A `like` return that the caller may not want.
    pub only_for: Option<ReturnId>,
}

impl Program<'_> {
    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0]
    }

    pub fn temp_mut(&mut self, id: BufferId) -> &mut Temp {
        let Storage::Temp(temp) = &mut self.buffers[id.0].storage else {
            unreachable!("not a temporary")
        };
        temp
    }

    pub fn return_buffer(&self, id: ReturnId) -> BufferId {
        BufferId(self.signature.args.len() + id.0)
    }

    pub fn add_temp(&mut self, name: &str, ty: Ty, shape: Vec<NodeId>, role: Role) -> BufferId {
        let batched = shape.first().is_some_and(|&axis| *self.graph.node(axis) == Node::Rows);
        let storage = Storage::Temp(Temp { role, ..Temp::default() });
        self.buffers.push(Buffer {
            name: name.to_owned(),
            ty,
            shape,
            batched,
            is_packed: false,
            storage,
        });
        BufferId(self.buffers.len() - 1)
    }

    /// For when the numbers of some buffers will be used again.
    pub fn forget_safety(&mut self) {
        self.known_safe.clear();
    }

    /// Makes a nest, and the temporaries that it fills, exist only in the calls where a condition holds.
    pub fn restrict(&mut self, nest: &mut Nest, temps: &[BufferId], condition: NodeId) {
        self.restrict_nest(nest, condition);
        temps.iter().for_each(|&temp| self.restrict_temp(temp, condition));
    }

    pub fn restrict_nest(&self, nest: &mut Nest, condition: NodeId) {
        if self.graph.as_bool(condition) != Some(true) {
            nest.clauses.insert(0, Clause::If(condition));
        }
    }

    pub fn restrict_temp(&mut self, temp: BufferId, condition: NodeId) {
        if self.graph.as_bool(condition) != Some(true) {
            self.temp_mut(temp).only_if = Some(condition);
        }
    }

    pub fn load(&mut self, buffer: BufferId, subscripts: Vec<NodeId>) -> NodeId {
        self.graph.intern(Node::Load(buffer, subscripts), self.buffers[buffer.0].ty)
    }

    pub fn indices(&mut self, vars: &[Var]) -> Vec<NodeId> {
        vars.iter().map(|&var| self.graph.index(var)).collect()
    }

    pub fn varies_by_row(&self, id: NodeId) -> bool {
        self.batch.is_some_and(|row| self.graph.depends_on(id, row))
    }

    /// Whether a nest loops over the rows, but writes something that they all share.
    pub fn sums_rows(&self, nest: &Nest) -> bool {
        nest.vars().any(|var| Some(var) == self.batch)
            && nest.buffers_written().any(|buffer| !self.buffer(buffer).batched)
    }

    pub fn assume(&mut self, facts: Facts, clause: Clause) -> Facts {
        let assumption = match clause {
            Clause::For(var, _) => Assumption::Inside(var),
            Clause::If(condition) => Assumption::Is(condition, true),
        };
        self.prover.assume(&self.graph, facts, assumption)
    }

    pub fn assume_literal(&mut self, facts: Facts, (condition, holds): Literal) -> Facts {
        self.prover.assume(&self.graph, facts, Assumption::Is(condition, holds))
    }

    /// Whether all of one list of conditions is known to hold. With no lists, nothing need hold.
    pub fn is_on_a_way(&self, facts: Facts, ways: &[Vec<Literal>]) -> bool {
        let holds = |&(condition, holds): &Literal| {
            self.prover.decide(&self.graph, facts, condition) == Some(holds)
        };
        ways.is_empty() || ways.iter().any(|way| way.iter().all(holds))
    }

    pub fn assume_all(&mut self, clauses: &[Clause]) -> Facts {
        clauses.iter().fold(Prover::NOTHING, |facts, &clause| self.assume(facts, clause))
    }

    /// The buffers that these nodes read.
    pub fn buffers_read(&self, roots: impl IntoIterator<Item = NodeId>) -> BTreeSet<BufferId> {
        let buffer =
            |id| if let Node::Load(buffer, _) = self.graph.node(id) { Some(*buffer) } else { None };
        self.graph.reachable(roots).into_iter().filter_map(buffer).collect()
    }

    /// The subscripts of each read of `buffer` by these nodes.
    pub fn reads_of(
        &self,
        buffer: BufferId,
        roots: impl IntoIterator<Item = NodeId>,
    ) -> Vec<Vec<NodeId>> {
        let subscripts = |id| match self.graph.node(id) {
            Node::Load(read, subscripts) if *read == buffer => Some(subscripts.clone()),
            _ => None,
        };
        self.graph.reachable(roots).into_iter().filter_map(subscripts).collect()
    }

    /// Whether a reduction under these nodes reads `buffer` in a loop of its own over `var`.
    pub fn reads_across(
        &self,
        buffer: BufferId,
        var: Var,
        roots: impl IntoIterator<Item = NodeId>,
    ) -> bool {
        let mut loops = self.graph.reachable(roots);
        loops.retain(|&id| self.graph.node(id).binders().contains(&var));
        self.buffers_read(loops).contains(&buffer)
    }

    /// The nest with canonical variables, so that it compares equal to others over the same ranges.
    pub fn canonical(&mut self, mut nest: Nest) -> Nest {
        let (mut renaming, mut taken) = (Substitution::default(), BTreeSet::new());
        for clause in &mut nest.clauses {
            match clause {
                Clause::For(var, _) => {
                    let bounds = self
                        .graph
                        .bounds(*var)
                        .map(|bound| self.graph.substitute(bound, &mut renaming));
                    let name = self.graph.range(*var).name.clone();
                    let canonical = self.graph.canonical_var(bounds, &name, &taken);
                    if canonical != *var {
                        renaming.set(*var, self.graph.index(canonical));
                    }
                    taken.insert(canonical);
                    *var = canonical;
                }
                Clause::If(condition) => {
                    *condition = self.graph.substitute(*condition, &mut renaming)
                }
            }
        }
        for write in &mut nest.writes {
            write.map_nodes(|id| self.graph.substitute(id, &mut renaming));
        }
        nest
    }
}

impl Buffer {
    pub fn temp(&self) -> Option<&Temp> {
        if let Storage::Temp(temp) = &self.storage { Some(temp) } else { None }
    }

    /// Whether it is a return, or the driver makes one of it.
    pub fn leaves_the_kernel(&self) -> bool {
        self.temp().is_none_or(|temp| matches!(temp.role, Role::Total { .. }))
    }

    /// The axis that has, or usually has, unit stride.
    pub fn innermost(&self) -> Option<usize> {
        let chosen = self.temp().and_then(|temp| temp.innermost);
        chosen.or(self.is_packed.then_some(0)).or(self.shape.len().checked_sub(1))
    }
}

impl Clause {
    pub fn var(self) -> Option<Var> {
        if let Self::For(var, _) = self { Some(var) } else { None }
    }

    pub fn inputs(self, graph: &Graph) -> Vec<NodeId> {
        match self {
            Self::For(var, _) => graph.bounds(var).to_vec(),
            Self::If(condition) => vec![condition],
        }
    }
}

impl Nest {
    pub fn new(clauses: Vec<Clause>, write: Write) -> Self {
        Self { clauses, writes: vec![write], is_forced: false, shared: 0 }
    }

    /// Plain loops around one write.
    pub fn over(vars: &[Var], write: Write) -> Self {
        Self::new(vars.iter().map(|&var| Clause::For(var, None)).collect(), write)
    }

    pub fn vars(&self) -> impl DoubleEndedIterator<Item = Var> {
        self.clauses.iter().filter_map(|clause| clause.var())
    }

    /// The position of the first loop whose steps read earlier ones.
    pub fn first_carried(&self) -> Option<usize> {
        self.clauses.iter().position(|clause| matches!(clause, Clause::For(_, Some(_))))
    }

    pub fn folds(&self) -> bool {
        self.writes.iter().any(|write| write.fold.is_some())
    }

    pub fn buffers_written(&self) -> impl Iterator<Item = BufferId> {
        self.writes.iter().map(|write| write.buffer)
    }

    /// Rewrites everything but the bounds of its loops.
    pub fn map_nodes(&mut self, mut map: impl FnMut(NodeId) -> NodeId) {
        for clause in &mut self.clauses {
            if let Clause::If(condition) = clause {
                *condition = map(*condition);
            }
        }
        self.writes.iter_mut().for_each(|write| write.map_nodes(&mut map));
    }

    /// Every node that it evaluates directly.
    pub fn roots(&self, graph: &Graph) -> Vec<NodeId> {
        let clauses = self.clauses.iter().flat_map(|clause| clause.inputs(graph));
        clauses.chain(self.writes.iter().flat_map(Write::roots)).collect()
    }
}

/// The runs of nests that share a loop, and so can be neither parted nor reordered.
pub fn blocks(nests: Vec<Nest>) -> Vec<Vec<Nest>> {
    nests.chunk_by(|_, next| next.shared > 0).map(<[Nest]>::to_vec).collect()
}

impl Write {
    pub fn store(buffer: BufferId, subscripts: Vec<NodeId>, value: NodeId) -> Self {
        Self { buffer, subscripts, value, fold: None, only_for: None }
    }

    pub fn roots(&self) -> Vec<NodeId> {
        self.subscripts.iter().copied().chain([self.value]).collect()
    }

    pub fn map_nodes(&mut self, mut map: impl FnMut(NodeId) -> NodeId) {
        for id in self.subscripts.iter_mut().chain([&mut self.value]) {
            *id = map(*id);
        }
    }
}
