//! Where a call's tensors are, in a framework that has them both on the CPU and on CUDA devices.

use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::cuda::Target;
use crate::errors::raise;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Also for a device that opsmith does not know, whose tensors the adapter refuses later.
    Host,
    Cuda(u32),
}

/// That of a call on a CUDA device.
pub struct Placement {
    pub device: u32,
    on_host: SmallVec<[usize; 4]>,
}

impl Placement {
    /// None for a call on the CPU. `place_of` gives None for an argument that is no tensor.
    pub fn find<'py>(
        op: &opsmith_core::Op,
        args: &[Bound<'py, PyAny>],
        place_of: impl Fn(&Bound<'py, PyAny>) -> PyResult<Option<Place>>,
    ) -> PyResult<Option<Self>> {
        let mut places = SmallVec::<[(usize, Option<u32>); 8]>::new();
        for position in op.tensor_positions() {
            places.extend(place_of(&args[position])?.map(|place| match place {
                Place::Host => (position, None),
                Place::Cuda(ordinal) => (position, Some(ordinal)),
            }));
        }
        Self::of(op, &places).map_err(raise)
    }

    /// From each tensor's position, and its CUDA device unless it is on the CPU.
    #[inline]
    pub fn of(
        op: &opsmith_core::Op,
        places: &[(usize, Option<u32>)],
    ) -> opsmith_core::Result<Option<Self>> {
        let device = op.device_of_call(places.iter().copied())?;
        let on_host = places.iter().filter(|place| place.1.is_none()).map(|place| place.0);
        Ok(device.map(|device| Self { device, on_host: on_host.collect() }))
    }

    pub fn target(&self, stream: usize, deterministic: bool) -> Target<'_> {
        Target { device: self.device, stream, deterministic, on_host: &self.on_host }
    }
}
