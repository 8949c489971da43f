//! A launch's parameter, as the structs of `shim.cuh` lay it out.

use opsmith_kernel::abi::FaultKind;
use opsmith_kernel::cuda::{Batch, Outcome, Queue};
use opsmith_kernel::strided::count;

use super::places::Place;
use super::refusal;

/// The batch axes that the parameter itself holds.
const NEAR_AXES: usize = 3;
/// The words of a tensor, apart from those of its core axes.
const TENSOR_WORDS: usize = NEAR_AXES + 3;
const MOST_WORDS: usize = 512;

/// `sizes` is the address of the sizes that the kernel finds.
pub fn words(
    queue: &Queue,
    shape: &[i64],
    is_ordered: bool,
    places: &[Place],
    sizes: u64,
) -> Outcome<Vec<u64>> {
    let batch = Batch::merge(shape, places.iter().filter_map(Place::tensor).map(|it| &it.view));
    let (device, rank) = (queue.device(), batch.lengths.len());
    let mut words = vec![device.report, device.tag];
    words.extend([count(shape) as u64, rank as u64, is_ordered.into()]);
    words.extend(near(&batch.lengths));

    for place in places {
        match place {
            Place::Nothing => {}
            Place::Attribute(value) => {
                words.extend([value.is_some().into(), value.unwrap_or(0) as u64]);
            }
            Place::Absent { core_rank } => {
                words.resize(words.len() + TENSOR_WORDS + 2 * core_rank, 0);
            }
            Place::Tensor(tensor) => {
                let mut view = tensor.view.clone();
                batch.apply(&mut view);
                let steps = &view.strides[..rank];
                let flags = 1 | u64::from(tensor.is_wanted) << 8 | (view.dtype as u64) << 16;
                words.extend([view.address, flags].into_iter().chain(near(steps)));
                let far = batch.lengths.iter().zip(steps).rev().skip(NEAR_AXES);
                let far = far.flat_map(|(length, step)| [length, step].map(|it| it.to_le_bytes()));
                words.push(queue.upload(&far.flatten().collect::<Vec<_>>())?);
                words.extend(tensor.shape.iter().chain(&tensor.strides).map(|&it| it as u64));
            }
        }
    }
    words.push(sizes);
    if words.len() > MOST_WORDS {
        let problem = "it has too many tensors and axes for the 4 kB of a CUDA kernel's parameters";
        return Err(refusal(FaultKind::BadType, problem.to_owned()));
    }
    Ok(words)
}

/// The innermost axes, innermost first.
fn near(axes: &[i64]) -> impl Iterator<Item = u64> {
    axes.iter().rev().map(|&it| it as u64).chain([0; NEAR_AXES]).take(NEAR_AXES)
}
