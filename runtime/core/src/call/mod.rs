//! One call of an op: its arguments, checked against the signature.

mod batch;
mod device;
mod dtypes;
mod faults;
mod found;
mod in_place;
mod launch;
mod overlap;
mod part;
mod results;
mod rules;
mod sizes;
mod weak;
mod wording;

use opsmith_signature::{Arg, ArgId, ArgType, DType, MAX_RANK, MAX_SIZE};
use smallvec::SmallVec;

use crate::error::list;
use crate::{Error, ErrorKind, Op, Result};
pub use device::AllocateFound;
pub use found::Found;
pub use launch::BoundCall;
pub use part::Part;
pub use results::ResultType;
pub use weak::Number;

/// A call in the making. Its lists are inline at usual sizes, so a small call allocates nothing.
pub struct Call<'op> {
    op: &'op Op,
    args: SmallVec<[Value; 10]>,
    /// Every tensor's shape and then its strides. They are copies, since a caller that lets go of its
    /// lock cannot stop another thread from reshaping an array.
    layouts: SmallVec<[i64; 64]>,
    /// The elements of the weak tensors.
    weak_words: SmallVec<[u64; 8]>,
    /// What each type variable stands for.
    type_vars: SmallVec<[DType; 8]>,
    compute: DType,
    /// Whether the compute type is a forward call's.
    is_gradient: bool,
    batch: SmallVec<[i64; 8]>,
    /// By `SizeId`, and [`sizes::UNKNOWN`] until solved.
    sizes: SmallVec<[i64; 8]>,
    results: SmallVec<[Option<Layout>; 6]>,
    /// See [`Mode::weak`].
    weak_arrays: u64,
    /// A bit for each return whose condition is false.
    skipped: u64,
    /// What a [`Part`] holds. There are no steps in a call on a whole batch.
    first_index: *const i64,
    index_steps: Vec<i64>,
    /// A bit for each return that is written into its argument.
    in_place: u64,
    /// Copies of the arguments that overlap a destination.
    copies: Vec<Vec<u64>>,
    /// Whether there is such an argument on a device, where it is not copied.
    overlaps: bool,
}

/// What a call's arguments do not say of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode<'a> {
    /// A bit for each argument whose array stands for Python numbers, as a graph's constants do. It
    /// takes no part in promotion.
    pub weak: u64,
    /// Set for a gradient op.
    pub gradient: Option<Inherited<'a>>,
    /// Set for a call on one shard of a batch.
    pub part: Option<Part<'a>>,
}

/// What a gradient op takes from its forward call, which has settled the dtypes.
#[derive(Clone, Copy, Debug)]
pub struct Inherited<'a> {
    pub compute: DType,
    /// A `like` return is left out if this is false at its position.
    pub wanted: &'a [bool],
}

impl Mode<'_> {
    #[inline]
    fn wanted(&self) -> &[bool] {
        self.gradient.map_or(&[], |gradient| gradient.wanted)
    }
}

/// Its tag is a plain byte, which is quicker to match on than one packed into `Storage`.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Value {
    None,
    Int(i64),
    Float(f64),
    Bool(bool),
    Choice(usize),
    Tensor(Storage, Layout),
}

#[derive(Clone, Copy)]
enum Storage {
    Array(*const u8),
    /// A position in `weak_words`.
    Weak(usize),
}

#[derive(Clone, Copy)]
struct Layout {
    dtype: DType,
    rank: u32,
    /// A position in `layouts`.
    start: u32,
}

impl<'op> Call<'op> {
    #[inline]
    pub fn new(op: &'op Op) -> Self {
        Self {
            op,
            args: SmallVec::new(),
            layouts: SmallVec::new(),
            weak_words: SmallVec::new(),
            type_vars: SmallVec::new(),
            compute: DType::Float32,
            is_gradient: false,
            batch: SmallVec::new(),
            sizes: SmallVec::new(),
            results: SmallVec::new(),
            weak_arrays: 0,
            skipped: 0,
            first_index: std::ptr::null(),
            index_steps: Vec::new(),
            in_place: 0,
            copies: Vec::new(),
            overlaps: false,
        }
    }

