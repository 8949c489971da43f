//! The CUDA back end on specs that are too large to run. `tests/random` runs its kernels.

use opsmith_compile::{Source, check, cuda};

#[test]
fn a_reduction_may_ignore_most_of_a_grid() {
    let text = r#"
op: deep
grad_order: 0
args: {x: "T[n, q]", z: "T[m, p, r, v]", u: "T[s]"}
returns: {y: "T[m, p, r, v]"}
formula: |
  top[a, b] = max(x[a, k] * x[b, k] for k in range(q))
  h: float[s, n, n, m, p, r, v]
  h[t, a, b, c, d, e, f] = z[c, d, e, f] * top[a, b] + (h[t - 1, a, b, c, d, e, f] if t > 0 else 0)
  g[t, a, b, c, d, e, f] = h[t, a, b, c, d, e, f] + (g[t - 1, a, b, c, d, e, f] if t > 0 else 0)
  y[c, d, e, f] = sum(g[s - 1, a, b, c, d, e, f] for a in range(n) for b in range(n))
"#;
    let ops = check(&[Source { path: "deep.yaml".into(), text: text.into() }]).unwrap();
    let source = cuda::emit(&ops[0], "deep").unwrap().source;
    assert!(source.contains("Max<Real>") && !source.contains("KeptRow"), "{source}");
}
