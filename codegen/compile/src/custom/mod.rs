//! Hand-written kernels: the Rust module that describes each to its driver, and the header and the
//! shims of those in C, C++ or CUDA.

mod module;
mod native;

use opsmith_spec::kernel::{hash, rust};
use opsmith_spec::model::{Device, Kernel, Op, Span};
use opsmith_spec::{Diagnostic, Source};

pub(crate) use module::{cuda_module, module};
pub(crate) use native::files;

/// What a library's hand-written kernels need of its build.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernels {
    /// Whether any is a `#[custom_op]`.
    pub rust: bool,
    /// The C and C++ files, each once, relative to the project.
    pub files: Vec<String>,
    /// The same for the `.cu` files.
    pub cuda_files: Vec<String>,
}

impl Kernels {
    pub fn of(ops: &[Op]) -> Self {
        let mut kernels = Self::default();
        for kernel in ops.iter().flat_map(|op| &op.kernels) {
            let files = match kernel.device {
                Device::Cpu => &mut kernels.files,
                Device::Cuda => &mut kernels.cuda_files,
            };
            if kernel.is_rust() {
                kernels.rust = true;
            } else if !files.contains(&kernel.source) {
                files.push(kernel.source.clone());
            }
        }
        kernels
    }

    /// For each file, the generated file that includes it and is what gets compiled, and the file.
    pub fn shims(&self) -> Vec<(String, &str)> {
        let shim = |(position, file): (usize, &String)| {
            let (stem, ending) = file.rsplit_once('.').expect("the front end checks the ending");
            let stem = stem.rsplit('/').next().unwrap_or(stem);
            let plain = stem.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_');
            let ending = if ending == "c" { "c" } else { "cc" };
            format!("shims/{position}_{}.{ending}", plain.take(64).collect::<String>())
        };
        self.files.iter().enumerate().map(|it| (shim(it), &**it.1)).collect()
    }

    /// For each `.cu` file, the name under which the build script leaves its text, and the file.
    pub fn embedded(&self, library: &str) -> Vec<(String, &str)> {
        self.cuda_files.iter().map(|file| (embedded_name(library, file), &**file)).collect()
    }
}

/// A Rust program may hold several libraries, which then share one output folder.
fn embedded_name(library: &str, file: &str) -> String {
    format!("opsmith_{:016x}.cu", hash(&format!("{library} {file}")))
}

/// An error for each kernel whose code is not in the project. `exists` takes a relative path.
pub fn missing_kernels(ops: &[Op], exists: impl Fn(&str) -> bool) -> Vec<Diagnostic> {
    let missing = |(op, kernel): (&Op, &Kernel)| {
        let name = &op.signature.name;
        let (message, help) = match &kernel.source {
            _ if kernel.is_rust() && (exists("src/lib.rs") || exists("Cargo.toml")) => return None,
            _ if kernel.is_rust() => (
                format!("the kernel of `{name}` is in Rust, but there is no src/lib.rs"),
                format!("write it there: #[custom_op] {}", rust::function(&op.signature)),
            ),
            file if exists(file) => return None,
            file => (
                format!("the kernel of `{name}` is missing: there is no file {file}"),
                "the path starts from the folder that holds op-defs/, or else from the spec's own"
                    .to_owned(),
            ),
        };
        Some(Diagnostic::error(kernel.span, message).help(help))
    };
    let kernels = ops.iter().flat_map(|op| op.kernels.iter().map(move |kernel| (op, kernel)));
    kernels.filter_map(missing).collect()
}

/// The signatures of the functions that the user must write.
pub(crate) fn prototypes(op: &Op, kernel: &Kernel) -> Vec<String> {
    match kernel.is_rust() {
        true => vec![rust::function(&op.signature)],
        false => native::Function::new(op, kernel, "").prototypes(),
    }
}

pub(crate) fn cpu_kernel(op: &Op) -> Option<&Kernel> {
    op.kernels.iter().find(|kernel| kernel.device == Device::Cpu)
}

pub(crate) fn cuda_kernel(op: &Op) -> Option<&Kernel> {
    op.kernels.iter().find(|kernel| kernel.device == Device::Cuda)
}

/// Where a kernel is named, for the errors of rustc and the C compiler. It leaves out the folder, so
/// that the output does not depend on where the compiler ran.
struct Place {
    file: String,
    line: usize,
}

impl Place {
    fn of(span: Span, sources: &[Source]) -> Self {
        let Source { path, text } = &sources[span.file as usize];
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        let is_plain = |letter: char| letter.is_alphanumeric() || " ._-+".contains(letter);
        let before = &text.as_bytes()[..span.start as usize];
        Self {
            file: name.chars().map(|letter| if is_plain(letter) { letter } else { '_' }).collect(),
            line: before.iter().filter(|&&byte| byte == b'\n').count() + 1,
        }
    }
}
