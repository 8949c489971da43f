//! Runs a graph that `opsmith.jit.save` wrote, with no Python. See `docs/graphs.md`.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use opsmith_graph::{Library, Model, Saved, Value, read_tensors, settings, write_tensors};

const USAGE: &str = "\
usage: saved-graph GRAPH INPUTS OUTPUTS [NAME=LIBRARY]...

INPUTS is a safetensors file with a tensor for each of the graph's inputs, by name. OUTPUTS gets the
results, as `output.0` and so on. Each LIBRARY is the built file of an op library that the graph calls.";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [graph, inputs, outputs, libraries @ ..] = &args[..] else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    match run(graph.as_ref(), inputs.as_ref(), outputs.as_ref(), libraries) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(graph: &Path, inputs: &Path, outputs: &Path, more: &[String]) -> Result<(), Box<dyn Error>> {
    settings::read_environment()?;

    // The file only names its op libraries. Which code runs is this program's choice.
    // SAFETY: the table is generated code, built with this program.
    let standard = unsafe { Library::from_table(opsmith_generated::library()) }?;
    let mut libraries = vec![("opsmith", standard)];
    for library in more {
        let (name, path) = library.split_once('=').ok_or("a library is given as NAME=PATH")?;
        // SAFETY: whoever runs this program trusts the libraries that they name.
        libraries.push((name, unsafe { Library::open(path.as_ref()) }?));
    }
    let mut model = Model::new(Saved::read(graph)?, &libraries)?;

    let mut given = read_tensors(inputs)?;
    let mut values = Vec::new();
    for input in model.inputs() {
        let name = input.name.as_deref().unwrap_or_default();
        let tensor = given.remove(name).ok_or(format!("{} lacks {name:?}", inputs.display()))?;
        values.push(Value::from(tensor));
    }

    let mut results = BTreeMap::new();
    for (position, value) in model.run_mut(&mut values)?.into_iter().enumerate() {
        println!("output.{position}: {value}");
        if let Value::Tensor(tensor) = value {
            results.insert(format!("output.{position}"), tensor);
        }
    }
    Ok(write_tensors(outputs, &results)?)
}
