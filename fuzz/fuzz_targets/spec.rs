//! Any bytes get errors that can be shown, or give ops that print as a right spec.

#![no_main]

use libfuzzer_sys::fuzz_target;
use opsmith_spec::model::Op;
use opsmith_spec::{Source, check, print, render};

fuzz_target!(|bytes: &[u8]| {
    let Ok(source) = Source::read("spec.yaml".to_owned(), bytes) else { return };
    let sources = [source];
    match check(&sources) {
        Ok(ops) => ops.into_iter().for_each(check_printed),
        Err(errors) => assert!(render(&errors, &sources, false).contains("spec.yaml:")),
    }
});

fn check_printed(op: Op) {
    let text = print::op(&Op { backward: None, ..op });
    let sources = [Source { path: "printed.yaml".to_owned(), text }];
    if let Err(errors) = check(&sources) {
        // With its calls inlined, an op may be past a limit on what users write.
        let is_too_large = errors.iter().any(|error| error.message.contains("limit of"));
        assert!(is_too_large, "{}", render(&errors, &sources, false));
    }
}
