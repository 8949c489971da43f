//! Every access to every dtype, through every kind of place, against a model on a copy of the bytes.
//!
//! The lanes that are on lie against a page that faults, so a stray read fails as a stray write does.

use std::any::type_name;

use fastrand::Rng;
use opsmith_kernel::abi::DType;
use opsmith_kernel::simd::{Integer, Real, Vector};
use opsmith_kernel::view::*;

use crate::elements::{bits, decode, decode_int, encode, encode_int, is_float};
use crate::guarded::Guarded;
use crate::lanes::{floats, ints, lanes_of, round_to, same};
use crate::samples::{edges, integer};

/// How many bytes beside a guard page a case uses.
const WINDOW: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    At,
    Row,
    Line,
    Scattered,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Load,
    LoadInt,
    Store,
    StoreInt,
    StoreTruncated,
    Add,
    AddInt,
}

#[derive(Debug)]
struct Case {
    dtype: DType,
    place: Place,
    action: Action,
    lanes: u32,
    stride: i64,
    step: i64,
    /// Of each lane. Those that are off may be anywhere.
    subscripts: Vec<i64>,
    floats: Vec<f64>,
    ints: Vec<i64>,
}

/// Runs a case on a tensor whose first element is at the address, and leaves what it loads in the case.
type Runner = unsafe fn(&mut Case, *mut u8);

#[test]
fn accesses_match_the_model() {
    fn check<V: Vector>() {
        macro_rules! elements {
            ($($element:ident)*) => {$(
                let (name, dtype) = (type_name::<V>(), $element::DTYPE);
                exercise(name, V::COUNT, V::DOUBLE, dtype, true, run::<V, Dense<$element>>);
                exercise(name, V::COUNT, V::DOUBLE, dtype, false, run::<V, Any>);
            )*};
        }
        elements!(Bool I8 U8 I16 I32 I64 F16 BF16 F32 F64);
    }
    on_each_vector!(check());
}

#[test]
fn a_view_may_have_no_axes() {
    let mut value = 1.5f64;
    let view = View::<Any, 0>::new((&raw mut value).cast(), DType::Float64, []);
    // SAFETY: the view is of that one element.
    unsafe { view.at([]).add(view.at([]).load::<f64>()) };
    assert_eq!(value, 3.0);
}

unsafe fn run<V: Vector, A: Access>(case: &mut Case, data: *mut u8) {
    // The outer subscript is not zero, so that its stride is tested too.
    let view = View::<A, 2>::new(data.wrapping_sub(3 * 1001), case.dtype, [1001, case.stride]);
    let (index, lanes) = ([3, case.subscripts[0]], lanes_of::<V>(case.lanes));
    macro_rules! act {
        ($place:expr, $R:ty) => {{
            let (mut x, mut whole): ($R, <$R as Real>::Int) =
                (floats(|k| case.floats[k]), ints(|k| case.ints[k]));
            // SAFETY: the caller has put the lanes that are on inside its memory.
            unsafe {
                match case.action {
                    Action::Load => x = $place.load::<$R>(),
                    Action::LoadInt => whole = $place.load_int::<$R>(),
                    Action::Store => $place.store(x),
                    Action::StoreInt => $place.store_int::<$R>(whole),
                    Action::StoreTruncated => $place.store_truncated(x),
                    Action::Add => $place.add(x),
                    Action::AddInt => $place.add_int::<$R>(whole),
                }
            }
            case.floats = (0..<$R>::COUNT).map(|k| x.get(k)).collect();
            case.ints = whole.as_slice().to_vec();
        }};
    }
    match case.place {
        Place::At => act!(view.at(index), V::Scalar),
        Place::Row => act!(view.row(index, 1, lanes), V),
        Place::Line => act!(view.line(index, [0, case.step], lanes), V),
        Place::Scattered => {
            let subscripts = ints(|k| case.subscripts[k]);
            act!(view.scattered::<V>(index, [None, Some(subscripts)], lanes), V)
        }
    }
}

