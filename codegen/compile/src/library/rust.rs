//! The crate of an op library: a module for each kernel, and a root that lists them.

use opsmith_signature::Signature;
use opsmith_spec::Source;
use opsmith_spec::model::Op;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};

use super::Module;
use super::fingerprint::fingerprints;
use super::names::Names;
use crate::output::File;
use crate::{Kernels, Library, cpu, cuda, custom};

/// Well within every file system's limit on a name.
const LONGEST_MODULE_NAME: usize = 64;

pub fn files(
    ops: &[Op],
    modules: &[Module],
    library: &Library,
    sources: &[Source],
    banner: &str,
    are_prims: bool,
) -> Vec<File> {
    let mut names = Names::default();
    let stems: Vec<_> = ops.iter().map(|op| names.fresh(&stem(&op.signature.name))).collect();
    let file = |stem: &str, code: &str| File {
        path: format!("src/{stem}.rs"),
        text: format!("// {banner}\n\n{code}"),
    };
    let (mut files, mut on_cuda) = (Vec::new(), Vec::new());
    for (op, stem) in ops.iter().zip(&stems) {
        if are_prims {
            on_cuda.push(None);
            continue;
        }
        let stem = names.fresh(&format!("{stem}_cuda"));
        if let Some(kernel) = custom::cuda_kernel(op) {
            files.push(file(&stem, &custom::cuda_module(op, kernel, library.name, sources)));
            on_cuda.push(Some(stem));
            continue;
        }
        // An op that is too large for this back end still runs on the CPU.
        let emitted = cuda::emit(op, &stem).ok();
        if let Some(cuda::Emitted { source, launcher }) = &emitted {
            let text = format!("// {banner}\n//\n{source}");
            files.extend([file(&stem, launcher), File { path: format!("src/{stem}.cu"), text }]);
        }
        on_cuda.push(emitted.map(|_| stem));
    }
    let mut root = root(ops, modules, &stems, &on_cuda, library.revision);
    if are_prims {
        root = format!("{root}\n{}", row_kernels(ops, modules, &stems));
    }
    files.push(file("lib", &root));
    for (stem, module) in stems.iter().zip(modules) {
        if let Module::Generated(cpu::Code { source: code, .. }) | Module::HandWritten(code) =
            module
        {
            files.push(file(stem, code));
        }
    }
    files
}

/// Lower-case ASCII, since file systems may fold case and accents. The prefix keeps it apart from
/// keywords, crates and Windows' device names.
fn stem(op: &str) -> String {
    let mut name = String::from("op");
    for word in op.split('_').filter(|word| !word.is_empty()) {
        name.push('_');
        for letter in word.chars() {
            if letter.is_ascii() {
                name.push(letter.to_ascii_lowercase());
            } else {
                name.push_str(&format!("u{:x}", u32::from(letter)));
            }
        }
    }
    name.truncate(LONGEST_MODULE_NAME);
    name.trim_end_matches('_').to_owned()
}

