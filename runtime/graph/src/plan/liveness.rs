//! Finds where each value dies. Dropping it there is what lets its memory be reused or written over.

use super::{Action, Block, Plan, Slot};

/// Whether something after the point that has been reached, going backwards, reads each slot.
struct Live(Vec<bool>);

pub(super) fn mark(plan: &mut Plan) {
    let mut live = Live(vec![false; plan.slot_count]);
    plan.constants.iter().for_each(|&(slot, _)| live.0[slot] = true);
    live.block(&mut plan.main);
}

impl Live {
    /// Gives the values of outer scopes that are last read in the block.
    fn block(&mut self, block: &mut Block) -> Vec<Slot> {
        block.dead_at_end = self.read(&block.results);
        let mut last_reads = block.dead_at_end.clone();
        for step in block.steps.iter_mut().rev() {
            step.dead = self.define(&step.outs);
            match &mut step.action {
                Action::If(branches) => last_reads.extend(self.branches(branches)),
                Action::While(body, initial) => {
                    // Each step of the loop reads these again.
                    let mut outer = Vec::new();
                    outer_reads(body, body.first_slot, &mut outer);
                    step.dead.extend(self.read(&outer));
                    self.block(body);
                    *initial = self.read(&step.args);
                    last_reads.extend(&*initial);
                }
                _ => {}
            }
            step.dead.extend(self.read(&step.args));
            last_reads.extend(&step.dead);
        }
        block.dead_at_start = self.define(&block.params);
        last_reads.retain(|&slot| slot < block.first_slot);
        last_reads
    }

    /// A value that dies in one branch dies at the start of the other, unless that reads it too.
    fn branches(&mut self, [first, second]: &mut [Block; 2]) -> Vec<Slot> {
        let in_first = self.block(first);
        self.define(&in_first);
        let mut in_either = self.block(second);
        second.dead_at_start = self.read(&in_first);
        self.define(&in_first);
        first.dead_at_start = in_either.iter().copied().filter(|&slot| self.0[slot]).collect();
        self.read(&in_first);
        in_either.extend(&second.dead_at_start);
        in_either
    }

    /// Gives the slots for which this is the last read.
    fn read(&mut self, slots: &[Slot]) -> Vec<Slot> {
        slots.iter().copied().filter(|&slot| !std::mem::replace(&mut self.0[slot], true)).collect()
    }

    /// Gives the slots that nothing reads.
    fn define(&mut self, slots: &[Slot]) -> Vec<Slot> {
        slots.iter().copied().filter(|&slot| !std::mem::take(&mut self.0[slot])).collect()
    }
}

fn outer_reads(block: &Block, below: Slot, found: &mut Vec<Slot>) {
    let args = block.steps.iter().flat_map(|step| &step.args);
    found.extend(args.chain(&block.results).filter(|&&slot| slot < below));
    for step in &block.steps {
        match &step.action {
            Action::If(branches) => branches.iter().for_each(|it| outer_reads(it, below, found)),
            Action::While(body, _) => outer_reads(body, below, found),
            _ => {}
        }
    }
}
