//! Which ops get a gradient, and which are refused.

use opsmith_compile::gradient::differentiate;
use opsmith_spec::model::Op;

use crate::library::checked;

fn spec(name: &str, ty: &str, extra: &str) -> String {
    let types =
        format!("  args: {{x: \"{ty}[n]\", at: \"I[n]\"}}\n  returns: {{y: \"{ty}[n]\"}}\n");
    format!("- op: {name}\n{types}  {extra}\n")
}

#[test]
fn each_order_adds_one_op_with_a_fresh_name() {
    let square = |order| format!("formula: y[i] = x[i] * x[i]\n  grad_order: {order}");
    let text = [
        spec("never", "T", &square(0)),
        spec("once", "T", &square(1)),
        spec("_once_grad", "T", &square(0)),
        spec("twice", "T", &square(2)),
        spec("whole", "I", &square(1)),
    ];
    let ops = differentiate(checked(&text.concat())).unwrap();
    let link = |op: &Op| {
        let gradient = op.signature.gradient.as_ref()?;
        Some(format!("{} {} {}", op.signature.name, op.signature.grad_order, gradient.op))
    };
    let links: Vec<String> = ops.iter().filter_map(link).collect();
    assert_eq!(
        links,
        ["once 1 _once_grad2", "twice 2 _twice_grad", "_twice_grad 1 _twice_grad_grad"]
    );
    assert_eq!(ops.len(), text.len() + 3);
}

#[test]
fn a_gradient_past_the_limit_is_refused_with_advice() {
    // Nothing in a range from data can be named, so each level repeats the levels around it.
    let nest = format!("{}x[k]{}", "sin(x[k] * ".repeat(90), ")".repeat(90));
    let formula = format!("formula: y[i] = sum({nest} for k in range(at[i]))");
    let errors = differentiate(checked(&spec("f", "T", &formula))).unwrap_err();
    let message = "the gradient of `f` has a statement of more than 200000 expression nodes";
    assert_eq!(errors.iter().map(|error| &error.message).collect::<Vec<_>>(), [message]);
}