    /// Checks the arguments, and finds the sizes and the results' types.
    pub fn bind(&mut self) -> Result<BoundCall<'_>> {
        self.bind_as(Mode::default())
    }

    /// Binds the call of a gradient op. The forward call has settled the dtypes, and `compute` is its
    /// compute type. A `like` return is left out if `wanted` is false at its position.
    pub fn bind_gradient(&mut self, compute: DType, wanted: &[bool]) -> Result<BoundCall<'_>> {
        self.bind_as(Mode { gradient: Some(Inherited { compute, wanted }), ..Mode::default() })
    }

    pub fn bind_as(&mut self, mode: Mode) -> Result<BoundCall<'_>> {
        self.settle_dtypes(mode)?;
        self.narrow_weak_floats();
        self.broadcast()?;
        if let Some(part) = mode.part {
            self.take_part(part)?;
        }
        self.solve_sizes()?;
        self.plan_results(mode.wanted())?;
        Ok(BoundCall::new(self))
    }

    /// Moves the call's arrays to `data`, in their order, for a caller that repeats a call.
    ///
    /// # Safety
    ///
    /// [`Self::bind_as`] must have accepted this call, and nothing may have been pushed since.
    #[inline]
    pub unsafe fn rebind(&mut self, mut data: impl Iterator<Item = *const u8>) -> BoundCall<'_> {
        for value in &mut self.args {
            if let Value::Tensor(Storage::Array(pointer), _) = value {
                *pointer = data.next().expect("each array needs a pointer");
            }
        }
        BoundCall::new(self)
    }

    /// Binds all but the shapes, for a caller that has only symbols for them. It gives the compute type,
    /// and the dtype of each result that is not left out.
    pub fn bind_dtypes(&mut self, mode: Mode) -> Result<(DType, Vec<Option<DType>>)> {
        self.settle_dtypes(mode)?;
        let positions = 0..self.op.signature.returns.len();
        Ok((self.compute, positions.map(|at| self.result_dtype(at, mode.wanted())).collect()))
    }

    #[inline(always)]
    fn settle_dtypes(&mut self, mode: Mode) -> Result<()> {
        self.check_kinds()?;
        self.weak_arrays = mode.weak;
        self.skipped = self.skipped_returns()?;
        if self.op.predates_float8 {
            self.refuse_float8()?;
        }
        match mode.gradient {
            Some(gradient) => self.inherit_compute(gradient.compute),
            None => self.promote()?,
        }
        Ok(())
    }

    #[inline]
    pub fn push_none(&mut self) {
        self.args.push(Value::None);
    }

    #[inline]
    pub fn push_int(&mut self, value: i64) {
        self.args.push(Value::Int(value));
    }

    #[inline]
    pub fn push_float(&mut self, value: f64) {
        self.args.push(Value::Float(value));
    }

    #[inline]
    pub fn push_bool(&mut self, value: bool) {
        self.args.push(Value::Bool(value));
    }

    /// Adds a `Literal` attribute, or a `dtype` attribute by its name.
    pub fn push_text(&mut self, text: &str) -> Result<()> {
        let arg = self.next_arg()?;
        let Some(choice) = self.op.signature.choices(arg).position(|choice| choice == text) else {
            return Err(match arg.ty {
                ArgType::Literal(_) => {
                    self.mismatch(ErrorKind::Value, self.args.len(), &format!("{text:?}"))
                }
                ArgType::DType(_) => self.refuse_type(text),
                _ => self.refuse_type("str"),
            });
        };
        self.args.push(Value::Choice(choice));
        Ok(())
    }

    /// Adds a tensor. Each of `axes` is a length and a stride in bytes. Only [`BoundCall::run`] reads
    /// the memory.
    #[inline]
    pub fn push_array(
        &mut self,
        data: *const u8,
        dtype: DType,
        axes: impl ExactSizeIterator<Item = (i64, i64)> + Clone,
    ) -> Result<()> {
        self.push_tensor(Storage::Array(data), dtype, axes)
    }

    #[inline(always)]
    fn push_tensor(
        &mut self,
        storage: Storage,
        dtype: DType,
        axes: impl ExactSizeIterator<Item = (i64, i64)> + Clone,
    ) -> Result<()> {
        let rank = axes.len();
        if rank > MAX_RANK {
            return Err(self.too_many_axes(rank));
        }
        let start = self.layouts.len() as u32;
        for (axis, (length, _)) in axes.clone().enumerate() {
            if !(0..=MAX_SIZE).contains(&length) {
                return Err(self.too_long(axis, length));
            }
            self.layouts.push(length);
        }
        axes.for_each(|(_, stride)| self.layouts.push(stride));
        self.args.push(Value::Tensor(storage, Layout { dtype, rank: rank as u32, start }));
        Ok(())
    }

    #[cold]
    fn too_many_axes(&self, rank: usize) -> Error {
        self.refuse(ErrorKind::Value, format_args!("has {rank} axes, but the limit is {MAX_RANK}"))
    }

    #[cold]
    fn too_long(&self, axis: usize, length: i64) -> Error {
        let problem = format!("has {length} elements on axis {axis}, but the limit is {MAX_SIZE}");
        self.refuse(ErrorKind::Value, problem)
    }

    /// The error for a next argument that has the wrong type, which `found` names.
    #[cold]
    pub fn refuse_type(&self, found: &str) -> Error {
        self.mismatch(ErrorKind::Type, self.args.len(), found)
    }

    /// An error about the next argument. `problem` follows the argument's name.
    #[cold]
    pub fn refuse(&self, kind: ErrorKind, problem: impl std::fmt::Display) -> Error {
        match self.next_arg() {
            Ok(arg) => self.op.error(kind, format_args!("{} {problem}", arg.name)),
            Err(error) => error,
        }
    }

    fn next_arg(&self) -> Result<&'op Arg> {
        let position = self.args.len();
        self.op.signature.args.get(position).ok_or_else(|| self.op.wrong_count(position + 1))
    }

    #[inline(always)]
    fn check_kinds(&self) -> Result<()> {
        self.op.check_arg_count(self.args.len())?;
        for (position, (arg, value)) in self.op.signature.args.iter().zip(&self.args).enumerate() {
            let (fits, found) = match value {
                Value::None => (arg.optional, "None"),
                Value::Int(_) => (matches!(arg.ty, ArgType::Int), "int"),
                Value::Float(_) => (matches!(arg.ty, ArgType::Float), "float"),
                Value::Bool(_) => (matches!(arg.ty, ArgType::Bool), "bool"),
                Value::Choice(_) => (true, "str"),
                Value::Tensor(..) => (matches!(arg.ty, ArgType::Tensor(_)), "a tensor"),
            };
            if !fits {
                return Err(self.mismatch(ErrorKind::Type, position, found));
            }
        }
        Ok(())
    }

    #[cold]
    fn mismatch(&self, kind: ErrorKind, position: usize, found: &str) -> Error {
        let Some(arg) = self.op.signature.args.get(position) else {
            return self.op.wrong_count(position + 1);
        };
        let mut accepted = match &arg.ty {
            ArgType::Tensor(_) => vec!["a tensor".to_owned()],
            ArgType::Int => vec!["an int".to_owned()],
            ArgType::Float => vec!["a float".to_owned()],
            ArgType::Bool => vec!["a bool".to_owned()],
            ArgType::Literal(choices) => choices.iter().map(|text| format!("{text:?}")).collect(),
            ArgType::DType(_) => self.op.signature.choices(arg).map(str::to_owned).collect(),
        };
        accepted.extend(arg.optional.then(|| "None".to_owned()));
        let accepted = list(accepted, "or");
        self.op.error(kind, format_args!("{} must be {accepted}, not {found}", arg.name))
    }

    /// A tensor argument, unless it is None.
    #[inline]
    fn tensor(&self, id: ArgId) -> Option<(Storage, Layout)> {
        match self.args[id.0] {
            Value::Tensor(storage, layout) => Some((storage, layout)),
            _ => None,
        }
    }

    /// A tensor argument, unless it is None or stands for Python numbers.
    #[inline]
    fn array(&self, id: ArgId) -> Option<(*const u8, Layout)> {
        match self.tensor(id)? {
            (Storage::Array(data), layout) if !self.is_weak_array(id) => Some((data, layout)),
            _ => None,
        }
    }

    #[inline]
    fn is_weak_array(&self, id: ArgId) -> bool {
        // A gradient op may have more than 64 arguments.
        self.weak_arrays.unbounded_shr(id.0 as u32) & 1 == 1
    }

    #[inline]
    fn shape_of(&self, id: ArgId) -> Option<&[i64]> {
        self.tensor(id).map(|(_, layout)| self.shape(layout))
    }

    #[inline]
    fn shape(&self, layout: Layout) -> &[i64] {
        &self.layouts[layout.start as usize..][..layout.rank as usize]
    }

    #[inline]
    fn strides(&self, layout: Layout) -> &[i64] {
        &self.layouts[(layout.start + layout.rank) as usize..][..layout.rank as usize]
    }

    fn name(&self, id: ArgId) -> &'op str {
        &self.op.signature.args[id.0].name
    }
}
