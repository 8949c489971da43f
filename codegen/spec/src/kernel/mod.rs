//! How a hand-written kernel sees its op. The macro and the compiler both go by this, so they agree.

pub mod rust;

use opsmith_signature::{ArgId, DType, Element, ReturnId, Signature, TypeVarId};

/// A dtype that differs between calls: a type variable, or `float`.
pub struct Variable<'a> {
    pub name: &'a str,
    pub element: Element,
    /// Narrowest first.
    pub dtypes: Vec<DType>,
    /// Whether the kernel sees the caller's own memory in this dtype, which cannot then be widened.
    pub is_pinned: bool,
}

/// The type variables in order, and then `float` if the op uses it.
pub fn variables(signature: &Signature) -> Vec<Variable<'_>> {
    let element = |arg: &ArgId| signature.args[arg.0].tensor().map(|ty| ty.element);
    let pinned = signature.skip_transform.iter().chain(signature.inplace.iter().map(|it| &it.1));
    let pinned: Vec<_> = pinned.filter_map(element).collect();
    let variable = |name, element, dtypes: &[DType]| {
        let mut dtypes = dtypes.to_vec();
        dtypes.sort_by_key(|&dtype| (!dtype.is_float8(), dtype));
        Variable { name, element, dtypes, is_pinned: pinned.contains(&element) }
    };
    let declared = (signature.type_vars.iter().enumerate())
        .map(|(at, var)| variable(&*var.name, Element::Var(TypeVarId(at)), &var.dtypes));
    let args = signature.args.iter().filter_map(|arg| arg.tensor());
    let mut tensors = args.chain(signature.returns.iter().map(|result| &result.ty));
    let compute = (tensors.any(|ty| ty.element == Element::Compute))
        .then(|| variable("float", Element::Compute, &[DType::Float32, DType::Float64]));
    declared.chain(compute).collect()
}

/// Whether it is a float of 8 or 16 bits.
pub fn is_narrow_float(dtype: DType) -> bool {
    dtype.is_float() && dtype.bytes() < 4
}

impl Variable<'_> {
    /// The dtypes that generic code is compiled for. Narrow floats run as float32 where they can.
    pub fn compiled(&self, keeps_half: bool) -> Vec<DType> {
        let widens = !keeps_half && !self.is_pinned;
        let widened =
            |&dtype: &DType| if widens && is_narrow_float(dtype) { DType::Float32 } else { dtype };
        let mut dtypes: Vec<_> = self.dtypes.iter().map(widened).collect();
        dtypes.dedup();
        dtypes
    }
}

/// Every way to take one dtype from each list, with the last list changing fastest.
pub fn combinations(lists: &[Vec<DType>]) -> Vec<Vec<DType>> {
    lists.iter().fold(vec![Vec::new()], |heads, list| {
        let extended = |head| list.iter().map(move |&dtype| [head, &[dtype][..]].concat());
        heads.iter().map(Vec::as_slice).flat_map(extended).collect()
    })
}

/// The position of a return among the ports, which are the arguments and then the returns.
pub fn return_port(signature: &Signature, result: ReturnId) -> usize {
    signature.args.len() + result.0
}

/// The return that `inplace` writes into this argument. The kernel reaches both through its port.
pub fn written_into(signature: &Signature, arg: ArgId) -> Option<ReturnId> {
    signature.inplace.iter().find(|pair| pair.1 == arg).map(|pair| pair.0)
}

/// The returns that a kernel must give, which are those that are not written into an argument.
pub fn own_returns(signature: &Signature) -> impl Iterator<Item = ReturnId> {
    let all = (0..signature.returns.len()).map(ReturnId);
    all.filter(|id| signature.inplace.iter().all(|pair| pair.0 != *id))
}

/// A hash of the op's name and of all that a kernel's code relies on.
pub fn key(signature: &Signature) -> u64 {
    let Signature { name, type_vars, args, returns, inplace, skip_transform, .. } = signature;
    let args: Vec<_> = args.iter().map(|arg| (&arg.name, &arg.ty, arg.optional)).collect();
    let text = format!("{name} {type_vars:?} {args:?} {returns:?} {inplace:?} {skip_transform:?}");
    // Projects check in generated code that holds keys, so a form that an op does not use adds nothing.
    hash(&text.replace(", groups: []", "").replace(", condition: None", ""))
}

/// FNV-1a, which is the same in every build, unlike the standard library's hash.
pub fn hash(text: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}
