//! Each limit accepts a spec that reaches it, and refuses one that goes past it.

mod support;

use opsmith_spec::{MAX_FILE_BYTES, check, print, render};
use support::{checked, source};

fn op(name: &str, formula: &str) -> String {
    let formula = formula.replace('\n', "\n    ");
    format!(
        "- op: {name}\n  args: {{x: 'T[...]'}}\n  returns: {{y: 'T[...]'}}\n  formula: |\n    {formula}\n"
    )
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

#[track_caller]
fn assert_refused(text: &str, limit: &str) {
    let sources = source(text);
    let Err(errors) = check(&sources) else { panic!("no refusal that names the {limit}") };
    let report = render(&errors, &sources, false);
    assert!(errors.len() == 1 && errors[0].message.contains(limit), "{report}");
    assert!(report.contains("spec.yaml:") && report.len() < 5_000, "{report}");
}

#[track_caller]
fn assert_limit(most: usize, limit: &str, spec: impl Fn(usize) -> String) {
    for op in checked(&source(&spec(most))) {
        assert!(print::op(&op).starts_with("- op: "));
    }
    assert_refused(&spec(most + 1), limit);
}

#[test]
fn file_size() {
    let spec = op("f", "y = x");
    assert_limit(MAX_FILE_BYTES, "limit of 8 MiB", |bytes| {
        spec.clone() + &"#".repeat(bytes - spec.len())
    });
}

#[test]
#[ignore = "parses a million values"]
fn yaml_values() {
    let list = "- x\n".repeat(MAX_FILE_BYTES / 4);
    assert_refused(&list, "limit of 1000000 YAML values");
}

#[test]
fn arguments_and_returns() {
    assert_limit(64, "limit of 64 arguments and returns", |count| {
        let args = joined(count - 1, ", ", |at| format!("a{at}: float | None"));
        format!(
            "op: f\nargs: {{{args}}}\nreturns: {{y: 'T[()]'}}\nformula: y = 0 if a62 is None else a62"
        )
    });
}

#[test]
fn axes() {
    assert_limit(32, "limit of 32 axes", |count| {
        format!(
            "op: f\nargs: {{x: 'T[{}]'}}\nreturns: {{y: 'T[()]'}}\nformula: y = 0",
            "1, ".repeat(count)
        )
    });
    assert_refused(&op("f", &format!("h: float[{}]\ny = x", "1, ".repeat(33))), "limit of 32 axes");
}

#[test]
fn dtype_combinations() {
    assert_limit(8, "limit of 256 dtype combinations", |count| {
        let dtypes = joined(count, ", ", |at| format!("V{at}: [float32, float64]"));
        let args = joined(count, ", ", |at| format!("a{at}: 'V{at}[()]'"));
        format!(
            "op: f\ndtypes: {{{dtypes}}}\nargs: {{{args}}}\nreturns: {{y: 'float[()]'}}\nformula: y = 0"
        )
    });
}

#[test]
fn statements_even_when_they_are_inlined() {
    assert_limit(1_000, "limit of 1000 statements", |count| {
        let chain = joined(count - 2, "\n", |at| format!("t{} = t{at} + 1", at + 1));
        op("f", &format!("t0 = x\n{chain}\ny = t{}", count - 2)) + &op("g", "y = f(x)")
    });
}

#[test]
fn nesting_of_every_kind() {
    let forms = [
        ("(", ")"),
        ("exp(", ")"),
        ("-", ""),
        ("x + ", ""),
        ("x ** ", ""),
        ("(x * ", ")"),
        ("x if True else ", ""),
        ("x < ", ""),
    ];
    for (before, after) in forms {
        let spec =
            |depth| op("f", &format!("y = {}x{}", before.repeat(depth), after.repeat(depth)));
        assert_limit(200, "limit of 200", spec);
        assert_refused(&spec(50_000), "limit of 200");
    }
    assert_limit(200, "limit of 200", |depth| {
        let headers = joined(depth, "", |at| format!("{}if x > 0:\n", " ".repeat(at)));
        op("f", &format!("{headers}{}y += x", " ".repeat(depth)))
    });
    assert_refused(&"[".repeat(100_000), "limit");
    assert_refused(&"- ".repeat(100_000), "limit");
}

#[test]
fn expression_nodes() {
    let limit = "limit of 100000 expression nodes";
    assert_limit(100_000, limit, |nodes| op("f", &format!("y = max({})", "x,".repeat(nodes - 1))));

    let doubling =
        joined(60, "", |at| op(&format!("f{}", at + 1), &format!("y = f{at}(x) + f{at}(x + 1)")));
    assert_refused(&(op("f0", "y = x") + &doubling), limit);

    let squares = format!("y = {}x{}", "square(".repeat(100), ")".repeat(100));
    assert_refused(&(op("square", "y = x * x") + &op("f", &squares)), limit);

    let chains = format!("y = {}x{}", "(0 < ".repeat(90), " < 1)".repeat(90));
    assert_refused(&op("f", &chains), limit);

    let unread = op("wasteful", &format!("t = max({})\ny = x", "x,".repeat(1_000)));
    assert_refused(
        &(unread + &op("f", &format!("y = max({})", "wasteful(x),".repeat(200)))),
        limit,
    );
}

#[test]
fn nesting_after_inlining() {
    let deep = op("deep", &format!("y = {}x", "-".repeat(200)));
    let calls = format!("y = {}x{}", "deep(".repeat(100), ")".repeat(100));
    assert_refused(&(deep + &op("f", &calls)), "limit of 2500");
}

#[test]
fn aliases() {
    let levels = joined(30, "", |at| format!("- &a{} [*a{at}, *a{at}, *a{at}]\n", at + 1));
    assert_refused(&format!("- &a0 [x]\n{levels}"), "aliases expand");
    assert_refused(
        &format!("- &a {}\n{}", "x".repeat(1 << 20), "- *a\n".repeat(1_000)),
        "aliases expand",
    );
}

#[test]
fn a_product_of_sums_is_not_multiplied_out() {
    let attributes = joined(60, ", ", |at| format!("a{at}: int"));
    let axis = joined(30, " * ", |at| format!("(a{at} + a{})", at + 30));
    let spec = format!(
        "op: f\nargs: {{x: 'T[{axis}]', {attributes}}}\nreturns: {{y: 'T[{axis}]'}}\nformula: y[i] += x[i]"
    );
    assert_eq!(checked(&source(&spec)).len(), 1);
}

#[test]
fn chains_and_cycles_as_long_as_the_library() {
    let count = 5_000;
    let chain = joined(count, "", |at| op(&format!("f{at}"), &format!("y = f{}(x)", at + 1)));
    let last = format!("f{count}");
    assert_eq!(checked(&source(&(chain.clone() + &op(&last, "y = x")))).len(), count + 1);
    assert_refused(&(chain + &op(&last, "y = f0(x)")), "call each other");
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let sources = source(&op("f", &format!("y = max({})", "\nunknown,".repeat(1_005))));
    let report = render(&check(&sources).unwrap_err(), &sources, false);
    assert_eq!(report.matches("error: unknown name").count(), 1_000);
    assert!(report.ends_with("and 5 more errors\n"));
}