fn root(
    ops: &[Op],
    modules: &[Module],
    stems: &[String],
    on_cuda: &[Option<String>],
    revision: &str,
) -> String {
    let mut items = vec![quote! {
        #![doc = " A library of ops, as the table that the opsmith runtime reads."]
        use opsmith_kernel::abi;
    }];
    if Kernels::of(ops).rust {
        items.push(quote! {
            /// Links the crate that holds the `#[custom_op]` functions.
            #[allow(unused_imports)]
            use kernels as _;
        });
    }
    let statics: Vec<_> = stems.iter().map(|it| format_ident!("{}", it.to_uppercase())).collect();
    items.extend([
        quote! {
            pub fn library() -> &'static abi::Library {
                &LIBRARY
            }
        },
        quote! {
            /// The C entry point. Only a shared library exports it.
            #[cfg_attr(feature = "cdylib", unsafe(no_mangle))]
            pub extern "C" fn opsmith_library() -> *const abi::Library {
                library()
            }
        },
        quote! {
            #[rustfmt::skip]
            static LIBRARY: abi::Library = opsmith_kernel::library(&[#(&#statics),*]);
        },
    ]);
    for (position, fingerprint) in fingerprints(ops, revision).iter().enumerate() {
        let signature = &ops[position].signature;
        let (name, json) = (&signature.name, json_literal(signature));
        let (module, entry) = (format_ident!("{}", stems[position]), &statics[position]);
        let launcher = on_cuda[position].as_ref().map(|stem| format_ident!("{stem}"));
        let with_cuda = launcher.as_ref().map(|launcher| quote!(.with_cuda(&#launcher::ENTRY)));
        items.extend(launcher.map(|launcher| quote!(#[rustfmt::skip] mod #launcher;)));
        let driver = match modules[position] {
            Module::Generated(_) => quote!(opsmith_kernel),
            Module::HandWritten(_) => quote!(opsmith_custom),
            Module::None => {
                items.push(quote! {
                    #[rustfmt::skip]
                    static #entry: abi::Op = opsmith_kernel::op_without_kernel(#name, #json, #fingerprint) #with_cuda;
                });
                continue;
            }
        };
        items.push(quote! {
            #[rustfmt::skip]
            mod #module;
            #[rustfmt::skip]
            static #entry: abi::Op = #driver::op(#name, #json, #fingerprint, &#module::KERNEL) #with_cuda;
        });
    }
    items.into_iter().map(formatted).collect::<Vec<_>>().join("\n")
}

fn row_kernels(ops: &[Op], modules: &[Module], stems: &[String]) -> String {
    let entries = ops.iter().zip(modules).zip(stems).filter_map(|((op, module), stem)| {
        let (name, stem) = (&op.signature.name, format_ident!("{stem}"));
        let has_one = matches!(module, Module::Generated(code) if code.has_row_kernel);
        has_one.then(|| quote!((#name, &#stem::ROW_KERNEL)))
    });
    formatted(quote! {
        #[rustfmt::skip]
        pub static ROW_KERNELS: &[(&str, &opsmith_rows::RowKernel)] = &[#(#entries),*];
    })
}

pub fn formatted(tokens: TokenStream) -> String {
    let mut file = syn::parse2(tokens).expect("the quoted items are valid Rust");
    Ungroup.visit_file_mut(&mut file);
    prettyplease::unparse(&file)
}

/// Removes invisible groups, whose shape the tree already has. `prettyplease` takes one for an atom, and
/// would leave out the brackets of `a - (b - c) + d`.
struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expression: &mut syn::Expr) {
        while let syn::Expr::Group(group) = expression {
            *expression = std::mem::replace(&mut *group.expr, syn::Expr::PLACEHOLDER);
        }
        visit_mut::visit_expr_mut(self, expression);
    }
}

/// The formula in a fence that it cannot close, and without the characters that rustc refuses in a comment
/// or that could join a C++ one to the next line.
pub fn comment_lines(formula: &str) -> Vec<String> {
    let plain = |letter: char| match letter {
        ' '..='~' if !matches!(letter, '`' | '\\' | '?') => letter.to_string(),
        _ if letter.is_alphanumeric() => letter.to_string(),
        _ => letter.escape_unicode().to_string(),
    };
    let lines = formula.lines().map(|line| line.chars().map(plain).collect::<String>());
    let fenced = ["```text".to_owned()].into_iter().chain(lines).chain(["```".to_owned()]);
    fenced.map(|line| format!(" {line}").trim_end().to_owned()).collect()
}

/// A raw string. JSON's own escapes stand for `#`, which could end it, and for all that is not
/// ASCII, since rustc refuses some such characters in a literal.
fn json_literal(signature: &Signature) -> Literal {
    let json = serde_json::to_string(signature).expect("a signature is plain data");
    let mut escaped = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') if byte != b'#' => escaped.push(char::from(byte)),
            _ => escaped.push_str(&format!("\\u{unit:04x}")),
        }
    }
    format!("r#\"{escaped}\"#").parse().expect("the text holds no `#`")
}
