//! Calls an op's CUDA entry on the stand-in driver, which runs its kernels on the host.

use fastrand::Rng;
use opsmith_core::{BoundCall, Mode};
use opsmith_stand_in::Options;

use super::{Launch, Results, arrays, first_difference, refused};
use crate::layout::Buffer;

type Bytes = opsmith_core::Result<Vec<Vec<u8>>>;

impl Launch<'_> {
    /// Runs with the threads in both orders, over different garbage, and then in place. Each run comes
    /// with its description. Those of a deterministic call must give the same bits in both orders.
    pub fn run_on_stand_in(&mut self, rng: &mut Rng) -> Result<Vec<(String, Results)>, String> {
        let forward = Options { device: rng.u32(..2), reversed: false, deterministic: rng.bool() };
        let backward = Options { reversed: true, ..forward };
        let before = self.buffers.clone();
        let mut call = self.call().map_err(refused)?;
        let bound = self.bind(&mut call)?;
        let first = self.queue(&bound, forward, 0xa5)?;
        let second = self.queue(&bound, backward, 0x7f)?;
        if self.buffers != before {
            return Err(format!("with {forward:?}, the call changed an argument"));
        }
        if let (true, Ok(a), Ok(b)) = (forward.deterministic, &first, &second)
            && a != b
        {
            let difference =
                first_difference(self.op.signature(), &arrays(&bound, a), &arrays(&bound, b));
            return Err(format!(
                "with {forward:?}, the two orders give different bits, or an element is not written:\n{difference}"
            ));
        }

        let mut runs = vec![(forward, first, false), (backward, second, false)];
        let either = Options { reversed: rng.bool(), ..forward };
        runs.extend(self.queue_in_place(either)?.map(|bytes| (either, bytes, true)));
        let describe = |(options, bytes, ran_in_place): (Options, Bytes, bool)| {
            let returns = bytes.map(|bytes| arrays(&bound, &bytes)).map_err(|error| vec![error]);
            let results =
                Results { compute: bound.compute(), returns, used_threads: true, ran_in_place };
            (format!("{}with {options:?}", if ran_in_place { "in place, " } else { "" }), results)
        };
        Ok(runs.into_iter().map(describe).collect())
    }

    /// It demands that only the destinations' elements change. None if the op has no `inplace`, or a
    /// destination is broadcast or of another dtype.
    fn queue_in_place(&self, options: Options) -> Result<Option<Bytes>, String> {
        if self.inherited.is_some() || self.op.signature().inplace.is_empty() {
            return Ok(None);
        }
        let mut twin = Self { buffers: self.buffers.clone(), wanted: Vec::new(), ..*self };
        let mut call = twin.call().map_err(refused)?;
        let Ok(bound) = call.bind_in_place_on_device(Mode::default()) else { return Ok(None) };
        let mut outcome =
            twin.queue(&bound, options, 0xa5).map_err(|problem| format!("in place, {problem}"))?;

        let mut wanted = self.buffers.clone();
        for &(result, arg) in &self.op.signature().inplace {
            if bound.destination_of(result.0).is_none() {
                continue;
            }
            let array = self.args[arg.0].tensor().expect("a tensor");
            let (got, wanted) =
                twin.buffers[arg.0].as_mut().zip(wanted[arg.0].as_mut()).expect("a tensor");
            let bytes = got.load(&array.shape, array.dtype.bytes());
            wanted.store(&array.shape, bytes.chunks(array.dtype.bytes()));
            if let Ok(results) = &mut outcome {
                results[result.0] = bytes;
            }
        }
        match twin.buffers.iter().zip(&wanted).position(|(got, wanted)| got != wanted) {
            Some(at) => {
                Err(format!("in place, with {options:?}, stray bytes of argument {at} change"))
            }
            None => Ok(Some(outcome)),
        }
    }

    fn queue(&mut self, bound: &BoundCall, options: Options, garbage: u8) -> Result<Bytes, String> {
        let arguments: Vec<_> = self.buffers.iter_mut().flatten().map(Buffer::region).collect();
        let outcome = self.with_results(bound, garbage, |memory, mut regions| {
            regions.extend(arguments);
            // SAFETY: the buffers outlive the call, and each result has its own, of its size.
            unsafe { opsmith_stand_in::run(bound, memory, &regions, options) }
        });
        outcome.map_err(|problem| format!("with {options:?}: {problem}"))
    }
}
