//! Calls a compiled op through the runtime, and checks what holds for every call.

mod cuda;

use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;
use opsmith_core::{BoundCall, Call, Caller, Mode, Op, run_on_pool};
use opsmith_reference::{Array, Data, Value};
use opsmith_signature::{DType, Signature};

use crate::layout::{Buffer, decode};
use crate::valgrind;

/// The arguments of a call, in memory.
pub struct Launch<'a> {
    op: &'a Op,
    args: &'a [Value],
    buffers: Vec<Option<Buffer>>,
    /// How many elements each result is off a cache line.
    offset: usize,
    /// For a gradient, the forward call's compute type.
    inherited: Option<DType>,
    pub wanted: Vec<bool>,
}

pub struct Results {
    pub compute: DType,
    /// The returns, or what the call raised on one thread and on three.
    pub returns: Result<Vec<Option<Array>>, Vec<opsmith_core::Error>>,
    pub used_threads: bool,
    pub ran_in_place: bool,
}

impl<'a> Launch<'a> {
    pub fn new(op: &'a Op, args: &'a [Value], inherited: Option<DType>, rng: &mut Rng) -> Self {
        let dense = rng.u8(..5) < 3;
        let lay_out = |value: &Value| {
            let dense = dense || rng.u8(..3) == 0;
            Some(Buffer::holding(value.tensor()?, dense, rng))
        };
        let buffers = args.iter().map(lay_out).collect();
        let all_wanted = inherited.is_none() || rng.bool();
        let wanted = op.signature().returns.iter().map(|_| all_wanted || rng.bool()).collect();
        Self { op, args, buffers, offset: rng.usize(..2), inherited, wanted }
    }

    /// Runs on one thread and on three, over different garbage, and demands the same bits.
    pub fn run(&mut self) -> Result<Results, String> {
        let before = self.buffers.clone();
        let mut call = self.call().map_err(refused)?;
        let bound = self.bind(&mut call)?;
        let mut three = Threads { count: 3, used: false };
        let alone = self.run_once(&bound, &mut Threads { count: 1, used: false }, 0xa5)?;
        let shared = self.run_once(&bound, &mut three, 0x7f)?;
        if self.buffers != before {
            return Err("the call changed an argument".into());
        }
        let mut ran_in_place = false;
        let returns = match (alone, shared) {
            (Ok(alone), Ok(shared)) => {
                let returns = arrays(&bound, &alone);
                if alone != shared {
                    return Err(format!(
                        "one thread and three give different bits, or an element is not written:\n{}",
                        first_difference(self.op.signature(), &returns, &arrays(&bound, &shared))
                    ));
                }
                ran_in_place = self.inherited.is_none() && self.run_in_place(&alone)?;
                Ok(returns)
            }
            (Err(alone), Err(shared)) => Err(vec![alone, shared]),
            (Err(error), _) | (_, Err(error)) => {
                return Err(format!("only with some numbers of threads, it raises: {error}"));
            }
        };
        Ok(Results { compute: bound.compute(), returns, used_threads: three.used, ran_in_place })
    }

    /// Demands the bits of the plain call, and no change to any other byte. False if the op has no
    /// `inplace`, or a destination is broadcast or of another dtype.
    fn run_in_place(&self, expected: &[Vec<u8>]) -> Result<bool, String> {
        let mut twin = Self { buffers: self.buffers.clone(), wanted: Vec::new(), ..*self };
        let mut call = twin.call().map_err(|error| error.to_string())?;
        let pairs = &self.op.signature().inplace;
        // SAFETY: the buffers are this function's own, and outlive the call.
        let bound = unsafe { call.bind_in_place(Mode::default()) };
        let Some(bound) = bound.ok().filter(|_| !pairs.is_empty()) else { return Ok(false) };
        let fresh = self.run_once(&bound, &mut Threads { count: 3, used: false }, 0xa5)?;
        let fresh = fresh.map_err(|error| format!("only in place, it raises: {error}"))?;

        let mut wanted = self.buffers.clone();
        for (position, bytes) in expected.iter().enumerate() {
            let Some(at) = bound.destination_of(position) else {
                if *bytes != fresh[position] {
                    return Err(format!("in place, return {position} differs"));
                }
                continue;
            };
            let (array, buffer) =
                self.args[at].tensor().zip(wanted[at].as_mut()).expect("a tensor");
            buffer.store(&array.shape, bytes.chunks(array.dtype.bytes()));
        }
        match twin.buffers.iter().zip(&wanted).position(|(got, wanted)| got != wanted) {
            Some(at) => Err(format!("in place, argument {at} ends up with the wrong bytes")),
            None => Ok(true),
        }
    }

