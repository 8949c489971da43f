//! Reductions: by one thread, by a group, or by several groups and a second launch.

use super::scope::block;
use super::{Emitter, Order, type_name};
use crate::loops::graph::{Fold, Node, NodeId, Operation};
use crate::loops::place::Placer;

struct Accumulator {
    id: NodeId,
    name: String,
    /// The term, or its two factors.
    operands: Vec<NodeId>,
}

impl Emitter<'_, '_> {
    /// Computes a reduction, and in the same loop those of the `others` that can run with it.
    pub(super) fn reduce_with(&mut self, id: NodeId, others: &[NodeId]) -> String {
        let order @ (var, is_spread, is_parted) = self.order(id);
        let mut members = vec![id];
        for &other in others {
            let is_alike = self.order(other) == order && !self.is_known(other, self.level());
            if is_alike && !members.iter().any(|&member| self.graph().contains(other, member)) {
                members.push(other);
            }
        }
        let accumulators: Vec<_> =
            members.into_iter().map(|it| self.accumulator(it, order)).collect();
        let mut lines = self.reduction_loop(order, &accumulators);
        let first_part = self.printed.parted.map_or(0, |parted| parted.0);
        let partial = |this: &Self, at: usize, part: &str| {
            let ty = type_name(this.graph().ty(accumulators[at].id));
            format!("call.grid.partial<{ty}>({}, {part}, point)", first_part + at)
        };
        if is_parted {
            self.printed.parted = Some((first_part + accumulators.len(), var));
            let add = |(at, Accumulator { name, .. }): (usize, &Accumulator)| {
                format!("{name}.add({}), {name}.step(1);", partial(self, at, "other"))
            };
            let header =
                "for (u64 other = group.lane; other < call.grid.parts; other += group.size)";
            let finish = block(header, accumulators.iter().enumerate().map(add).collect());
            let mut both = block("if (call.grid.phase == FINISH)", finish);
            both.pop();
            lines = [both, block("} else", lines)].concat();
        }
        self.scope_mut().lines.extend(lines);

        for (at, Accumulator { id, name, .. }) in accumulators.iter().enumerate() {
            let total = match (is_spread, is_parted) {
                (true, _) => format!("group.fold({name})"),
                (false, true) => {
                    format!("call.grid.phase == FINISH ? group.fold({name}) : {name}.value()")
                }
                (false, false) => format!("{name}.value()"),
            };
            let value = self.bind(*id, &total);
            if is_parted {
                let partial = partial(self, at, "part");
                self.push(format!(
                    "if (group.lane == 0 && call.grid.phase == PARTIAL) {partial} = {value};"
                ));
            }
            self.scope_mut().values.insert(*id, (value, Vec::new()));
        }
        self.value(id)
    }

    fn order(&self, id: NodeId) -> Order {
        let is_serial = |id: &NodeId| {
            self.graph().order_sensitive(*id).is_some_and(|it| self.shared.serial.contains(&it))
        };
        let is_together = !self.scope().thread.is_alone && !is_serial(&id);
        let parted = &self.kernel.parted;
        let is_parted = parted.contains(&id) && !parted.iter().any(is_serial);
        let var = self.graph().node(id).binders()[0];
        (var, is_together && self.kernel.spread.contains(&id), is_together && is_parted)
    }

    fn accumulator(&mut self, id: NodeId, order: Order) -> Accumulator {
        let Node::Reduce { fold, term, .. } = *self.graph().node(id) else {
            unreachable!("not a reduction")
        };
        if let Some(origin) = self.graph().order_sensitive(id) {
            self.printed.orders.insert((origin, (order.1 || order.2).then_some(order)));
        }
        let name = self.name(fold.name());
        self.push(format!("{fold:?}<{}> {name};", type_name(self.graph().ty(id))));
        let operands = match self.graph().node(term) {
            Node::Apply(Operation::Product, factors) if fold == Fold::Sum => factors.clone(),
            _ => vec![term],
        };
        Accumulator { id, name, operands }
    }

    fn reduction_loop(
        &mut self,
        (var, is_spread, is_parted): Order,
        accumulators: &[Accumulator],
    ) -> Vec<String> {
        let exit = is_spread.then(|| {
            let threads = match is_parted {
                true => ["part * group.size + group.lane", "call.grid.parts * group.size"],
                false => ["group.lane", "group.size"],
            };
            self.open_lanes(var, threads)
        });
        if !is_spread && is_parted {
            let ([start, stop], turns, index) =
                (self.bounds(var), self.name("turns"), self.index_name(var));
            let header = format!(
                "for (SingleTurns {turns}({start}, {stop}, part, call.grid.parts); {turns}.remain(); {turns}.advance())"
            );
            self.open_with_index(Some(header), var, index.clone());
            self.push(self.index_line(var, &index, &format!("{turns}.first()")));
        } else if !is_spread {
            self.open_loop(var, None);
        }
        self.prepare(accumulators.iter().flat_map(|accumulator| accumulator.operands.clone()));
        for Accumulator { name, operands, .. } in accumulators {
            let values: Vec<String> = operands.iter().map(|&operand| self.value(operand)).collect();
            self.push(format!("{name}.add({});", values.join(", ")));
        }
        let terms = if is_spread { "WIDTH" } else { "1" };
        let steps: Vec<_> =
            accumulators.iter().map(|it| format!("{}.step({terms});", it.name)).collect();
        let Some(exit) = exit else {
            self.scope_mut().lines.extend(steps);
            return self.pop();
        };
        [self.close_packs(steps), self.rejoin(&exit)].concat()
    }
}
