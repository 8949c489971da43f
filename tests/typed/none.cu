// A Rust program has no CUDA tensors, so nothing compiles this.
