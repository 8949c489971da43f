//! Op libraries, and the ops in them.

use std::fmt::Display;
use std::mem::offset_of;
use std::path::Path;
use std::sync::OnceLock;

use opsmith_kernel::abi;
use opsmith_signature::{Arg, ArgId, ArgType, Element, Signature, TypeVarId};

use crate::error::counted;
use crate::{Error, ErrorKind, Result};

/// A loaded library. It is never unloaded, since a framework may call a kernel at any later time.
pub struct Library {
    entries: Vec<Entry>,
}

struct Entry {
    name: &'static str,
    table: &'static abi::Op,
    /// Parsed on first use, so that loading a large library costs little.
    op: OnceLock<Op>,
}

/// An op that is ready to call.
pub struct Op {
    pub(crate) table: &'static abi::Op,
    pub(crate) signature: Signature,
    pub(crate) tensor_args: Vec<TensorArg>,
    /// Each `dtype` attribute, and the variable that it binds.
    pub(crate) dtype_args: Vec<(ArgId, TypeVarId)>,
    pub(crate) has_conditions: bool,
    pub(crate) has_groups: bool,
    /// Its kernels would misread 8-bit floats, and expect stand-ins for a gradient's type variables.
    pub(crate) predates_float8: bool,
    finds_sizes: bool,
}

/// What binding needs of a tensor argument, laid out flat.
pub(crate) struct TensorArg {
    pub id: ArgId,
    pub element: Element,
    pub batched: bool,
    pub core_rank: usize,
    /// Whether a return is `like` it.
    pub is_model: bool,
}

impl Library {
    /// Loads a `cdylib`.
    ///
    /// # Safety
    ///
    /// This runs the file's code, so the file must be trusted.
    pub unsafe fn open(path: &Path) -> Result<&'static Self> {
        let refuse = |reason: &dyn Display| {
            Error::new(ErrorKind::Import, format!("cannot load {}: {reason}", path.display()))
        };
        // The loader would search its own folders for a bare file name.
        let absolute = std::path::absolute(path).map_err(|error| refuse(&error))?;
        // SAFETY: the caller trusts the file.
        let file = unsafe { libloading::Library::new(absolute.as_os_str()) }
            .map_err(|error| refuse(std::error::Error::source(&error).unwrap_or(&error)))?;
        let file = Box::leak(Box::new(file));
        // SAFETY: the ABI gives this symbol this type.
        let entry = unsafe { file.get::<abi::EntryPoint>(abi::ENTRY_POINT) }
            .map_err(|_| refuse(&"it is not an opsmith library"))?;
        // SAFETY: the entry point gives a static table, and the file stays loaded.
        let table = unsafe { entry().as_ref() }.ok_or_else(|| refuse(&"it has no table of ops"))?;
        // SAFETY: the table of a trusted library keeps to the ABI.
        unsafe { Self::from_table(table) }.map_err(|error| refuse(&error))
    }

    /// Wraps a library that is linked into this program.
    ///
    /// # Safety
    ///
    /// If this runtime knows the table's version, it and its kernels must keep to the ABI.
    pub unsafe fn from_table(table: &'static abi::Library) -> Result<&'static Self> {
        if table.version > abi::VERSION {
            let message = format!(
                "the library was built for version {} of opsmith's ABI, but this opsmith has \
                 version {}: upgrade opsmith, or rebuild the library",
                table.version,
                abi::VERSION
            );
            return Err(Error::new(ErrorKind::Import, message));
        }
        let entries = (0..table.op_count).map(|position| {
            // SAFETY: the list holds `op_count` pointers to static ops.
            let table = unsafe { &**table.ops.add(position) };
            // SAFETY: the text is the library's.
            Entry { name: unsafe { text(table.name) }, table, op: OnceLock::new() }
        });
        Ok(Box::leak(Box::new(Self { entries: entries.collect() })))
    }

    /// The names of all ops, helpers and gradients among them.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.entries.iter().map(|entry| entry.name)
    }

    pub fn op(&self, name: &str) -> Result<&Op> {
        let refuse = |message| Error::new(ErrorKind::Import, message);
        let entry = (self.entries.iter().find(|entry| entry.name == name))
            .ok_or_else(|| refuse(format!("the library has no op named {name}")))?;
        if let Some(op) = entry.op.get() {
            return Ok(op);
        }
        // SAFETY: the text is the library's.
        let json = unsafe { text(entry.table.signature) };
        let signature = serde_json::from_str(json).map_err(|error| {
            let advice = "If a later opsmith built it, upgrade this one";
            refuse(format!("cannot read the signature of {name}: {error}. {advice}"))
        })?;
        Ok(entry.op.get_or_init(|| Op::new(entry.table, signature)))
    }
}

