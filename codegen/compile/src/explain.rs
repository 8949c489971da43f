//! Shows an op at each stage of the compiler.

use opsmith_spec::model::Op;
use opsmith_spec::{Diagnostic, print};

use crate::{cpu, cuda, custom};

/// The titled stages of `op`, which is one of `library`, as [`crate::check`] gives it.
pub fn stages(op: &Op, library: &[Op]) -> Result<Vec<(&'static str, String)>, Diagnostic> {
    let mut stages = vec![("checked", print::op(op)), ("gradient", gradients(op, library))];
    if let Some(kernel) = custom::cpu_kernel(op) {
        let note = format!("# The kernel is hand-written: {}\n", kernel.source);
        stages.extend(["loops", "schedule"].map(|title| (title, note.clone())));
        stages.push(("rust", custom::prototypes(op, kernel).join("\n") + "\n"));
    } else if op.formula.is_some() {
        stages.extend(cpu::explain(op)?);
        stages.push(("rust", cpu::emit(op)?));
    } else {
        let note = "# There is no kernel for the CPU, and no formula.\n";
        stages.extend(["loops", "schedule", "rust"].map(|title| (title, note.to_owned())));
    }
    let on_cuda = match custom::cuda_kernel(op) {
        Some(kernel) => Ok(custom::prototypes(op, kernel).join("\n") + "\n"),
        None => cuda::emit(op, "op").map(|emitted| emitted.source),
    };
    stages.push(("cuda", on_cuda.unwrap_or_else(|error| format!("// {}\n", error.message))));
    Ok(stages)
}

/// The gradient, then the gradient's gradient, as one spec that loads by itself.
fn gradients(op: &Op, library: &[Op]) -> String {
    let mut chain: Vec<&Op> = Vec::new();
    let mut last = op;
    while let Some(link) = &last.signature.gradient {
        let named = |op: &&Op| op.signature.name == link.op;
        match library.iter().find(named) {
            // `backward` keys can form a cycle.
            Some(next) if !chain.iter().any(named) => last = next,
            _ => break,
        }
        chain.push(last);
    }
    if chain.is_empty() {
        return format!("# {} has no gradient.\n[]\n", op.signature.name);
    }
    let public = |name: &str| {
        let bare = name.trim_start_matches('_');
        let is_name = bare.starts_with(char::is_alphabetic) && bare.contains('_');
        let taken = chain.iter().filter(|op| op.signature.name.trim_start_matches('_') == bare);
        if is_name && taken.count() == 1 { bare.to_owned() } else { format!("op{name}") }
    };
    let exported = |name: &str| if name.starts_with('_') { public(name) } else { name.to_owned() };
    let printed = chain.iter().map(|&op| {
        let mut op = op.clone();
        op.signature.name = exported(&op.signature.name);
        op.backward = op.backward.as_deref().map(exported);
        print::op(&op)
    });
    printed.collect::<Vec<_>>().join("\n")
}
