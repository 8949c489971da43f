//! A call of an op that has been bound, and is repeated while its arguments keep their layouts.

use opsmith_core::{Call, Caller, Mode, Op};
use opsmith_rows::RowKernel;
use opsmith_signature::{ArgType, DType};
use smallvec::SmallVec;

use super::{Context, RowCall};
use crate::{Number, Result, Tensor, Value};

pub(crate) type Args<'a> = [&'a Value];

pub(crate) struct Binding {
    pub op: &'static Op,
    call: Call<'static>,
    /// The arguments, with no memory. An attribute that came as a tensor is its number here.
    pub args: SmallVec<[Value; 2]>,
    /// The layout of each return, with no memory.
    pub results: SmallVec<[Option<Tensor>; 1]>,
    pub compute: DType,
    /// Of the first return.
    pub elements: i64,
    /// Whether `args` and `results` are those of a node that calls the op on views of them.
    is_shortcut: bool,
    /// It takes the place of `call`, and serves any values of the arguments that are numbers.
    rows: Option<RowCall>,
}

impl Binding {
    /// The cached binding if it suits the arguments, and else a new one in its place.
    #[inline]
    pub fn get<'a>(
        cache: &'a mut Option<Box<Self>>,
        op: &'static Op,
        rows: Option<&RowKernel>,
        args: &Args,
    ) -> Result<&'a mut Self> {
        let suits = |known: &Self| std::ptr::eq(known.op, op) && known.suits(args);
        if !cache.as_deref().is_some_and(|known| !known.is_shortcut && suits(known)) {
            let binding = cache.insert(Self::new(op, args, 0)?);
            if let (Some(rows), Some(result)) = (rows, &binding.results[0]) {
                binding.rows = RowCall::new(rows, binding.compute, args, result);
            }
        }
        Ok(cache.as_mut().expect("it has just been filled"))
    }

    /// The cached binding, if [`Self::make_shortcut`] has made it one for such arguments.
    #[inline]
    pub fn shortcut<'a>(cache: &'a mut Option<Box<Self>>, args: &Args) -> Option<&'a mut Self> {
        cache.as_deref_mut().filter(|known| known.is_shortcut && known.suits(args))
    }

    /// Lets the cached binding stand for a whole node. The op must have been called on views that
    /// start where `args` do, and `result` must be a view of all of its return.
    pub fn make_shortcut(cache: &mut Option<Box<Self>>, args: &[&Tensor], result: &Tensor) {
        if let Some(binding) = cache {
            binding.args = args.iter().map(|arg| arg.layout().into()).collect();
            (binding.results[0], binding.is_shortcut) = (Some(result.layout()), true);
        }
    }

    /// `weak` has a bit for each tensor that stands for a number.
    #[inline(never)]
    pub fn new(op: &'static Op, args: &Args, weak: u64) -> Result<Box<Self>> {
        let mut binding = Box::new(Self {
            op,
            call: Call::new(op),
            args: SmallVec::new(),
            results: SmallVec::new(),
            compute: DType::Float32,
            elements: 0,
            is_shortcut: false,
            rows: None,
        });
        for (param, &arg) in op.signature().args.iter().zip(args) {
            let arg = match arg {
                Value::Tensor(tensor) if param.tensor().is_some() => tensor.layout().into(),
                Value::Tensor(tensor) if tensor.shape.is_empty() => arg.item()?.into(),
                _ => arg.clone(),
            };
            push(&mut binding.call, &param.ty, &arg)?;
            binding.args.push(arg);
        }
        let bound = binding.call.bind_as(Mode { weak, ..Mode::default() })?;
        binding.compute = bound.compute();
        for (position, result) in bound.results().enumerate() {
            let result = result.filter(|_| !bound.is_found(position));
            binding
                .results
                .push(result.map(|it| Tensor::unplaced(it.dtype, it.shape)).transpose()?);
        }
        binding.elements = binding.results[0].as_ref().map_or(0, Tensor::count);
        Ok(binding)
    }

    #[inline]
    fn suits(&self, args: &Args) -> bool {
        // As bits, so that NaN is itself and 0.0 is not -0.0.
        let same = |a: Number, b: Number| match (a, b) {
            _ if self.rows.is_some() => a.ty() == b.ty(),
            (Number::Float(a), Number::Float(b)) => a.to_bits() == b.to_bits(),
            _ => a == b,
        };
        self.args.iter().zip(args).enumerate().all(|(position, pair)| match pair {
            (Value::Tensor(known), Value::Tensor(given)) => known.has_layout_of(given),
            (&Value::Number(known), &&Value::Number(given)) => same(known, given),
            (&Value::Number(known), given @ Value::Tensor(_)) => {
                self.op.signature().args[position].tensor().is_none()
                    && given.number().is_ok_and(|given| same(known, given))
            }
            (Value::Text(known), Value::Text(given)) => known == given,
            (Value::None, Value::None) => true,
            _ => false,
        })
    }

    /// `args` must be those that [`Self::get`] was given, and none may be pending.
    #[inline]
    pub fn run(&mut self, context: &mut Context, args: &Args, outs: &mut [Value]) -> Result<()> {
        if let (Some(rows), Some(layout)) = (&mut self.rows, &self.results[0]) {
            let buffer = context.pool.take(layout.bytes())?;
            let tensors = args.iter().filter_map(|arg| arg.as_tensor()).map(Tensor::data);
            rows.set_numbers(args);
            // SAFETY: the call was made for these layouts, and the result is fresh.
            unsafe { rows.launch(tensors.chain([buffer.data()]), buffer.data()) };
            outs[0].revive(layout, buffer);
            return Ok(());
        }
        let mut memory = SmallVec::<[*mut u8; 4]>::new();
        for (result, out) in self.results.iter().zip(&mut *outs) {
            let Some(layout) = result else {
                memory.push(std::ptr::null_mut());
                *out = Value::None;
                continue;
            };
            let buffer = context.pool.take(layout.bytes())?;
            memory.push(buffer.data());
            out.revive(layout, buffer);
        }
        let data = self.args.iter().zip(args).filter_map(|pair| match pair {
            (Value::Tensor(_), Value::Tensor(given)) => Some(given.data().cast_const()),
            _ => None,
        });
        // SAFETY: the call was bound to these layouts, and each result is fresh.
        unsafe {
            let call = self.call.rebind(data);
            if !self.op.finds_sizes() {
                return Ok(call.run(&memory, context.host)?);
            }
            for found in call.run_finding(&memory, context.host)? {
                let ty = found.ty();
                let view = Tensor::borrowed(found.bytes.as_ptr(), ty.dtype, ty.shape, ty.strides)?;
                outs[found.position] = context.copy(&view)?.into();
            }
        }
        Ok(())
    }

    /// Runs an op that has one return, by way of `cache`.
    pub fn call(
        context: &mut Context,
        cache: &mut Option<Box<Self>>,
        op: &'static Op,
        args: &Args,
    ) -> Result<Tensor> {
        let mut out = [Value::None];
        Self::get(cache, op, None, args)?.run(context, args, &mut out)?;
        out[0].tensor().cloned()
    }

    /// # Safety
    /// There must be a pointer for each tensor argument and each return, to memory with the layout
    /// that was bound. That of a return must be writable, and apart from all the others.
    #[inline]
    pub unsafe fn launch(
        &mut self,
        args: impl Iterator<Item = *const u8>,
        results: &[*mut u8],
        caller: &mut dyn Caller,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.call.rebind(args).run(results, caller) }?)
    }
}

fn push(call: &mut Call, ty: &ArgType, value: &Value) -> Result<()> {
    match (ty, value) {
        (_, Value::None) => call.push_none(),
        (_, Value::Text(text)) => call.push_text(text)?,
        (_, Value::Tensor(tensor)) => {
            call.push_array(std::ptr::null(), tensor.dtype, tensor.axes())?
        }
        (ArgType::Tensor(_), &Value::Number(number)) => {
            let number = match number {
                Number::Bool(value) => opsmith_core::Number::Bool(value),
                Number::Int(value) => opsmith_core::Number::Int(value),
                Number::Float(value) => opsmith_core::Number::Float(value),
            };
            call.push_weak(&[], &[number])?;
        }
        (ArgType::Float, Value::Number(number)) => call.push_float(number.to_float()),
        (ArgType::Int, &Value::Number(Number::Bool(value))) => call.push_int(value.into()),
        (_, &Value::Number(Number::Bool(value))) => call.push_bool(value),
        (_, &Value::Number(Number::Int(value))) => call.push_int(value),
        (_, &Value::Number(Number::Float(value))) => call.push_float(value),
    }
    Ok(())
}
