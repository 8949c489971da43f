//! The Python module `opsmith._native`.

mod adapters;
mod cuda;
mod errors;
mod function;
mod graph;
mod infer;
mod op;
mod reference;
mod run;
mod settings;
mod toolchain;
mod trace;
mod values;

use pyo3::prelude::*;

// Arrays are read through their C structs, which only the GIL keeps still.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    opsmith_core::watch_for_fork();
    module.add_class::<op::Library>()?;
    module.add_class::<op::Op>()?;
    module.add_class::<function::Intercept>()?;
    module.add_class::<infer::Shaped>()?;
    adapters::jax::register(module)?;
    adapters::paddle::register(module)?;
    module.add_class::<reference::Reference>()?;
    adapters::torch::register(module)?;
    cuda::register(module)?;
    graph::register(module)?;
    settings::register(module)?;
    toolchain::register(module)?;
    trace::register(module)?;
    Ok(())
}
