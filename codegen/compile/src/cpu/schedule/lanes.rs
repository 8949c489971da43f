//! Picks the loops whose steps become the lanes of vectors: the cheapest choice by [`super::cost`].

use std::collections::{BTreeSet, HashMap};

use super::Stage;
use super::cost::{Costs, HORIZONTAL, LANES, Open, Rows};
use super::loops::{Loop, Loops};
use crate::loops::graph::{Graph, NodeId, Origin, Var};
use crate::loops::program::Program;

#[derive(Clone, Default)]
pub struct Plan {
    /// For each nest, the loop that takes the lanes.
    pub nests: Vec<Option<Var>>,
    /// The same for reductions and tables. It holds where the node does not vary with an outer loop's lanes.
    pub nodes: HashMap<NodeId, Var>,
    /// Whether there are loops inside vectors of rows.
    pub across_rows: bool,
    pub work: Work,
}

impl Plan {
    pub fn has_lanes(&self) -> bool {
        !self.nodes.is_empty() || self.nests.iter().any(Option::is_some)
    }
}

/// The cost of a loop, for the kernel to multiply out when it knows its sizes.
#[derive(Clone, Default)]
pub struct Work {
    /// The loop, if its range is static. The rows of a tile are not counted.
    pub var: Option<Var>,
    /// The steps of any other loop.
    pub typical_steps: f64,
    /// The share of a step that each index takes.
    pub share: f64,
    pub cycles_per_step: f64,
    pub inner: Vec<Work>,
}

pub fn choose_lanes(program: &Program, stages: &mut [Stage], rows: Rows) {
    let costs = Costs { program, open: Open::Nothing, rows };
    let mut serial = BTreeSet::new();
    loop {
        // Lanes regroup a float sum, and each copy of one must give the same bits.
        let mut groupings = HashMap::new();
        let before = serial.len();
        for stage in stages.iter_mut() {
            let loops = Loops::of(program, stage);
            let choices = choose(&costs, &loops, &serial);
            for (body, choice) in loops.0.iter().zip(&choices) {
                for origin in regrouped(&program.graph, body) {
                    if *groupings.entry(origin).or_insert(choice.takes_lanes) != choice.takes_lanes
                    {
                        serial.insert(origin);
                    }
                }
            }
            stage.plan = plan(&costs, &loops, &choices, stage.nests.len());
        }
        if serial.len() == before {
            return;
        }
    }
}

fn regrouped(graph: &Graph, body: &Loop) -> impl Iterator<Item = Origin> {
    body.owners.iter().filter_map(|&owner| graph.order_sensitive(owner))
}

#[derive(Clone, Copy, Default)]
pub(super) struct Choice {
    /// The lanes of its body.
    pub lane: Option<Var>,
    pub takes_lanes: bool,
    /// How often its body typically runs.
    pub runs: f64,
}

/// The choice for each loop. Reductions from the `serial` origins take no lanes.
pub(super) fn choose(costs: &Costs, loops: &Loops, serial: &BTreeSet<Origin>) -> Vec<Choice> {
    let mut search = Search { costs, loops, serial, known: HashMap::new() };
    let mut choices = vec![Choice { runs: 1.0, ..Choice::default() }; loops.0.len()];
    for (position, outer) in loops.0.iter().enumerate() {
        let Choice { lane, runs, .. } = choices[position];
        for &child in &outer.children {
            let (inherited, var) = (search.inherited(child, lane), loops.0[child].var);
            let takes_lanes = search.best(child, inherited).1;
            let lane = if takes_lanes { var } else { inherited };
            choices[child] =
                Choice { lane, takes_lanes, runs: runs * search.steps(child, takes_lanes) };
        }
    }
    choices
}

struct Search<'a> {
    costs: &'a Costs<'a, 'a>,
    loops: &'a Loops<'a>,
    serial: &'a BTreeSet<Origin>,
    known: HashMap<(usize, Option<Var>), (f64, bool)>,
}

