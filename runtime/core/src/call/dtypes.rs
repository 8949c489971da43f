//! Promotion, and the compute type. Nothing is cast here: a kernel reads every dtype.

use opsmith_signature::{ArgId, DType, Element, TypeVar, TypeVarId};

use super::{Call, Storage, Value};
use crate::error::list;
use crate::{Error, ErrorKind, Result};

impl Call<'_> {
    pub(super) fn promote(&mut self) -> Result<()> {
        let signature = &self.op.signature;
        for (position, var) in signature.type_vars.iter().enumerate() {
            let id = TypeVarId(position);
            let dtype = match self.chosen(id) {
                Some(dtype) => dtype,
                None => match common(var, self.arrays_of(id).map(|(_, dtype)| dtype)) {
                    Some(dtype) if var.dtypes.contains(&dtype) => dtype,
                    outcome => return Err(self.outside_type_var(id, outcome)),
                },
            };
            self.type_vars.push(dtype);
        }
        self.compute = if self.has_float64() { DType::Float64 } else { DType::Float32 };

        for arg in &self.op.tensor_args {
            let Some((Storage::Array(_), layout)) = self.tensor(arg.id) else { continue };
            let target = self.resolve(arg.element);
            if self.is_weak_array(arg.id) {
                self.check_weak_kind(arg.id, layout.dtype, target)?;
            } else if layout.dtype != target {
                self.check_cast(arg.id, arg.element, layout.dtype, target)?;
            }
        }
        Ok(())
    }

    /// A gradient op may see only some of the forward call's tensors, so it keeps that call's compute
    /// type. Its type variables matter only to `cast`. They come from the arguments that it
    /// differentiates, since an upstream gradient may have any dtype.
    pub(super) fn inherit_compute(&mut self, compute: DType) {
        (self.compute, self.is_gradient) = (compute, true);
        for (position, var) in self.op.signature.type_vars.iter().enumerate() {
            let (id, is_float) = (TypeVarId(position), var.dtypes[0].is_float());
            let forward = self.op.tensor_args.iter().filter_map(|arg| {
                let counts = arg.element == Element::Var(id) && (arg.is_model || !is_float);
                Some(self.array(arg.id).filter(|_| counts)?.1.dtype)
            });
            let dtype = (self.chosen(id).or_else(|| common(var, forward)))
                .filter(|dtype| var.dtypes.contains(dtype) && !self.op.predates_float8);
            self.type_vars.push(dtype.unwrap_or(if is_float { compute } else { DType::Int64 }));
        }
    }

    /// What a `dtype` attribute binds the variable to.
    #[inline]
    fn chosen(&self, var: TypeVarId) -> Option<DType> {
        let &(arg, _) = self.op.dtype_args.iter().find(|pair| pair.1 == var)?;
        let Value::Choice(choice) = self.args[arg.0] else { return None };
        Some(self.op.signature.type_vars[var.0].dtypes[choice])
    }

    #[inline(never)]
    pub(super) fn refuse_float8(&self) -> Result<()> {
        for arg in &self.op.tensor_args {
            if let Some((_, layout)) = self.tensor(arg.id).filter(|it| it.1.dtype.is_float8()) {
                let (name, dtype) = (self.name(arg.id), layout.dtype.name());
                let message =
                    format!("{name} is {dtype}, which this library predates: rebuild the library");
                return Err(self.op.error(ErrorKind::Type, message));
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn resolve(&self, element: Element) -> DType {
        match element {
            Element::Var(var) => self.type_vars[var.0],
            Element::Fixed(dtype) => dtype,
            Element::Compute => self.compute,
        }
    }

    /// The arguments that take part in promoting `var`.
    #[inline]
    fn arrays_of(&self, var: TypeVarId) -> impl Iterator<Item = (ArgId, DType)> {
        let sharing =
            self.op.tensor_args.iter().filter(move |arg| arg.element == Element::Var(var));
        sharing.filter_map(|arg| Some((arg.id, self.array(arg.id)?.1.dtype)))
    }

    fn has_float64(&self) -> bool {
        let is_wide =
            |element| element != Element::Compute && self.resolve(element) == DType::Float64;
        let in_args = self.op.tensor_args.iter().any(|arg| match self.array(arg.id) {
            Some((_, layout)) if layout.dtype == DType::Float64 => true,
            _ => self.tensor(arg.id).is_some() && is_wide(arg.element),
        });
        in_args
            || self.op.signature.returns.iter().enumerate().any(|(position, result)| {
                result.like.is_none() && is_wide(result.ty.element) && !self.is_skipped(position)
            })
    }

    #[inline(never)]
    fn check_weak_kind(&self, id: ArgId, from: DType, to: DType) -> Result<()> {
        let problem = match to {
            DType::Bool if from != DType::Bool => "must hold bools, not numbers",
            _ if from.is_float() && !to.is_float() => "must hold integers, not floats",
            _ => return Ok(()),
        };
        Err(self.op.error(ErrorKind::Type, format_args!("{} {problem}", self.name(id))))
    }

    #[inline(never)]
    fn check_cast(&self, id: ArgId, element: Element, from: DType, to: DType) -> Result<()> {
        let is_promoted = matches!(element, Element::Var(var) if self.chosen(var).is_none());
        let reason = if self.op.signature.skip_transform.contains(&id) {
            ", since skip_transform forbids a cast"
        } else if is_promoted || widens(from, to) {
            return Ok(());
        } else {
            ", or a dtype that widens to it without loss"
        };
        let message =
            format!("{} is {}, but must be {}{reason}", self.name(id), from.name(), to.name());
        Err(self.op.error(ErrorKind::Type, message))
    }

    #[cold]
    fn outside_type_var(&self, id: TypeVarId, promoted: Option<DType>) -> Error {
        let var = &self.op.signature.type_vars[id.0];
        let arrays: Vec<_> = self.arrays_of(id).collect();
        let facts =
            arrays.iter().map(|&(arg, dtype)| format!("{} is {}", self.name(arg), dtype.name()));
        let mut found = list(facts, "and");
        let Some(promoted) = promoted else {
            let message = format!("{found}, but 8-bit floats are never promoted: cast one of them");
            return self.op.error(ErrorKind::Type, message);
        };
        if arrays.iter().any(|&(_, dtype)| dtype != promoted) {
            found += &format!(", which promote to {}", promoted.name());
        }
        let allowed = list(var.dtypes.iter().map(|dtype| dtype.name()), "or");
        self.op.error(ErrorKind::Type, format!("{found}, but {} must be {allowed}", var.name))
    }
}

/// What the dtypes of a variable's arrays promote to, if they do.
#[inline]
fn common(var: &TypeVar, mut dtypes: impl Iterator<Item = DType>) -> Option<DType> {
    let first = dtypes.next().unwrap_or_else(|| var.unbound_dtype());
    dtypes.try_fold(first, promoted)
}

/// PyTorch's `promote_types`. But for two pairs and the 8-bit floats, the later dtype wins.
#[inline]
fn promoted(a: DType, b: DType) -> Option<DType> {
    match (a.min(b), a.max(b)) {
        _ if a == b => Some(a),
        (DType::Int8, DType::UInt8) => Some(DType::Int16),
        (DType::Float16, DType::BFloat16) => Some(DType::Float32),
        (_, later) => (!later.is_float8()).then_some(later),
    }
}

/// Whether `to`, which is another dtype, holds every value of `from`.
fn widens(from: DType, to: DType) -> bool {
    match from {
        _ if to.is_float8() => from == DType::Bool,
        _ if from.is_float8() => to.is_float(),
        DType::Int16 if to.is_float() => to >= DType::Float32,
        DType::Int32 if to.is_float() => to == DType::Float64,
        DType::Int64 if to.is_float() => false,
        _ => promoted(from, to) == Some(to),
    }
}
