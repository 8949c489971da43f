//! Runs compiled kernels under valgrind. The test builds them, and then starts itself again inside it.

use std::env;
use std::path::Path;
use std::process::Command;

use opsmith_core::{Call, Library, Standalone, settings};
use opsmith_signature::DType;
use opsmith_spec::Source;

use crate::case::{self, Case};
use crate::compare::Tally;
use crate::layout::Buffer;
use crate::library::{self, Target};
use crate::verify::{self, Device};
use crate::{BATCH, announce, valgrind};

/// Names the shared library, for the run inside valgrind.
const BINARY: &str = "OPSMITH_MEMCHECK_BINARY";
const CASES: u64 = 3;

const PROBE: &str = "
- op: probe
  args: {x: 'float32[n]'}
  returns: {y: 'float32[n]'}
  formula: y[i] = 2 * x[i]
  grad_order: 0
";

pub fn run(test: &str) {
    settings::read_environment().expect("the settings are valid");
    let mut cases = case::random(CASES, CASES);
    // Reading the corpus is slow under valgrind.
    if case::only().is_some_and(|names| names.len() > cases.len()) {
        cases.extend(case::corpus());
    }
    match env::var_os(BINARY) {
        Some(binary) => check(&cases, Path::new(&binary)),
        None => cases.chunks(BATCH).for_each(|batch| start_valgrind(batch, test)),
    }
}

fn start_valgrind(cases: &[Case], test: &str) {
    // Valgrind has no AVX-512.
    let isa = if settings::isa_name() == "portable" { "portable" } else { "avx2" };
    let probe = Source { path: "probe.yaml".into(), text: PROBE.into() };
    let probe = Case { name: "probe".into(), sources: vec![probe], seed: 0 };
    let target = Target { isa, splits: true, exact_scratch: true };
    let binary = library::write_binary(&[cases, &[probe]].concat(), target);
    let names: Vec<_> = cases.iter().map(|case| case.name.as_str()).collect();
    let output = Command::new("valgrind")
        .args(["--quiet", "--partial-loads-ok=no", "--redzone-size=256", "--fair-sched=yes"])
        // Optimised code may branch on the payload of a `None`, and then discard the outcome.
        .arg("--undef-value-errors=no")
        .arg(env::current_exe().expect("the test has a file"))
        .args([test, "--exact", "--ignored"])
        .env(BINARY, binary.unwrap_or_else(|problem| panic!("{problem}")))
        .env("OPSMITH_ONLY", names.join(","))
        .env("OPSMITH_MAX_ISA", isa)
        .output()
        .expect("this test needs valgrind on the PATH");
    let log = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    let summary = log.lines().find(|line| line.contains("cases under valgrind"));
    announce(summary.filter(|_| output.status.success()).unwrap_or_else(|| panic!("{log}")));
}

fn check(cases: &[Case], binary: &Path) {
    // SAFETY: the file was just built from the compiler's own output.
    let library = unsafe { Library::open(binary) }.expect("the library loads");
    let mut tally = Tally::default();
    for case in cases {
        let verdict = verify::case(case, Some(library), Device::Cpu, &mut tally);
        verdict.unwrap_or_else(|problem| panic!("{}", case.report(&problem)));
    }
    assert_eq!(errors_in_probe(library, 13, 13), 0);
    assert_ne!(errors_in_probe(library, 12, 13), 0, "a read past an argument is not seen");
    assert_ne!(errors_in_probe(library, 13, 12), 0, "a write past a result is not seen");
    announce(&format!("{} cases under valgrind: {tally:?}", cases.len()));
}

/// Runs `probe` on 13 elements, with room for so many in its argument and in its result.
fn errors_in_probe(library: &Library, argument: usize, result: usize) -> usize {
    let [mut x, mut y] = [argument, result].map(|length| Buffer::for_result(4 * length, 0, 0));
    let mut call = Call::new(library.op("probe").expect("the library has it"));
    call.push_array(x.data(), DType::Float32, [(13, 4)].into_iter()).expect("it is valid");
    let bound = call.bind().expect("it is valid");
    let (_fences, before) = ([x.fences(), y.fences()], valgrind::errors());
    // SAFETY: an overrun stays within the buffers' margins.
    unsafe { bound.run(&[y.data()], &mut Standalone) }.expect("it cannot fail");
    valgrind::errors() - before
}