impl Search<'_> {
    fn inherited(&self, position: usize, lane: Option<Var>) -> Option<Var> {
        lane.filter(|&lane| self.loops.0[position].follows(&self.costs.program.graph, lane))
    }

    fn steps(&self, position: usize, takes_lanes: bool) -> f64 {
        let var = self.loops.0[position].var.expect("a loop has a variable");
        if takes_lanes { self.costs.typical_vectors(var) } else { self.costs.typical_steps(var) }
    }

    /// The least cost of a whole loop, and whether it takes the lanes for that.
    fn best(&mut self, position: usize, inherited: Option<Var>) -> (f64, bool) {
        if let Some(&known) = self.known.get(&(position, inherited)) {
            return known;
        }
        let (graph, body) = (&self.costs.program.graph, &self.loops.0[position]);
        let mut best = (self.steps(position, false) * self.step(position, inherited), false);
        let is_pinned = regrouped(graph, body).any(|origin| self.serial.contains(&origin));
        let is_across_rows = body.var == self.costs.program.batch && !body.children.is_empty();
        let is_barred = is_pinned || (is_across_rows && self.costs.rows == Rows::Few);
        if inherited.is_none() && !is_barred && self.loops.can_take_lanes(graph, position) {
            let folding = HORIZONTAL * body.owners.len() as f64;
            let cost = self.steps(position, true) * self.step(position, body.var) + folding;
            let is_forced = self.costs.rows == Rows::Short && body.var == self.costs.program.batch;
            if cost < best.0 || is_forced {
                best = (cost, true);
            }
        }
        self.known.insert((position, inherited), best);
        best
    }

    fn step(&mut self, position: usize, lane: Option<Var>) -> f64 {
        let body = &self.loops.0[position];
        let is_usual = |child: &&usize| self.loops.0[**child].is_fallback == body.is_fallback;
        let children: Vec<usize> = body.children.iter().filter(is_usual).copied().collect();
        let inner =
            children.into_iter().map(|child| self.best(child, self.inherited(child, lane)).0);
        inner.sum::<f64>() + self.costs.step(body, lane)
    }
}

fn plan(costs: &Costs, loops: &Loops, choices: &[Choice], nests: usize) -> Plan {
    let mut plan =
        Plan { nests: vec![None; nests], work: work(costs, loops, choices, 0), ..Plan::default() };
    for (body, _) in loops.0.iter().zip(choices).filter(|(_, choice)| choice.takes_lanes) {
        plan.nodes.extend(body.owners.iter().filter_map(|&owner| Some((owner, body.var?))));
        body.nests.iter().for_each(|&nest| plan.nests[nest] = body.var);
        plan.across_rows |= body.var == costs.program.batch && !body.children.is_empty();
    }
    plan
}

fn work(costs: &Costs, loops: &Loops, choices: &[Choice], position: usize) -> Work {
    let (body, choice) = (&loops.0[position], choices[position]);
    let counted = body.var.filter(|&var| Some(var) != costs.program.batch);
    let folded = body.children.iter().filter(|&&child| choices[child].takes_lanes);
    let folding =
        HORIZONTAL * folded.map(|&child| loops.0[child].owners.len()).sum::<usize>() as f64;
    // The driver counts a stage's work for each row, and what lies outside the rows is not that.
    let is_per_tile = |&child: &usize| loops.0[child].var == costs.program.batch;
    let is_counted = position > 0 || !body.children.iter().any(is_per_tile);
    Work {
        var: counted.filter(|&var| costs.program.graph.has_static_range(var)),
        typical_steps: counted.map_or(1.0, |var| costs.fewest_likely_steps(var)),
        share: if choice.takes_lanes { 1.0 / LANES } else { 1.0 },
        cycles_per_step: if is_counted { costs.step(body, choice.lane) + folding } else { 0.0 },
        inner: body
            .children
            .iter()
            .filter(|&&child| !loops.0[child].is_fallback)
            .map(|&child| work(costs, loops, choices, child))
            .collect(),
    }
}
