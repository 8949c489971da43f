//! What the spec says of an op with a hand-written kernel.

use opsmith_kernel::abi::{Call, DType, Tensor, Value};

use crate::pace::Pace;
use crate::{Code, Instance, Slot};

pub struct Kernel {
    pub(crate) ports: Ports,
    /// Whether it has side effects, so that its batch must run in order.
    pub(crate) is_ordered: bool,
    pub(crate) code: &'static Code,
    pub(crate) pace: Pace,
}

/// The returns are numbered after the arguments.
pub struct Ports {
    pub args: &'static [Port],
    pub returns: &'static [Port],
}

/// An argument or a return.
pub struct Port {
    pub name: &'static str,
    pub role: Role,
    pub element: Element,
    pub core_rank: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Attribute,
    Input,
    /// An argument that is listed in `skip_transform`.
    Untouched,
    /// The argument of an `inplace` pair, which the kernel reaches through the pair's return.
    Destination,
    Output,
    /// A return `like` an argument, which the caller may not want.
    Like {
        arg: usize,
    },
    /// The return of an `inplace` pair.
    Updated {
        arg: usize,
        is_untouched: bool,
    },
    /// A return with an axis `k <= n`. For each axis, this holds the name `k`, or nothing.
    Found(&'static [&'static str]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Fixed(DType),
    /// A type variable. Its position is the same in the signature and in an [`Instance`].
    Variable(usize),
    /// `float`, with its position in an [`Instance`].
    Compute(usize),
}

impl Kernel {
    pub const fn new(ports: Ports, is_ordered: bool, code: &'static Code) -> Self {
        Self { ports, is_ordered, code, pace: Pace::new() }
    }

    /// `slots` has one for each port.
    #[inline]
    pub(crate) fn hash_attributes(&self, slots: &[Slot]) -> u64 {
        let attributes =
            self.ports.args.iter().zip(slots).filter(|it| matches!(it.0.role, Role::Attribute));
        attributes.fold(0, |hash, (_, slot)| hash.rotate_left(21) ^ slot.value as u64)
    }
}

impl Ports {
    pub(crate) fn count(&self) -> usize {
        self.args.len() + self.returns.len()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &'static Port> {
        self.args.iter().chain(self.returns)
    }

    #[inline]
    pub(crate) fn get(&self, position: usize) -> &'static Port {
        self.args.get(position).unwrap_or_else(|| &self.returns[position - self.args.len()])
    }

    /// # Safety
    /// `call` must be bound to these ports' op.
    #[inline]
    pub(crate) unsafe fn value<'a>(&self, call: &'a Call, position: usize) -> &'a Value {
        // SAFETY: a bound call has a value for each port.
        unsafe {
            match position.checked_sub(self.args.len()) {
                None => &*call.args.add(position),
                Some(result) => &*call.returns.add(result),
            }
        }
    }
}

impl Port {
    pub const fn attribute(name: &'static str) -> Self {
        Self { name, role: Role::Attribute, element: Element::Fixed(DType::Int64), core_rank: 0 }
    }

    /// The dtype in which `instance` takes this tensor.
    #[inline]
    pub(crate) fn dtype(&self, instance: &Instance) -> DType {
        self.dtype_among(instance.dtypes)
    }

    /// `dtypes` has one for each variable.
    #[inline]
    pub(crate) fn dtype_among(&self, dtypes: &[DType]) -> DType {
        match self.element {
            Element::Fixed(dtype) => dtype,
            Element::Variable(at) | Element::Compute(at) => dtypes[at],
        }
    }
}

/// # Safety
/// The value's port must be a tensor.
#[inline]
pub(crate) unsafe fn tensor(value: &Value) -> Option<&Tensor> {
    // SAFETY: the caller's promise.
    value.present.then_some(unsafe { &value.payload.tensor })
}
