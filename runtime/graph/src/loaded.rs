//! A saved graph with its weights, ready to call.

use opsmith_core::{Library, Standalone};

use crate::error::fail;
use crate::model::Input;
use crate::{Outcome, Plan, Result, Saved, Value};

pub struct Model {
    plan: Plan,
    /// For each input of the graph, its weight if it has one.
    weights: Vec<Option<Value>>,
    inputs: Vec<Input>,
}

impl Model {
    /// Each library comes with the name that the graph knows it by.
    pub fn new(mut saved: Saved, libraries: &[(&str, &'static Library)]) -> Result<Self> {
        let plan = Plan::new(&saved.graph, libraries)?;
        let names = saved.graph.inputs.iter().map(|input| input.name.as_ref());
        let weights = names.map(|name| saved.weights.remove(name?).map(Value::from));
        let weights: Vec<_> = weights.collect();
        let inputs = saved.graph.inputs.into_iter().zip(&weights);
        let inputs =
            inputs.filter_map(|(input, weight)| weight.is_none().then_some(input)).collect();
        Ok(Self { plan, weights, inputs })
    }

    /// The inputs that are not weights, in the order in which a run takes them.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Takes the inputs that are not weights, and gives the outputs. It refuses a graph that writes
    /// to its inputs or weights.
    pub fn run(&self, inputs: &[Value]) -> Result<Vec<Value>> {
        if !self.plan.written_inputs().is_empty() {
            fail!(Type, "the graph writes to its inputs or weights, so it needs `run_mut`");
        }
        self.outcome(inputs).map(|outcome| outcome.outputs)
    }

    /// As [`Self::run`]. Each input or weight that the graph writes to is replaced by its new value.
    pub fn run_mut(&mut self, inputs: &mut [Value]) -> Result<Vec<Value>> {
        let Outcome { outputs, writes } = self.outcome(inputs)?;
        let mut inputs = inputs.iter_mut();
        let all = self.weights.iter_mut().filter_map(|it| it.as_mut().or_else(|| inputs.next()));
        let mut all: Vec<_> = all.collect();
        for (&position, tensor) in self.plan.written_inputs().iter().zip(writes) {
            *all[position] = tensor.into();
        }
        Ok(outputs)
    }

    fn outcome(&self, inputs: &[Value]) -> Result<Outcome> {
        let wanted = self.inputs.len();
        if inputs.len() != wanted {
            fail!(Type, "the graph takes {wanted} inputs, but got {}", inputs.len());
        }
        let mut inputs = inputs.iter();
        let all = self.weights.iter().filter_map(|it| it.as_ref().or_else(|| inputs.next()));
        self.plan.run(&all.cloned().collect::<Vec<_>>(), &mut Standalone)
    }
}
