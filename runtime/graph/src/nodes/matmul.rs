//! `a @ b`. Float matrices go to `matrixmultiply`, and vectors and integers to prims.

use std::sync::OnceLock;

use opsmith_core::Op;
use opsmith_signature::DType;

use super::views::{broadcast, common_shape, reshape, strides_for};
use crate::error::{fail, tuple};
use crate::plan::prim;
use crate::run::{Binding, Context};
use crate::tensor::Dims;
use crate::{Result, Tensor};

/// The multiplications that repay one more thread.
const THREAD_WORK: i64 = 1 << 20;
/// The multiplications that take a prim as long as it takes to set up packed ones.
const PACKING_WORK: i64 = 1 << 11;

pub fn matmul(
    context: &mut Context,
    binding: &mut Option<Box<Binding>>,
    a: &Tensor,
    b: &Tensor,
) -> Result<Tensor> {
    if a.dtype != b.dtype {
        fail!(Type, "matmul: cannot multiply {a:?} and {b:?} without a cast");
    }
    if a.shape.is_empty() || b.shape.is_empty() {
        fail!(Value, "matmul: an operand does not have enough dimensions");
    }
    let wide =
        if matches!(a.dtype, DType::Float16 | DType::BFloat16) { DType::Float32 } else { a.dtype };
    let (mut left, mut right) = (context.cast(a, wide)?, context.cast(b, wide)?);
    if a.shape.len() == 1 {
        insert_axis(&mut left, 0);
    }
    if b.shape.len() == 1 {
        insert_axis(&mut right, 1);
    }
    let ((left_batch, [_, k]), (right_batch, [rows, _])) =
        (split(&left.shape), split(&right.shape));
    let (Some(batch), true) = (common_shape(left_batch, right_batch), k == rows) else {
        fail!(Value, "matmul: the shapes {} and {} do not fit", tuple(&a.shape), tuple(&b.shape));
    };

    let ([m, _], [_, n]) = (split(&left.shape).1, split(&right.shape).1);
    // With one matrix on the right, all the rows on the left can make one product.
    let stacked = right_batch.is_empty().then(|| stack_rows(&left)).flatten();
    let left = stacked.unwrap_or_else(|| left.clone());
    let uses_gemm = wide.is_float() && repays_packing(split(&left.shape).1[0], k, n);
    let product = if uses_gemm {
        by_gemm(context, left, right)?
    } else {
        by_prim(context, binding, left, right)?
    };
    let mut product = reshape(context, &product, batch.iter().copied().chain([m, n]).collect())?;
    for (axis, operand) in [(batch.len() + 1, b), (batch.len(), a)] {
        if operand.shape.len() == 1 {
            product.shape.remove(axis);
            product.strides.remove(axis);
        }
    }
    if !uses_gemm && product.dtype == a.dtype {
        Binding::make_shortcut(binding, &[a, b], &product);
    }
    context.cast(&product, a.dtype)
}

/// Packing a matrix costs more than multiplying it by a vector, or by a tiny matrix.
fn repays_packing(m: i64, k: i64, n: i64) -> bool {
    m > 1 && n > 1 && m.saturating_mul(k).saturating_mul(n.max(16)) > PACKING_WORK
}

/// A batch of matrices as one, if their rows are evenly spaced.
fn stack_rows(x: &Tensor) -> Option<Tensor> {
    let (&columns, rest) = x.shape.split_last().filter(|_| x.count() > 0)?;
    let shape = Dims::from_slice(&[rest.iter().product(), columns]);
    strides_for(x, &shape).map(|strides| x.view(shape, strides))
}

fn by_prim(
    context: &mut Context,
    binding: &mut Option<Box<Binding>>,
    mut a: Tensor,
    mut b: Tensor,
) -> Result<Tensor> {
    static PRIMS: OnceLock<[&Op; 3]> = OnceLock::new();
    let [dot, columns_dot, int_dot] = *PRIMS.get_or_init(|| {
        ["dot", "columns_dot", "int_dot"].map(|name| prim(name).expect("op-defs/prims/ has it"))
    });
    let [_, n] = split(&b.shape).1;
    let (a_rank, b_rank) = (a.shape.len(), b.shape.len());
    let op = if a.dtype.is_float() && n > 1 && b.strides[b_rank - 1] == b.dtype.bytes() as i64 {
        columns_dot
    } else {
        insert_axis(&mut a, a_rank - 1);
        b.shape.swap(b_rank - 2, b_rank - 1);
        b.strides.swap(b_rank - 2, b_rank - 1);
        if a.dtype.is_float() { dot } else { int_dot }
    };
    insert_axis(&mut b, b_rank - 2);
    Binding::call(context, binding, op, &[&a.into(), &b.into()])
}

