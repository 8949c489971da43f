//! Checks one case: each op on a series of calls, and each call's gradients, to every order.

use fastrand::Rng;
use opsmith_compile::gradient::differentiate;
use opsmith_compile::{cpu, cuda};
use opsmith_core::Library;
use opsmith_reference::{
    Array, Error, Outcome, Value, directional_derivative, explore, gradient_args,
};
use opsmith_signature::DType::{self, BFloat16, Float16, Float32, Float64};
use opsmith_spec::model::Op;
use opsmith_spec::{Source, print, render};

use crate::calls::{self, Scale, Trial};
use crate::case::Case;
use crate::compare::Tally;
use crate::kernel::{Launch, Results, describe};
use crate::valgrind;

/// The calls of a compiled op, smallest first, so that a failure shows a small one.
const KERNEL_CALLS: [(Scale, &[DType]); 4] = [
    (
        Scale::Tiny,
        &[Float64, Float64, Float64, Float64, Float64, Float32, Float32, BFloat16, Float16],
    ),
    (Scale::Ragged, &[Float64, Float64, Float64, Float32, Float32, Float32, BFloat16, Float16]),
    (Scale::ManyElements, &[Float32]),
    (Scale::OneBigElement, &[Float64]),
];

const INTERPRETER_CALLS: [(Scale, &[DType]); 1] = [(Scale::Tiny, &[Float64; 12])];

/// Emitting code costs far less than compiling it, so more cases get that far.
const CASES_FOR_ONE_EMITTED: u64 = 5;

const MAX_GRADIENT_STEPS: u64 = 20_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Device {
    Cpu,
    /// The stand-in for a CUDA device.
    Cuda,
}

/// Checks the kernels in `library`. Without one, checks the derived gradients and the printed specs.
pub fn case(
    case: &Case,
    library: Option<&Library>,
    device: Device,
    tally: &mut Tally,
) -> Result<(), String> {
    let written = check(&case.sources)?;
    let count = written.len();
    let ops = differentiate(written).map_err(|errors| render(&errors, &case.sources, false))?;
    if library.is_none() && case.seed.is_multiple_of(CASES_FOR_ONE_EMITTED) {
        ops.iter().try_for_each(emit)?;
    }
    let (reprinted, schedule) = match library {
        // Large calls would take minutes. The lowered thresholds split small ones in the same ways.
        Some(_) if valgrind::is_running() => (Vec::new(), &KERNEL_CALLS[..2]),
        Some(_) => (Vec::new(), &KERNEL_CALLS[..]),
        None => (reprint(&ops)?, &INTERPRETER_CALLS[..]),
    };
    for op in ops[..count].iter().filter(|op| op.signature.is_exported()) {
        let rng = Rng::with_seed(case.seed).fork();
        let mut verifier =
            Verifier { ops: &ops, reprinted: &reprinted, library, device, tally, rng };
        let calls_before = verifier.tally.calls;
        for &(scale, dtypes) in schedule {
            let has_batch = scale != Scale::ManyElements || op.signature.is_batched();
            let scale = if has_batch { scale } else { Scale::OneBigElement };
            for &dtype in dtypes {
                if let Some(trial) = calls::draw(op, scale, dtype, &mut verifier.rng) {
                    verifier.call(op, &trial, &trial.args, None)?;
                }
            }
        }
        if tally.calls == calls_before {
            return Err(format!("found no call that {} accepts", op.signature.name));
        }
    }
    Ok(())
}

fn check(sources: &[Source]) -> Result<Vec<Op>, String> {
    opsmith_spec::check(sources).map_err(|errors| render(&errors, sources, false))
}

/// Runs both back ends, whose debug builds check the type of each node.
fn emit(op: &Op) -> Result<(), String> {
    match (cpu::emit(op), cuda::emit(op, "op")) {
        (Ok(_), Err(_)) => {
            Err(format!("{} has a kernel for the CPU, but none for CUDA", op.signature.name))
        }
        // Some second derivatives are too large for the CPU too, and their specs are refused.
        _ => Ok(()),
    }
}

