//! Calls an op, or its gradient, through the runtime's binder.

use std::sync::OnceLock;

use opsmith_core::{BoundCall, Call, Error, ErrorKind, Mode, Result, ResultType, Standalone};
use opsmith_kernel::abi;
use opsmith_signature::{DType, GradientSource};
use smallvec::SmallVec;

use super::slot::Output;
use super::value::Value;

/// A generated library that is linked into the program.
pub struct Library {
    table: fn() -> &'static abi::Library,
    loaded: OnceLock<&'static opsmith_core::Library>,
}

/// One of its ops, which is looked up on first use.
pub struct Op {
    library: &'static Library,
    name: &'static str,
    found: OnceLock<&'static opsmith_core::Op>,
}

/// One for each return.
type Outputs<'a, 'b> = &'a mut [&'b mut dyn Output];

impl Library {
    /// # Safety
    ///
    /// The table and its kernels must keep to the ABI.
    pub const unsafe fn new(table: fn() -> &'static abi::Library) -> Self {
        Self { table, loaded: OnceLock::new() }
    }

    fn op(&self, name: &str) -> Result<&'static opsmith_core::Op> {
        if let Some(library) = self.loaded.get() {
            return library.op(name);
        }
        initialise()?;
        // SAFETY: the promise made to `new`.
        let library = unsafe { opsmith_core::Library::from_table((self.table)()) }?;
        self.loaded.get_or_init(|| library).op(name)
    }
}

impl Op {
    pub const fn new(library: &'static Library, name: &'static str) -> Self {
        Self { library, name, found: OnceLock::new() }
    }

    pub fn call(&self, args: &[Value], outputs: Outputs) -> Result<()> {
        let op = self.get()?;
        let mut call = Call::new(op);
        args.iter().try_for_each(|arg| arg.push(&mut call))?;
        run(op, &call.bind()?, outputs)
    }

    /// The outputs of the returns that are written into arguments stay empty.
    pub fn call_in_place(&self, args: &[Value], outputs: Outputs) -> Result<()> {
        let op = self.get()?;
        let mut call = Call::new(op);
        args.iter().try_for_each(|arg| arg.push(&mut call))?;
        assert!(!op.signature().inplace.iter().any(|pair| args[pair.1.0].is_read_only()));
        // SAFETY: a value's tensor is readable, and a destination's is writable.
        run(op, &unsafe { call.bind_in_place(Mode::default()) }?, outputs)
    }

    /// `upstream` has a value for each return, and `gradients` is for those of the gradient op.
    /// The op itself runs, into `results`, only if its gradient needs that.
    pub fn gradient(
        &self,
        args: &[Value],
        results: Outputs,
        upstream: &[Value],
        gradients: Outputs,
    ) -> Result<()> {
        let op = self.get()?;
        let link = op.signature().gradient.as_ref().expect("the op has a gradient");
        let mut forward = Call::new(op);
        args.iter().try_for_each(|arg| arg.push(&mut forward))?;
        let forward = forward.bind()?;
        let mut types: Vec<_> = (forward.results())
            .map(|result| result.map(|result| (result.dtype, result.shape.to_vec())))
            .collect();
        let reads_results = link.args.iter().any(|it| matches!(it, GradientSource::Return(_)));
        if reads_results || op.finds_sizes() {
            run(op, &forward, results)?;
            for (ty, result) in types.iter_mut().zip(&*results) {
                *ty = result.value().shape().map(|shape| (result.dtype(), shape));
            }
        }
        check_upstream(op, upstream, &types)?;

        let gradient = self.library.op(&link.op)?;
        let mut call = Call::new(gradient);
        for (source, arg) in link.args.iter().zip(&gradient.signature().args) {
            match *source {
                GradientSource::Arg(id) => args[id.0].push(&mut call),
                GradientSource::Return(id) => results[id.0].value().push(&mut call),
                GradientSource::Upstream(id) => match &types[id.0] {
                    Some((dtype, shape)) if upstream[id.0].shape().is_none() && !arg.optional => {
                        Value::zeros(*dtype, shape).push(&mut call)
                    }
                    Some(_) => upstream[id.0].push(&mut call),
                    None => Value::NONE.push(&mut call),
                },
            }?;
        }
        run(gradient, &call.bind_gradient(forward.compute(), &[])?, gradients)
    }

    #[inline]
    fn get(&self) -> Result<&'static opsmith_core::Op> {
        match self.found.get() {
            Some(op) => Ok(op),
            None => self.library.op(self.name).map(|op| *self.found.get_or_init(|| op)),
        }
    }
}

/// Reads the settings in the environment, once.
pub(super) fn initialise() -> Result<()> {
    static OUTCOME: OnceLock<Result<()>> = OnceLock::new();
    let outcome = OUTCOME.get_or_init(|| {
        opsmith_core::watch_for_fork();
        opsmith_core::settings::read_environment()
    });
    outcome.as_ref().copied().map_err(|error| Error::new(error.kind(), error.to_string()))
}

/// The tensors of `call` must come from values that are still alive.
fn run(op: &opsmith_core::Op, call: &BoundCall, outputs: Outputs) -> Result<()> {
    assert_eq!(outputs.len(), call.results().len(), "each return needs an output");
    let mut memory = SmallVec::<[*mut u8; 8]>::new();
    for (position, result) in call.results().enumerate() {
        let is_ours = call.destination_of(position).is_none() && !call.is_found(position);
        memory.push(match result.filter(|_| is_ours) {
            Some(result) => allocate(op, position, result, outputs[position])?,
            None => std::ptr::null_mut(),
        });
    }
    if op.finds_sizes() {
        // SAFETY: the values keep the arguments borrowed, and the results' memory is fresh.
        for found in unsafe { call.run_finding(&memory, &mut Standalone) }? {
            let data = allocate(op, found.position, found.ty(), outputs[found.position])?;
            // SAFETY: that is fresh memory for a result of this type.
            unsafe { data.copy_from_nonoverlapping(found.bytes.as_ptr(), found.ty().bytes()) };
        }
    } else {
        // SAFETY: as above.
        unsafe { call.run(&memory, &mut Standalone) }?;
    }
    // SAFETY: a kernel that succeeds has written all of each result.
    outputs.iter_mut().for_each(|output| unsafe { output.assume_written() });
    Ok(())
}

fn allocate(
    op: &opsmith_core::Op,
    position: usize,
    result: ResultType,
    output: &mut dyn Output,
) -> Result<*mut u8> {
    let name = &op.signature().returns[position].name;
    if result.dtype != output.dtype() {
        // No tensor has fixed its type variable, since all that could are None.
        let (actual, wanted) = (result.dtype.name(), output.dtype().name());
        let problem = format!("{name} is {actual} for these arguments, not {wanted}");
        return Err(op.error(ErrorKind::Type, problem));
    }
    output.allocate(result).ok_or_else(|| {
        op.error(ErrorKind::Memory, format!("cannot allocate {} bytes for {name}", result.bytes()))
    })
}

/// A gradient op would broadcast a wrong shape, and not refuse it.
fn check_upstream(
    op: &opsmith_core::Op,
    upstream: &[Value],
    types: &[Option<(DType, Vec<i64>)>],
) -> Result<()> {
    for ((result, given), ty) in op.signature().returns.iter().zip(upstream).zip(types) {
        if let (Some(given), Some((_, shape))) = (given.shape(), ty)
            && given != *shape
        {
            let name = &result.name;
            let problem =
                format!("grad_{name} has shape {given:?}, but {name} has shape {shape:?}");
            return Err(op.error(ErrorKind::Value, problem));
        }
    }
    Ok(())
}
