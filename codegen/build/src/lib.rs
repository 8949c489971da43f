//! Compiles ops into a Rust program, from its build script. Users reach it as `opsmith::build`.

mod functions;
mod interface;
mod items;
mod module;
mod names;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, io, process, thread};

use opsmith_compile::output::{self, File, Mode};
use opsmith_compile::{Kernels, Library, Source, missing_kernels, render};
use opsmith_spec::is_spec_name;

/// The compiler's passes recurse over expressions.
const STACK_BYTES: usize = 512 << 20;

/// Compiles the ops in a YAML file or a folder of them, for `opsmith::include_ops!`.
///
/// Call it from `build.rs`, with a path from the crate's root. Cargo runs it again when a spec
/// changes. A wrong spec ends the build script, with all of its errors.
pub fn build(path: impl AsRef<Path>) {
    let path = path.as_ref();
    let out = env::var_os("OUT_DIR").expect("opsmith::build is called from a build script");
    let outcome = thread::scope(|scope| {
        let compiler = thread::Builder::new().stack_size(STACK_BYTES);
        compiler
            .spawn_scoped(scope, || generate(path, out.as_ref()))?
            .join()
            .expect("the compiler never panics")
    });
    if let Err(error) = outcome {
        eprintln!("{error}");
        process::exit(1);
    }
}

fn generate(path: &Path, out: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed={}", path.display());
    let sources = read_sources(path)?;
    let errors = |errors: Vec<_>| io::Error::other(render(&errors, &sources, false));
    let place = std::path::absolute(path)?;
    let (name, project) =
        (text(Path::new(place.file_stem().unwrap_or_default()))?, project(&place));

    let ops = opsmith_compile::check(&sources).map_err(errors)?;
    let missing = missing_kernels(&ops, |file| project.join(file).is_file());
    if !missing.is_empty() {
        return Err(errors(missing));
    }
    let library = Library {
        name,
        module: "ops",
        binary: None,
        command: "opsmith::build",
        project: text(project)?,
        revision: "",
    };
    let mut files = opsmith_compile::compile(&sources, &library).map_err(errors)?;
    files.retain(|file| file.path != "build.rs" && !file.path.starts_with("python/"));
    files.iter_mut().filter(|file| file.path.ends_with(".rs")).for_each(link);

    let folder = out.join("opsmith").join(name);
    let exported: Vec<_> =
        ops.iter().map(|op| &op.signature).filter(|it| it.is_exported()).collect();
    let module = module::module(&exported, text(&folder.join("src/lib.rs"))?);
    files.push(File { path: "ops.rs".to_owned(), text: module });
    output::sync(&folder, &files, Mode::Write)?;
    println!("cargo::rustc-env=OPSMITH_OPS={}", text(&folder.join("ops.rs"))?);

    let kernels = Kernels::of(&ops);
    register(&place, kernels.rust)?;
    let shims = kernels.shims();
    if !shims.is_empty() {
        let shims: Vec<_> = shims.iter().map(|(shim, file)| (&**shim, *file)).collect();
        opsmith_cc::build(&folder, project, &shims);
    }
    let embedded = kernels.embedded(name);
    let embedded: Vec<_> = embedded.iter().map(|(made, file)| (&**made, *file)).collect();
    opsmith_cc::embed(&folder, project, &embedded);
    Ok(())
}

/// Makes a file of the library's own crate into a module of the user's, which depends only on `opsmith`.
fn link(file: &mut File) {
    file.text.push_str("\nuse ::opsmith::call::private::crates::*;\n");
    // An inner module, such as the kernel for short rows, does not see that import.
    file.text =
        file.text.replace("\n    use opsmith_kernel::", "\n    use super::opsmith_kernel::");
    if file.path == "src/lib.rs" {
        // The feature is not the user's, and a program may hold several libraries.
        file.text = file.text.replace("#[cfg_attr(feature = \"cdylib\", unsafe(no_mangle))]\n", "");
        file.text.push_str(
            "use crate as kernels;\n\n\
             // SAFETY: this is the compiler's own table.\n\
             pub static LINKED: ::opsmith::call::private::Library =\n    \
             unsafe { ::opsmith::call::private::Library::new(library) };\n",
        );
    }
}

/// Tells `#[custom_op]` of each library so far that has Rust kernels.
fn register(place: &Path, has_rust: bool) -> io::Result<()> {
    static BUILT: Mutex<Vec<(PathBuf, bool)>> = Mutex::new(Vec::new());
    let mut built = BUILT.lock().expect("no holder of the lock panics");
    if built.iter().any(|(other, _)| other.file_stem() == place.file_stem()) {
        return Err(refusal(format!("an earlier library has the name of {}", place.display())));
    }
    built.push((place.to_owned(), has_rust));
    let places = built.iter().filter_map(|(place, has_rust)| has_rust.then_some(place));
    let list = env::join_paths(places).map_err(refusal)?;
    println!("cargo::rustc-env=OPSMITH_OP_DEFS={}", text(Path::new(&list))?);
    Ok(())
}

/// The folder that the paths of C and C++ kernels start from.
fn project(place: &Path) -> &Path {
    let folder = place.parent().filter(|_| !place.is_dir()).unwrap_or(place);
    folder.parent().filter(|_| folder.ends_with("op-defs")).unwrap_or(folder)
}

fn read_sources(path: &Path) -> io::Result<Vec<Source>> {
    let unreadable =
        |path: &Path, error| refusal(format!("cannot read {}: {error}", path.display()));
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let entries = fs::read_dir(path).map_err(|error| unreadable(path, error))?;
        files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
        files.retain(|file| file.file_name().is_some_and(is_spec_name) && !file.is_dir());
        files.sort();
    }
    if files.is_empty() {
        return Err(refusal(format!("there is no .yaml or .yml file in {}", path.display())));
    }
    let read = |file: &PathBuf| {
        (fs::File::open(file).and_then(|opened| Source::read(file.display().to_string(), opened)))
            .map_err(|error| unreadable(file, error))
    };
    files.iter().map(read).collect()
}

fn text(path: &Path) -> io::Result<&str> {
    path.to_str().ok_or_else(|| refusal(format!("the path {path:?} is not Unicode")))
}

fn refusal(message: impl ToString) -> io::Error {
    io::Error::other(format!("error: {}", message.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_input_is_refused_before_anything_is_written() {
        let out = env::temp_dir().join(format!("opsmith-build-{}", process::id()));
        let refusals = [
            ("missing.yaml", "cannot read missing.yaml"),
            ("src", "there is no .yaml or .yml file in src"),
            ("../spec/tests/ui/unknown_names.yaml", "unknown_names.yaml:"),
        ];
        for (path, words) in refusals {
            let message = generate(path.as_ref(), &out).unwrap_err().to_string();
            assert!(message.starts_with("error: ") && message.contains(words), "{message}");
        }
        assert!(!out.exists());
    }
}
