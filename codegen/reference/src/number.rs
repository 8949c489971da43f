use opsmith_spec::model::Scalar;

use crate::bounds::Estimate;

/// The value of an expression.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Bool(bool),
    Int(i64),
    Float(Estimate),
}

impl Number {
    pub fn zero(ty: Scalar) -> Self {
        match ty {
            Scalar::Bool => Self::Bool(false),
            Scalar::Int => Self::Int(0),
            Scalar::Float => Self::Float(Estimate::exact(0.0)),
        }
    }

    pub fn ty(self) -> Scalar {
        match self {
            Self::Bool(_) => Scalar::Bool,
            Self::Int(_) => Scalar::Int,
            Self::Float(_) => Scalar::Float,
        }
    }

    pub fn bool(self) -> bool {
        match self {
            Self::Bool(value) => value,
            _ => panic!("expected a bool, found {self:?}"),
        }
    }

    pub fn int(self) -> i64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value,
            Self::Float(_) => panic!("expected an int, found {self:?}"),
        }
    }

    pub fn float(self) -> Estimate {
        match self {
            Self::Float(value) => value,
            _ => panic!("expected a float, found {self:?}"),
        }
    }
}