impl Op {
    fn new(table: &'static abi::Op, signature: Signature) -> Self {
        let tensor_args = signature.args.iter().enumerate().filter_map(|(position, arg)| {
            let ty = arg.tensor()?;
            Some(TensorArg {
                id: ArgId(position),
                element: ty.element,
                batched: ty.batched,
                core_rank: ty.axes.len(),
                is_model: signature.returns.iter().any(|it| it.like == Some(ArgId(position))),
            })
        });
        let dtype_args =
            (0..).map(ArgId).zip(&signature.args).filter_map(|(id, arg)| match arg.ty {
                ArgType::DType(var) => Some((id, var)),
                _ => None,
            });
        let returns = || signature.returns.iter();
        let mut types =
            signature.args.iter().filter_map(Arg::tensor).chain(returns().map(|it| &it.ty));
        Self {
            table,
            tensor_args: tensor_args.collect(),
            dtype_args: dtype_args.collect(),
            has_conditions: returns().any(|result| result.condition.is_some()),
            has_groups: types.any(|ty| !ty.groups.is_empty()),
            predates_float8: table.struct_size <= offset_of!(abi::Op, dtype_count),
            finds_sizes: returns().any(|result| !result.found_axes.is_empty()),
            signature,
        }
    }

    /// Whether a return has an axis `k <= n`, so that a call needs [`crate::BoundCall::run_finding`].
    #[inline]
    pub fn finds_sizes(&self) -> bool {
        self.finds_sizes
    }

    /// Whether a return is written `T[n] if cond else None`.
    #[inline]
    pub fn has_conditions(&self) -> bool {
        self.has_conditions
    }

    #[inline]
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The signature as the library holds it.
    pub fn signature_json(&self) -> &'static str {
        // SAFETY: the text is the library's.
        unsafe { text(self.table.signature) }
    }

    /// A hash of the op's spec, and of the specs that it depends on.
    pub fn fingerprint(&self) -> &'static str {
        // SAFETY: the text is the library's.
        unsafe { text(self.table.fingerprint) }
    }

    /// The position of the argument that `inplace` pairs with a return.
    #[inline]
    pub fn destination_of(&self, result: usize) -> Option<usize> {
        self.signature.inplace.iter().find(|pair| pair.0.0 == result).map(|pair| pair.1.0)
    }

    /// The positions of the arguments that are tensors.
    #[inline]
    pub fn tensor_positions(&self) -> impl Iterator<Item = usize> {
        self.tensor_args.iter().map(|arg| arg.id.0)
    }

    #[inline]
    pub fn check_arg_count(&self, count: usize) -> Result<()> {
        if count == self.signature.args.len() { Ok(()) } else { Err(self.wrong_count(count)) }
    }

    #[cold]
    pub(crate) fn wrong_count(&self, count: usize) -> Error {
        let expected = counted(self.signature.args.len() as i64, "argument", "arguments");
        self.error(ErrorKind::Type, format_args!("takes {expected}, but got {count}"))
    }

    /// An error whose message starts with the op's name.
    #[cold]
    pub fn error(&self, kind: ErrorKind, message: impl Display) -> Error {
        Error::new(kind, format!("{}: {message}", self.signature.name))
    }
}

/// # Safety
///
/// `text` must come from a loaded library.
pub(crate) unsafe fn text(text: abi::Text) -> &'static str {
    if text.len == 0 {
        return "";
    }
    // SAFETY: a library's text is UTF-8, and lives as long as the library.
    unsafe { std::str::from_utf8_unchecked(std::slice::from_raw_parts(text.data, text.len)) }
}