fn exercise(name: &str, count: usize, double: bool, dtype: DType, dense: bool, runner: Runner) {
    let mut rng = Rng::with_seed(5);
    let mut memory = Guarded::new();
    let edges = edges(double);
    for _ in 0..1000 {
        let mut case = random_case(&mut rng, count, dtype, dense);
        for x in &mut case.floats {
            let value = if rng.bool() { edges[rng.usize(..edges.len())] } else { *x };
            *x = round_to(double && dtype.bytes() > 2, value);
        }
        let on = (0..count).filter(|k| case.lanes >> k & 1 == 1);
        let offsets: Vec<_> = on.map(|k| (k, case.subscripts[k] * case.stride)).collect();
        let lowest = offsets.iter().map(|&(_, offset)| offset).min().unwrap_or(1 << 40);
        let end = offsets
            .iter()
            .map(|&(_, offset)| offset + dtype.bytes() as i64)
            .max()
            .unwrap_or(1 << 40);
        let at_end = rng.bool();
        let origin = if at_end { WINDOW as i64 - end } else { -lowest };
        let window = memory.edge(at_end, WINDOW);
        rng.fill(window);
        if !is_float(dtype) {
            window.iter_mut().for_each(|byte| *byte *= u8::from(rng.bool()));
        }

        let mut wanted_bytes = window.to_vec();
        let (mut wanted_floats, mut wanted_ints) = (vec![0.0; count], vec![0; count]);
        let slot = |offset| (origin + offset) as usize..(origin + offset) as usize + dtype.bytes();
        for &(k, offset) in &offsets {
            let element = &mut wanted_bytes[slot(offset)];
            wanted_floats[k] = decode(dtype, bits(element), double);
            wanted_ints[k] = decode_int(dtype, bits(element));
            let written = model(&case, k, bits(element), double);
            element.copy_from_slice(&written.to_le_bytes()[..dtype.bytes()]);
        }
        // SAFETY: `origin` puts the lanes that are on inside the window.
        unsafe { runner(&mut case, window.as_mut_ptr().wrapping_offset(origin as isize)) };

        // Which NaN is stored does not matter.
        for &(_, offset) in &offsets {
            let is_nan = |bytes: &[u8]| decode(dtype, bits(&bytes[slot(offset)]), true).is_nan();
            if is_nan(window) && is_nan(&wanted_bytes) {
                wanted_bytes[slot(offset)].copy_from_slice(&window[slot(offset)]);
            }
        }
        let loads_match = match case.action {
            Action::Load => {
                case.floats.iter().zip(wanted_floats).all(|(&got, wanted)| same(got, wanted))
            }
            Action::LoadInt => {
                case.ints.iter().zip(wanted_ints).all(|(&got, wanted)| got == wanted)
            }
            _ => true,
        };
        assert!(loads_match && *window == wanted_bytes, "{name}, dense: {dense}, {case:?}");
    }
}

/// An element's bits after lane `k` has acted on it.
fn model(case: &Case, k: usize, before: u64, double: bool) -> u64 {
    let (dtype, x, whole) = (case.dtype, case.floats[k], case.ints[k]);
    match case.action {
        Action::Load | Action::LoadInt => before,
        Action::Store => encode(dtype, x),
        Action::StoreInt => encode_int(dtype, whole),
        Action::StoreTruncated => encode_int(dtype, x as i64),
        Action::Add => encode(dtype, decode(dtype, before, double || dtype == DType::Float64) + x),
        Action::AddInt => before.wrapping_add_signed(whole),
    }
}

fn random_case(rng: &mut Rng, count: usize, dtype: DType, dense: bool) -> Case {
    use Action::*;
    let actions: &[Action] = match dtype {
        DType::Float16 | DType::BFloat16 => &[Load, Store],
        DType::Float32 | DType::Float64 => &[Load, Store, Add],
        DType::Int64 => &[Load, LoadInt, StoreInt, StoreTruncated, AddInt],
        _ => &[Load, LoadInt, StoreInt, StoreTruncated],
    };
    let place = [Place::At, Place::Row, Place::Line, Place::Line, Place::Scattered][rng.usize(..5)];
    let some =
        [0, u32::MAX, u32::MAX, u32::MAX >> rng.u8(..32), u32::MAX << rng.u8(..32), rng.u32(..)];
    let lanes = if place == Place::At { 1 } else { some[rng.usize(..some.len())] };
    let width = dtype.bytes() as i64;
    let strides = [width, width, width, 0, -width, width + 1];
    let stride =
        if dense && place == Place::Row { width } else { strides[rng.usize(..strides.len())] };
    let step = if place == Place::Line { rng.i64(-2..=3) } else { 1 };
    let start = rng.i64(-5..5);
    let subscript = |k: usize| match place {
        Place::Scattered if lanes >> k & 1 == 0 => rng.i64(..),
        Place::Scattered => rng.i64(0..40),
        _ => start + k as i64 * step,
    };
    let subscripts = (0..count).map(subscript).collect();
    let floats = (0..count).map(|_| integer(rng) as f64 + rng.f64()).collect();
    let ints = (0..count).map(|_| integer(rng)).collect();
    let action = actions[rng.usize(..actions.len())];
    Case { dtype, place, action, lanes, stride, step, subscripts, floats, ints }
}
