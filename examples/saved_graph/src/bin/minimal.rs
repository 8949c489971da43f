//! The least that runs a saved graph: the model of `docs/graphs.md`, from the working directory.

use opsmith_graph::{Library, Model, Result, Saved, Tensor};

fn main() -> Result<()> {
    // SAFETY: the table is generated code, built with this program.
    let standard = unsafe { Library::from_table(opsmith_generated::library()) }?;
    let model = Model::new(Saved::read("model.safetensors".as_ref())?, &[("opsmith", standard)])?;
    let outputs = model.run(&[Tensor::new(&[3, 8], &[1f32; 24])?.into()])?;
    println!("{:?}", outputs[0].to_vec::<f32>()?);
    Ok(())
}
