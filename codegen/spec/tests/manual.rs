//! Holds the language's manual to what the front end does.

mod support;

use opsmith_spec::{Source, check, render};
use support::{checked, source};

const MANUAL: &str = include_str!("../../../docs/language.md");

fn blocks(language: &str) -> Vec<&'static str> {
    let fenced = MANUAL.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn its_examples_are_one_valid_library() {
    let ops = checked(&source(&blocks("yaml").concat()));
    assert_eq!(ops.len(), MANUAL.matches("- op: ").count());
}

#[test]
fn its_error_is_what_a_user_sees() {
    let text = "- op: f\n  args:\n    x: T[n]\n    weight: T[n]\n  returns:\n    y: T[n]\n\n  \
                formula: y[i] = x[i] * wieght[i]\n";
    let sources = [Source { path: "ops.yaml".to_owned(), text: text.to_owned() }];
    assert_eq!(blocks("text"), [render(&check(&sources).unwrap_err(), &sources, false)]);
}
