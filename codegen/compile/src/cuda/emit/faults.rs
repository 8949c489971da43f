//! The checks that the prover could not drop, and the report of the first that fails.

use opsmith_spec::model::Prim;

use super::Emitter;
use super::scope::{Thread, block};
use crate::cuda::measures::Measure;
use crate::loops::graph::{BufferId, NodeId, Ty};
use crate::loops::place::Placer;

/// A place where a kernel can fail. A thread notes only its number, and a value.
#[derive(Clone, PartialEq)]
pub enum FaultSite {
    Index { tensor: String, axis: usize, size: NodeId },
    ZeroDivision,
    NegativeExponent,
}

impl Emitter<'_, '_> {
    pub(super) fn check_subscript(
        &mut self,
        value: NodeId,
        size: NodeId,
        tensor: &str,
        axis: usize,
    ) {
        let index = self.value(value);
        if !self.program.prover.is_in_range(self.graph(), self.scope().facts, value, size) {
            let test = format!("is_outside({index}, {})", self.evaluate(size));
            self.fail_if(&test, FaultSite::Index { tensor: tensor.to_owned(), axis, size }, &index);
        }
    }

    /// Checks for a zero divisor or a negative exponent.
    pub(super) fn check_operand(&mut self, id: NodeId, prim: Prim, operand: NodeId) {
        let (graph, prover, facts) = (self.graph(), &self.program.prover, self.scope().facts);
        let (site, test) = match prim {
            _ if !graph.traits(id).may_fail => return,
            Prim::FloorDiv | Prim::Mod if !prover.is_nonzero(graph, facts, operand) => {
                (FaultSite::ZeroDivision, "==")
            }
            Prim::Pow if !prover.is_at_least(graph, facts, operand, 0) => {
                (FaultSite::NegativeExponent, "<")
            }
            _ => return,
        };
        let value = self.value(operand);
        self.fail_if(&format!("{value} {test} 0"), site, &value);
    }

    fn fail_if(&mut self, test: &str, site: FaultSite, value: &str) {
        let sites = &mut self.shared.sites;
        let position = sites.iter().position(|known| *known == site).unwrap_or_else(|| {
            sites.push(site);
            sites.len() - 1
        });
        let is_postponed = self.scope().thread.fault != self.scopes[0].thread.fault;
        if is_postponed { &mut self.shared.postponed } else { &mut self.fault_sites }
            .insert(position);
        self.leave_if(test, &format!("set({}, {value})", position + 1));
    }

    fn leave_if(&mut self, test: &str, note: &str) {
        let Thread { fault, exit, .. } = self.scope().thread.clone();
        self.push(format!("if ({test}) {{ {fault}.{note}; goto {exit}; }}"));
        self.labels_used.insert(exit);
    }

    pub(super) fn attempt(&mut self, work: NodeId) -> String {
        let [fault, exit] = ["fault", "tried"].map(|name| self.name(name));
        self.open(Some(String::new())).thread =
            Thread { is_alone: true, fault: fault.clone(), exit: exit.clone() };
        self.evaluate(work);
        let lines = self.pop();
        self.push(format!("Fault {fault};"));
        self.scope_mut().lines.extend(lines);
        if self.labels_used.contains(&exit) {
            self.push(format!("{exit}:;"));
        }
        format!("{fault}.postponed()")
    }

    pub(super) fn raise(&mut self, postponed: NodeId) -> String {
        let value = self.value(postponed);
        self.fault_sites.extend(&self.shared.postponed);
        self.leave_if(&format!("{value} != 0"), &format!("recall({value})"));
        "0LL".to_owned()
    }

    /// After a lane loop that a thread may have left at `exit`: all go on, or none does.
    pub(super) fn rejoin(&mut self, exit: &str) -> Vec<String> {
        if !self.labels_used.contains(exit) {
            return Vec::new();
        }
        let outer = self.scope().thread.exit.clone();
        self.labels_used.insert(outer.clone());
        vec![format!("{exit}:"), format!("if (group.any(fault.site != 0)) goto {outer};")]
    }

    /// The end of a kernel that can fail.
    pub(super) fn report(&mut self) {
        if !self.labels_used.contains("done") {
            return;
        }
        let mut cases = Vec::new();
        for position in self.fault_sites.clone() {
            let details = match self.shared.sites[position].clone() {
                FaultSite::ZeroDivision => "kind = ZERO_DIVISION".to_owned(),
                FaultSite::NegativeExponent => "kind = NEGATIVE_EXPONENT".to_owned(),
                FaultSite::Index { tensor, axis, size } => {
                    let size = self.given(size).unwrap_or_else(|| self.measure(size));
                    format!(
                        "name = \"{}\", axis = {}, size = {size}",
                        escaped(&tensor),
                        self.axis(&tensor, axis)
                    )
                }
            };
            cases.push(format!("if (fault.site == {}) {details};", position + 1));
        }
        let start = ["const char* name = \"\";", "int kind = INDEX;", "i64 axis = 0, size = 0;"];
        let end =
            "report(call.grid.report, call.grid.tag, kind, int(axis), fault.value, size, name);";
        let lines = start.map(str::to_owned).into_iter().chain(cases).chain([end.to_owned()]);
        self.printed.prologue.push("Fault fault;".to_owned());
        self.printed.epilogue.push("done:".to_owned());
        self.printed.epilogue.extend(block("if (fault.site != 0)", lines.collect()));
    }

    /// A caller counts the batch axes too.
    fn axis(&mut self, tensor: &str, core_axis: usize) -> String {
        let mut buffers = self.program.buffers.iter();
        match buffers.position(|it| it.temp().is_none() && it.batched && it.name == tensor) {
            Some(id) => {
                let rank = self.parameter(Measure::BatchRank(BufferId(id)), "batch_rank", Ty::Int);
                format!("{rank} + {core_axis}")
            }
            None => core_axis.to_string(),
        }
    }
}

/// The inside of a string literal.
fn escaped(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    text.bytes().map(escape).collect()
}
