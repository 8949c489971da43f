use opsmith_core::{ErrorKind, Library, Result};
use opsmith_kernel::abi;

use crate::support::{library, op};

#[track_caller]
fn refusal<T>(outcome: Result<T>) -> String {
    let error = outcome.err().expect("it should be refused");
    assert_eq!(error.kind(), ErrorKind::Import);
    error.to_string()
}

#[test]
fn a_later_abi_version_is_refused() {
    let message = refusal(library(abi::VERSION + 7, "", |_, _| Ok(())));
    assert!(message.contains(&format!("built for version {}", abi::VERSION + 7)), "{message}");
}

#[test]
fn an_earlier_abi_version_is_loaded() {
    let json = op("args: {}\nreturns: {y: 'float[()]'}\nformula: y = 1").signature_json();
    assert_eq!(library(0, json, |_, _| Ok(())).unwrap().op("f").unwrap().signature().name, "f");
}

#[test]
fn a_signature_that_asks_for_something_unknown_is_refused() {
    let json = op("args: {x: 'T[n]'}\nreturns: {y: 'T[n]'}\nformula: y[i] = x[i]").signature_json();
    // Each struct in it, since any may get a field.
    for field in ["doc", "dtypes", "optional", "batched", "like", "scale"] {
        let later = json.replacen(&format!("\"{field}\":"), &format!("\"new\":1,\"{field}\":"), 1);
        let message = refusal(library(abi::VERSION, later.leak(), |_, _| Ok(())).unwrap().op("f"));
        assert!(message.contains("`new`") && message.contains("upgrade"), "{message}");
    }
}

#[test]
fn a_signature_is_read_only_when_its_op_is_asked_for() {
    let library = library(abi::VERSION, "{", |_, _| Ok(())).unwrap();
    assert_eq!(library.names().collect::<Vec<_>>(), ["f"]);
    assert!(refusal(library.op("f")).starts_with("cannot read the signature of f"));
    assert_eq!(refusal(library.op("g")), "the library has no op named g");
}

#[test]
fn a_file_that_is_no_library_is_refused() {
    for path in ["Cargo.toml", "missing.so"] {
        // SAFETY: neither file holds code.
        let message = refusal(unsafe { Library::open(path.as_ref()) });
        assert!(message.starts_with(&format!("cannot load {path}: ")), "{message}");
    }
}
