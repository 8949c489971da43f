//! Loads and stores of single elements, with the checks that their subscripts still need.

use super::{Emitter, type_name};
use crate::loops::graph::{BufferId, Fold, NodeId};
use crate::loops::place::Placer;
use crate::loops::program::Write;

impl Emitter<'_, '_> {
    pub(super) fn load(&mut self, id: NodeId, buffer: BufferId, subscripts: &[NodeId]) -> String {
        let ty = type_name(self.graph().ty(id));
        if self.kernel.storage.registers.contains_key(&buffer) {
            return format!("{ty}({})", self.held[&buffer]);
        }
        self.load_from_pack(id, buffer, subscripts).unwrap_or_else(|| {
            let place = self.place(buffer, subscripts).join(", ");
            format!("{}.load<{ty}>({place})", self.tensor(buffer))
        })
    }

    /// Gives `value`, and stores it.
    pub(super) fn keep(
        &mut self,
        buffer: BufferId,
        subscripts: Vec<NodeId>,
        value: NodeId,
    ) -> String {
        self.store(&Write::store(buffer, subscripts, value));
        self.value(value)
    }

    pub(super) fn store(&mut self, write: &Write) {
        let (buffer, value) = (write.buffer, self.value(write.value));
        if let Some(&is_needed_later) = self.kernel.storage.registers.get(&buffer) {
            self.push(format!("{} = {value};", self.held[&buffer]));
            if !is_needed_later {
                return;
            }
        }
        if self.kernel.shares.contains_key(&buffer) {
            return self.add_to_share(buffer, &value);
        }
        if self.store_in_pack(write, &value) {
            return;
        }
        self.has_loose_store |= self.scopes.iter().any(|scope| scope.packs.is_some());
        let method = match (write.fold, self.kernel.is_atomic) {
            (None, _) => "store".to_owned(),
            (Some(Fold::Sum), true) => "scatter".to_owned(),
            (Some(Fold::Sum), false) => "add".to_owned(),
            (Some(fold), true) => format!("scatter_best<{}>", fold == Fold::Max),
            (Some(fold), false) => format!("keep_best<{}>", fold == Fold::Max),
        };
        let args = [vec![value], self.place(buffer, &write.subscripts)].concat().join(", ");
        let is_parted = !self.kernel.parted.is_empty();
        let guard = match self.scope().thread.is_alone {
            true => "",
            false if is_parted => "if (group.lane == 0 && call.grid.phase != PARTIAL) ",
            false => "if (group.lane == 0) ",
        };
        let tensor = self.tensor(buffer);
        self.push(format!("{guard}{tensor}.{method}({args});"));
    }

    /// The subscripts of an element in memory, once they are known to be in range.
    fn place(&mut self, buffer: BufferId, subscripts: &[NodeId]) -> Vec<String> {
        (0..subscripts.len()).map(|axis| self.subscript(buffer, subscripts, axis)).collect()
    }

    pub(super) fn subscript(
        &mut self,
        buffer: BufferId,
        subscripts: &[NodeId],
        axis: usize,
    ) -> String {
        let target = self.program.buffer(buffer).clone();
        let index = self.evaluate(subscripts[axis]);
        if let Some(core_axis) = axis.checked_sub(target.batched.into()) {
            self.check_subscript(subscripts[axis], target.shape[axis], &target.name, core_axis);
        }
        match target.temp().and_then(|temp| temp.ring) {
            Some((ring, steps)) if ring == axis => format!("{index} & {}", steps - 1),
            _ => index,
        }
    }

    /// What holds a buffer's address and strides.
    pub(super) fn tensor(&mut self, buffer: BufferId) -> String {
        if let Some(local) =
            self.held.get(&buffer).filter(|_| self.kernel.storage.locals.contains_key(&buffer))
        {
            return local.clone();
        }
        if !self.printed.tensors.contains_key(&buffer) {
            let name = self.name(&self.program.buffer(buffer).name.clone());
            self.printed.tensors.insert(buffer, name);
        }
        format!("call.{}", self.printed.tensors[&buffer])
    }
}
