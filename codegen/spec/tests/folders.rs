//! Runs the specs in `ui/` and `pass/`. A new test is a new file, or a folder for several files.

mod support;

use opsmith_spec::model::Op;
use opsmith_spec::{Source, check, print, render};
use support::canonical::canonical;
use support::{checked, expect_files, libraries, source};

#[test]
fn wrong_specs_get_exactly_their_errors() {
    expect_files(libraries("tests/ui").into_iter().map(|(path, sources)| {
        let errors = check(&sources).err().unwrap_or_else(|| panic!("{} passed", path.display()));
        (path.with_extension("stderr"), render(&errors, &sources, false))
    }));
}

#[test]
fn right_specs_print_as_expected() {
    let outputs = libraries("tests/pass").into_iter();
    expect_files(
        outputs
            .map(|(path, sources)| (path.with_extension("printed"), printed(&checked(&sources)))),
    );
}

#[test]
fn printed_ops_check_back_to_the_same_ops() {
    let standard = libraries("../../op-defs").into_iter().filter(|(path, _)| path.is_file());
    let standard: Vec<Source> = standard.flat_map(|(_, sources)| sources).collect();
    for sources in libraries("tests/pass").into_iter().map(|(_, sources)| sources).chain([standard])
    {
        for op in checked(&sources) {
            // Alone, since the other ops of a library may hide built-in functions.
            let mut op = Op { backward: None, ..op };
            op.signature.gradient = None;
            let text = print::op(&op);
            assert_eq!(canonical(&checked(&source(&text))[0]), canonical(&op), "{text}");
        }
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    for (_, sources) in libraries("tests/pass") {
        let expected = printed(&checked(&sources));
        for ending in ["\r\n", "\r"] {
            let text = format!("\u{feff}{}", sources[0].text.replace('\n', ending));
            assert_eq!(printed(&checked(&source(&text))), expected);
        }
    }
}

fn printed(ops: &[Op]) -> String {
    ops.iter().map(print::op).collect::<Vec<_>>().join("\n")
}
