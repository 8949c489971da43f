//! Checks random formulas, and those in `corpus/`, against the reference interpreter.
//!
//! docs/testing.md lists the environment variables that choose what runs.

mod calls;
mod case;
mod compare;
mod generate;
mod kernel;
mod layout;
mod library;
mod memcheck;
mod valgrind;
mod verify;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::{iter, thread};

use case::Case;
use compare::Tally;
use library::Build;
use verify::Device;

/// How many cases share a library. Batches share the cost of starting rustc and linking.
const BATCH: usize = 10;

#[test]
fn random_gradients_and_printed_specs() {
    run(&case::random(150, 3000), Kernels::Without);
}

#[test]
fn random_kernels() {
    run(&case::random(20, 150), Kernels::With);
}

#[test]
fn arithmetic_kernels() {
    run(&case::arithmetic(2, 10), Kernels::With);
}

#[test]
fn corpus_gradients_and_printed_specs() {
    run(&case::corpus(), Kernels::Without);
}

#[test]
fn corpus_kernels() {
    run(&case::sample_unless_full(case::corpus()), Kernels::With);
}

#[test]
#[ignore = "it needs valgrind"]
fn under_valgrind() {
    memcheck::run("under_valgrind");
}

#[derive(Clone, Copy, PartialEq)]
enum Kernels {
    With,
    Without,
}

fn run(cases: &[Case], kernels: Kernels) {
    let mut tallies = [Device::Cpu, Device::Cuda].map(|device| (device, 0, Tally::default()));
    let mut failed = Vec::new();
    for (batch, builds) in cases.chunks(BATCH).zip(build_ahead(cases.to_vec(), kernels)) {
        for (position, (case, build)) in batch.iter().zip(builds).enumerate() {
            for (device, count, tally) in &mut tallies {
                match build {
                    None if *device == Device::Cpu => {}
                    Some(_) if case::runs_on(*device, position) => {
                        announce(&format!("running {} on {device:?}", case.name));
                    }
                    _ => continue,
                }
                *count += 1;
                let verify =
                    |library| unless_it_panics(|| verify::case(case, library, *device, tally));
                if let Err(problem) = build.clone().transpose().and_then(verify) {
                    announce(&case.report(&format!("on {device:?}: {problem}")));
                    failed.push(case.name.as_str());
                    break;
                }
            }
        }
    }
    for (device, count, tally) in tallies.iter().filter(|(_, count, _)| *count > 0) {
        announce(&format!("{count} cases on {device:?}: {tally:?}"));
    }
    assert!(failed.is_empty(), "{} of {} cases failed: {failed:?}", failed.len(), cases.len());
    for (.., tally) in tallies.iter().filter(|(_, count, _)| *count >= BATCH) {
        tally.assert_thorough(kernels == Kernels::With);
    }
}

/// The builds of each batch. The next is compiled while this one runs.
fn build_ahead(cases: Vec<Case>, kernels: Kernels) -> impl Iterator<Item = Vec<Option<Build>>> {
    let splits = std::env::var_os("OPSMITH_USUAL_SPLITS").is_none();
    let (sender, builds) = mpsc::channel();
    thread::spawn(move || {
        cases.chunks(BATCH).try_for_each(|batch| {
            sender.send(match kernels {
                Kernels::With => library::build(batch, splits).into_iter().map(Some).collect(),
                Kernels::Without => vec![None; batch.len()],
            })
        })
    });
    iter::repeat_with(move || builds.recv().expect("every batch is built"))
}

/// Writes past the test runner's capture, which a crashing kernel would take down with it.
fn announce(text: &str) {
    writeln!(std::io::stderr(), "{text}").expect("stderr takes text");
}

/// Turns a panic into one case's failure, so that the others still run.
fn unless_it_panics<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        Err(format!("panic: {}", text.or(payload.downcast_ref().copied()).unwrap_or_default()))
    })
}
