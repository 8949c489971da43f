//! C and C++ kernels. Each of the user's files is included by a *shim*, which adds the loop over a
//! block. So templates are instantiated, and a small kernel is inlined into its loop.

mod call;
pub mod cuda;
mod function;
mod names;

use opsmith_spec::Source;
use opsmith_spec::model::Op;
use proc_macro2::TokenStream;
use quote::quote;
use serde::Serialize;
use tera::{Context, Tera};

use super::{Kernels, Place, cpu_kernel};
use crate::Library;
use crate::library::formatted;
use crate::output::File;
pub use function::Function;

const HEADER: &str = include_str!("../../../templates/opsmith_ops.h.tera");
const SHIM: &str = include_str!("../../../templates/shim.tera");
const SUPPORT: [(&str, &str); 2] = [
    ("include/opsmith.h", include_str!("../../../templates/opsmith.h")),
    ("include/opsmith.hpp", include_str!("../../../templates/opsmith.hpp")),
];

#[derive(Serialize)]
struct Header<'a> {
    banner: &'a str,
    c: Vec<Declaration>,
    cpp: Vec<Declaration>,
}

#[derive(Serialize)]
struct Declaration {
    prototypes: Vec<String>,
    types: Vec<String>,
}

#[derive(Serialize)]
struct Shim<'a> {
    banner: &'a str,
    source: &'a str,
    is_cpp: bool,
    entries: Vec<Entry>,
}

/// The loop of one instance.
#[derive(Serialize)]
struct Entry {
    symbol: String,
    /// The type of the user's function, and its name.
    ty: String,
    name: String,
    spec_file: String,
    spec_line: usize,
    setup: Vec<String>,
    body: Vec<String>,
}

/// Nothing, unless a kernel is in C, C++ or CUDA.
pub fn files(ops: &[Op], library: &Library, sources: &[Source], banner: &str) -> Vec<File> {
    let (kernels, project) = (Kernels::of(ops), library.project);
    let (shims, embedded) = (kernels.shims(), kernels.embedded(library.name));
    let step = |(function, files): (TokenStream, &Vec<(String, &str)>)| {
        let pairs = files.iter().map(|(made, source)| quote!((#made, #source)));
        let arguments = quote!(env!("CARGO_MANIFEST_DIR"), #project, &[#(#pairs),*]);
        (!files.is_empty()).then(|| quote!(opsmith_cc::#function(#arguments);))
    };
    let steps = [(quote!(build), &shims), (quote!(embed), &embedded)];
    let steps: Vec<_> = steps.into_iter().filter_map(step).collect();
    let mut files = Vec::new();
    if !shims.is_empty() {
        files.extend(compiled_files(ops, library, sources, banner, &shims));
    }
    if !steps.is_empty() {
        let script = formatted(quote!(fn main() { #(#steps)* }));
        files.push(File { path: "build.rs".to_owned(), text: format!("// {banner}\n\n{script}") });
    }
    files
}

/// The headers and the shims of the kernels in C or C++.
fn compiled_files(
    ops: &[Op],
    library: &Library,
    sources: &[Source],
    banner: &str,
    shims: &[(String, &str)],
) -> Vec<File> {
    let native = |op| Some((op, cpu_kernel(op).filter(|kernel| !kernel.is_rust())?));
    let functions: Vec<_> = (ops.iter().filter_map(native))
        .map(|(op, kernel)| (kernel, Function::new(op, kernel, library.name)))
        .collect();
    let declarations = |is_cpp| {
        let written = functions.iter().filter(|(_, function)| function.is_cpp == is_cpp);
        written
            .map(|(_, it)| Declaration { prototypes: it.prototypes(), types: it.types() })
            .collect()
    };
    let header = Header { banner, c: declarations(false), cpp: declarations(true) };

    let file = |path: &str, text| File { path: path.to_owned(), text };
    let mut files = Vec::from(SUPPORT.map(|(path, text)| file(path, text.to_owned())));
    files.push(file("include/opsmith_ops.h", render(HEADER, &header)));
    for (path, source) in shims {
        let own = functions.iter().filter(|(kernel, _)| kernel.source == *source);
        let entries = own.flat_map(|(kernel, it)| entries(it, &Place::of(kernel.span, sources)));
        let shim =
            Shim { banner, source, is_cpp: !path.ends_with(".c"), entries: entries.collect() };
        files.push(file(path, resume_lines(&render(SHIM, &shim), path)));
    }
    files
}

fn entries(function: &Function, place: &Place) -> Vec<Entry> {
    let entry = |instance: function::Instance| {
        let (setup, body) = call::statements(function, &instance);
        Entry {
            ty: function.type_of(&instance),
            name: function.path_of(Some(&instance)),
            symbol: instance.symbol,
            spec_file: place.file.clone(),
            spec_line: place.line,
            setup,
            body,
        }
    };
    function.instances().into_iter().map(entry).collect()
}

/// A shim blames the spec's line for a function that is missing. This ends each such stretch.
fn resume_lines(text: &str, path: &str) -> String {
    let line = |(index, line): (usize, &str)| match line {
        "#line RESUME" => format!("#line {} \"{path}\"\n", index + 2),
        _ => format!("{line}\n"),
    };
    text.lines().enumerate().map(line).collect()
}

fn render(template: &str, values: &impl Serialize) -> String {
    let context = Context::from_serialize(values).expect("the values are plain data");
    Tera::one_off(template, &context, false).expect("the template fits its values")
}