fn by_gemm(context: &mut Context, a: Tensor, b: Tensor) -> Result<Tensor> {
    let ((a_batch, [m, k]), (b_batch, [_, n])) = (split(&a.shape), split(&b.shape));
    let batch = common_shape(a_batch, b_batch).expect("the shapes have been checked");
    let shape = |core: [i64; 2]| batch.iter().copied().chain(core).collect::<Dims>();
    let a = broadcast(&aligned(context, a)?, &shape([m, k]))?;
    let b = broadcast(&aligned(context, b)?, &shape([k, n]))?;
    let c = Tensor::empty(context.pool, a.dtype, &shape([m, n]))?;

    let work = c.count().saturating_mul(k.max(1));
    context.announce(work / 16);
    let threads = match work / THREAD_WORK {
        0 | 1 => 1,
        most => context.host.threads().min(most as usize),
    };
    // Each thread takes a range of all the matrices' rows, which leaves every sum in its order.
    let rows = c.count() / n;
    let share = (rows as usize).div_ceil(threads) as i64;
    context.host.run_workers(threads, &|worker| {
        let (mut row, stop) = (worker as i64 * share, rows.min((worker as i64 + 1) * share));
        while row < stop {
            let count = (m - row % m).min(stop - row);
            let matrices = [(&a, row % m), (&b, 0), (&c, row % m)];
            // SAFETY: the matrices are aligned, and these rows of the fresh `c` are this thread's.
            unsafe { gemm(a.dtype, [count, k, n], matrices.map(|it| matrix(it.0, row / m, it.1))) };
            row += count;
        }
    });
    Ok(c)
}

/// The first element of a row of one matrix of the batch, and the matrix's strides in elements.
fn matrix(tensor: &Tensor, mut position: i64, row: i64) -> (*mut u8, [isize; 2]) {
    let strides = split(&tensor.strides).1;
    let mut offset = row * strides[0];
    for (length, stride) in tensor.axes().rev().skip(2) {
        (offset, position) = (offset + position % length * stride, position / length);
    }
    let width = tensor.dtype.bytes() as isize;
    (tensor.data().wrapping_offset(offset as isize), strides.map(|it| it as isize / width))
}

/// # Safety
/// The three matrices must be aligned and of these sizes, and the last writable and apart from the others.
unsafe fn gemm(dtype: DType, sizes: [i64; 3], matrices: [(*mut u8, [isize; 2]); 3]) {
    let ([m, k, n], [(a, sa), (b, sb), (c, sc)]) = (sizes.map(|it| it as usize), matrices);
    macro_rules! call {
        ($gemm:path) => {
            $gemm(
                m,
                k,
                n,
                1.0,
                a.cast(),
                sa[0],
                sa[1],
                b.cast(),
                sb[0],
                sb[1],
                0.0,
                c.cast(),
                sc[0],
                sc[1],
            )
        };
    }
    // SAFETY: the caller's promise. With a factor of 0, `c` is not read.
    unsafe {
        match dtype {
            DType::Float64 => call!(matrixmultiply::dgemm),
            _ => call!(matrixmultiply::sgemm),
        }
    }
}

fn aligned(context: &mut Context, x: Tensor) -> Result<Tensor> {
    let bits = x.strides.iter().fold(x.data().addr() as i64, |bits, stride| bits | stride);
    if bits % x.dtype.bytes() as i64 == 0 { Ok(x) } else { context.copy(&x) }
}

/// The batch axes and the last two.
fn split(dims: &[i64]) -> (&[i64], [i64; 2]) {
    let (batch, core) = dims.split_last_chunk().expect("a matrix has two axes");
    (batch, *core)
}

fn insert_axis(x: &mut Tensor, axis: usize) {
    x.shape.insert(axis, 1);
    x.strides.insert(axis, 0);
}