fn reprint(ops: &[Op]) -> Result<Vec<Op>, String> {
    let text = ops.iter().map(print::op).collect::<Vec<_>>().join("\n");
    check(&[Source { path: "printed.yaml".into(), text }])
        .map_err(|errors| format!("the printed spec does not check:\n{errors}"))
}

struct Verifier<'a> {
    ops: &'a [Op],
    reprinted: &'a [Op],
    library: Option<&'a Library>,
    device: Device,
    tally: &'a mut Tally,
    rng: Rng,
}

/// What a kernel gave, which its gradient then takes.
struct Compiled {
    compute: DType,
    returns: Vec<Option<Array>>,
}

impl Verifier<'_> {
    /// A kernel's gradient takes the kernel's own results, so `kernel_args` may differ from the trial's.
    fn call(
        &mut self,
        op: &Op,
        trial: &Trial,
        kernel_args: &[Value],
        inherited: Option<DType>,
    ) -> Result<(), String> {
        self.tally.calls += 1;
        let mut compiled = None;
        if let Some(library) = self.library {
            let kernel = library.op(&op.signature.name).map_err(|error| error.to_string())?;
            let mut launch = Launch::new(kernel, kernel_args, inherited, &mut self.rng);
            let verdict = self.kernel(op, &trial.outcome, &mut launch);
            compiled = verdict.map_err(|problem| explain(op, &problem, &launch.describe()))?;
            if compiled.is_none() {
                return Ok(());
            }
        } else {
            let verdict = self.printed(op, trial);
            verdict
                .map_err(|problem| explain(op, &problem, &describe(&op.signature, &trial.args)))?;
        }
        if trial.outcome.observed.faults.is_empty() {
            self.gradient(op, trial, kernel_args, compiled)?;
        }
        Ok(())
    }

    fn kernel(
        &mut self,
        op: &Op,
        expected: &Outcome,
        launch: &mut Launch,
    ) -> Result<Option<Compiled>, String> {
        if self.device == Device::Cpu {
            let results = launch.run()?;
            return self.judge(op, expected, launch, results);
        }
        let mut verdicts = Vec::new();
        for (run, results) in launch.run_on_stand_in(&mut self.rng)? {
            let verdict = self.judge(op, expected, launch, results);
            verdicts.push(verdict.map_err(|problem| format!("{run}: {problem}"))?);
        }
        Ok(verdicts.swap_remove(0))
    }

    fn judge(
        &mut self,
        op: &Op,
        expected: &Outcome,
        launch: &Launch,
        results: Results,
    ) -> Result<Option<Compiled>, String> {
        self.tally.threaded_calls += u64::from(results.used_threads);
        self.tally.in_place_calls += u64::from(results.ran_in_place);
        let all_wanted = !launch.wanted.contains(&false);
        match results.returns {
            Err(errors) => {
                errors.iter().try_for_each(|error| self.tally.error(&expected.observed, error))?;
                Ok(None)
            }
            Ok(_) if expected.observed.must_fail && all_wanted => {
                let fault = expected.observed.faults.first().expect("a call fails by a fault");
                Err(format!("it raises nothing, but should raise, for one: {fault}"))
            }
            Ok(returns) => {
                self.tally.returns(&op.signature, &expected.returns, &returns, &launch.wanted)?;
                Ok(all_wanted.then_some(Compiled { compute: results.compute, returns }))
            }
        }
    }

    fn printed(&mut self, op: &Op, trial: &Trial) -> Result<(), String> {
        let twin = named(self.reprinted, &op.signature.name);
        let outcome = explore(twin, &trial.args, u64::MAX).map_err(|error| error.to_string())?;
        let (expected, wanted) = (&trial.outcome, vec![true; op.signature.returns.len()]);
        let verdict = match outcome.observed.faults == expected.observed.faults {
            true => self.tally.returns(&op.signature, &expected.returns, &outcome.returns, &wanted),
            false => Err(format!("its faults are {:?}", outcome.observed.faults)),
        };
        verdict.map_err(|problem| format!("printed as\n{}\nit differs: {problem}", print::op(op)))
    }

    fn gradient(
        &mut self,
        op: &Op,
        trial: &Trial,
        kernel_args: &[Value],
        compiled: Option<Compiled>,
    ) -> Result<(), String> {
        let Some(link) = &op.signature.gradient else { return Ok(()) };
        let gradient_op = named(self.ops, &link.op);
        let returns = &trial.outcome.returns;
        let weigh = |result: &Option<Array>| {
            let used = returns.len() == 1 || self.rng.u8(..4) > 0;
            let result = result.as_ref().filter(|result| used && result.dtype.is_float())?;
            Some(calls::upstream(result, &mut self.rng))
        };
        let upstream: Vec<_> = returns.iter().map(weigh).collect();
        let args = gradient_args(op, gradient_op, &trial.args, returns, &upstream);
        let context = |problem: String, args: &[Value]| {
            explain(gradient_op, &problem, &describe(&gradient_op.signature, args))
        };
        let outcome = match explore(gradient_op, &args, MAX_GRADIENT_STEPS) {
            Err(Error::TooLong) => return Ok(()),
            outcome => outcome.map_err(|error| context(error.to_string(), &args))?,
        };
        if outcome.observed.must_fail {
            let faults = &outcome.observed.faults;
            return Err(context(format!("only the gradient raises: {faults:?}"), &args));
        }
        let next = Trial { args, outcome };
        let Some(Compiled { compute, returns }) = compiled else {
            let verdict = self.differences(op, trial, &upstream, &next.outcome);
            verdict.map_err(|problem| context(problem, &next.args))?;
            return self.call(gradient_op, &next, &next.args, None);
        };
        let kernel_args = gradient_args(op, gradient_op, kernel_args, &returns, &upstream);
        self.call(gradient_op, &next, &kernel_args, Some(compute))
    }

    /// Compares the gradient of each argument with a finite difference of `op`.
    fn differences(
        &mut self,
        op: &Op,
        trial: &Trial,
        upstream: &[Option<Array>],
        gradients: &Outcome,
    ) -> Result<(), String> {
        // A difference in float32 would be mostly rounding.
        if !trial.args.iter().filter_map(Value::tensor).any(|array| array.dtype == Float64) {
            return Ok(());
        }
        let args = op.signature.gradient.iter().flat_map(|link| &link.returns);
        for (&arg, gradient) in args.zip(&gradients.returns) {
            // A gradient of 8-bit floats is mostly rounding too.
            let is_telling = |array: &&Array| !array.is_empty() && !array.dtype.is_float8();
            let Some(gradient) = gradient.as_ref().filter(is_telling) else { continue };
            let direction: Vec<_> =
                (0..gradient.len()).map(|_| self.rng.f64() * 2.0 - 1.0).collect();
            let difference = directional_derivative(op, &trial.args, upstream, arg, &direction);
            let difference = difference.map_err(|error| error.to_string())?;
            let singular = trial.outcome.observed.singular;
            self.tally.slope(gradient, &direction, difference, singular).map_err(|problem| {
                format!("the gradient of {} is wrong: {problem}", op.signature.args[arg.0].name)
            })?;
        }
        Ok(())
    }
}

fn named<'a>(ops: &'a [Op], name: &str) -> &'a Op {
    ops.iter().find(|op| op.signature.name == name).expect("the library has the op")
}

/// A problem with its call, and with the op's spec if no file holds that.
fn explain(op: &Op, problem: &str, call: &str) -> String {
    let spec = if op.signature.is_exported() { String::new() } else { print::op(op) + "\n" };
    format!("{spec}{problem}\n{call}")
}
