```yaml
op: f
args: {x: "T[..., n]"}
returns: {y: "T[..., n]"}
formula: y[i] = x[i]
```