    fn bind<'c>(&self, call: &'c mut Call) -> Result<BoundCall<'c>, String> {
        let bound = match self.inherited {
            Some(compute) => call.bind_gradient(compute, &self.wanted),
            None => call.bind(),
        };
        bound.map_err(refused)
    }

    fn call(&mut self) -> opsmith_core::Result<Call<'a>> {
        let mut call = Call::new(self.op);
        let signature = self.op.signature();
        for (at, value) in self.args.iter().enumerate() {
            match (value, &mut self.buffers[at]) {
                (Value::Tensor(array), Some(buffer)) => {
                    let (data, lengths) = (buffer.data(), array.shape.iter().map(|&n| n as i64));
                    call.push_array(
                        data,
                        array.dtype,
                        lengths.zip(buffer.strides.iter().copied()),
                    )?;
                }
                (Value::Choice(choice), _) => {
                    let text = signature.choices(&signature.args[at]).nth(*choice);
                    call.push_text(text.expect("it is one of the choices"))?
                }
                (Value::Bool(value), ..) => call.push_bool(*value),
                (Value::Int(value), ..) => call.push_int(*value),
                (Value::Float(value), ..) => call.push_float(*value),
                _ => call.push_none(),
            }
        }
        Ok(call)
    }

    fn run_once(
        &self,
        bound: &BoundCall,
        threads: &mut Threads,
        garbage: u8,
    ) -> Result<opsmith_core::Result<Vec<Vec<u8>>>, String> {
        // SAFETY: the arguments' buffers outlive the call, and each result has its own, of its size.
        self.with_results(bound, garbage, |memory, _| Ok(unsafe { bound.run(memory, threads) }))
    }

    /// Gives `run` a pointer and a region for each result, and returns the bytes that it wrote.
    fn with_results(
        &self,
        bound: &BoundCall,
        garbage: u8,
        run: impl FnOnce(&[*mut u8], Vec<Range<*mut u8>>) -> Result<opsmith_core::Result<()>, String>,
    ) -> Result<opsmith_core::Result<Vec<Vec<u8>>>, String> {
        let sizes =
            bound.results().map(|ty| ty.map_or((0, 0), |ty| (ty.bytes(), ty.dtype.bytes())));
        let allocate =
            |(bytes, width)| (Buffer::for_result(bytes, self.offset * width, garbage), bytes);
        let mut results: Vec<_> = sizes.map(allocate).collect();
        let memory: Vec<_> = results.iter_mut().map(|(buffer, _)| buffer.data()).collect();
        let buffers = self.buffers.iter().flatten().chain(results.iter().map(|(buffer, _)| buffer));
        let (fences, errors) =
            (buffers.map(Buffer::fences).collect::<Vec<_>>(), valgrind::errors());
        let outcome =
            run(&memory, results.iter_mut().map(|(buffer, _)| buffer.region()).collect())?;
        drop(fences);
        if valgrind::errors() > errors {
            return Err("valgrind has seen errors, which are above".into());
        }
        let results = results.iter_mut().map(|(buffer, bytes)| buffer.result(*bytes, garbage));
        let results: Vec<_> = results.collect::<Option<_>>().ok_or("it wrote outside a result")?;
        Ok(outcome.map(|()| results))
    }

    pub fn describe(&self) -> String {
        let mut text = describe(self.op.signature(), self.args);
        for (arg, buffer) in self.op.signature().args.iter().zip(&self.buffers) {
            if let Some(Buffer { start, strides, .. }) = buffer {
                let (name, offset) = (&arg.name, start % 64);
                _ = write!(text, "\n  {name} has byte strides {strides:?} and offset {offset}");
            }
        }
        format!("{text}\n  wanted: {:?}", self.wanted)
    }
}

/// A call as text, with the first elements of each tensor.
pub fn describe(signature: &Signature, args: &[Value]) -> String {
    const SHOWN: usize = 48;
    let mut text = format!("in this call of {}:", signature.name);
    for (arg, value) in signature.args.iter().zip(args) {
        let value = match value {
            Value::Tensor(array) => {
                let shown = array.len().min(SHOWN);
                let elements = match &array.data {
                    Data::Int(values) => format!("{:?}", &values[..shown]),
                    Data::Float(values) => format!("{:?}", &values[..shown]),
                };
                let more = if shown < array.len() { " ..." } else { "" };
                format!("{}{:?} {elements}{more}", array.dtype.name(), array.shape)
            }
            other => format!("{other:?}"),
        };
        _ = write!(text, "\n  {} = {value}", arg.name);
    }
    text
}

fn refused(error: opsmith_core::Error) -> String {
    format!("the runtime refused the call: {error}")
}

fn arrays(bound: &BoundCall, results: &[Vec<u8>]) -> Vec<Option<Array>> {
    let array = |(ty, bytes): (Option<opsmith_core::ResultType>, &Vec<u8>)| {
        let shape: Vec<_> = ty?.shape.iter().map(|&length| length as usize).collect();
        Some(decode(bytes, ty?.dtype, &shape))
    };
    bound.results().zip(results).map(array).collect()
}

fn first_difference(signature: &Signature, a: &[Option<Array>], b: &[Option<Array>]) -> String {
    let mut tally = crate::compare::Tally::default();
    let wanted = vec![true; a.len()];
    let difference = tally.returns(signature, a, b, &wanted).err();
    difference.unwrap_or_else(|| "they differ in the bits of a zero or a NaN".into())
}

struct Threads {
    count: usize,
    used: bool,
}

impl Caller for Threads {
    fn threads(&mut self) -> usize {
        self.count
    }

    fn run_workers(&mut self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        self.used = true;
        run_on_pool(count, work);
    }

    fn wants_exact_scratch(&self) -> bool {
        valgrind::is_running()
    }
}
