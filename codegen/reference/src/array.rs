//! Arguments and results.

use opsmith_signature::DType;

/// One argument of a call.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A position among the argument's `Literal` strings, or among the dtypes that it may name.
    Choice(usize),
    Tensor(Array),
}

/// A row-major tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// Floats are not rounded to `dtype`: `error` covers that.
    pub data: Data,
    /// How far a correct kernel's elements may be from `data`. It is infinite where rounding could
    /// tip a comparison, or anything else that is not continuous.
    pub error: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// Integers, or bools as 0 and 1.
    Int(Vec<i64>),
    Float(Vec<f64>),
}

impl Array {
    /// An array of exact values.
    pub fn new(dtype: DType, shape: &[usize], data: Data) -> Self {
        let len = match &data {
            Data::Int(values) => values.len(),
            Data::Float(values) => values.len(),
        };
        assert_eq!(len, shape.iter().product::<usize>(), "the data must fill the shape");
        assert_eq!(
            dtype.is_float(),
            matches!(data, Data::Float(_)),
            "the data must suit the dtype"
        );
        Self { dtype, shape: shape.to_vec(), data, error: vec![0.0; len] }
    }

    pub fn float64(shape: &[usize], values: Vec<f64>) -> Self {
        Self::new(DType::Float64, shape, Data::Float(values))
    }

    pub fn int64(shape: &[usize], values: Vec<i64>) -> Self {
        Self::new(DType::Int64, shape, Data::Int(values))
    }

    pub fn len(&self) -> usize {
        self.error.len()
    }

    pub fn is_empty(&self) -> bool {
        self.error.is_empty()
    }

    /// The elements of a float array. Panics on any other.
    pub fn floats(&self) -> &[f64] {
        match &self.data {
            Data::Float(values) => values,
            Data::Int(_) => panic!("a {} array holds no floats", self.dtype.name()),
        }
    }

    /// The elements of an integer or bool array. Panics on any other.
    pub fn ints(&self) -> &[i64] {
        match &self.data {
            Data::Int(values) => values,
            Data::Float(_) => panic!("a {} array holds no integers", self.dtype.name()),
        }
    }
}

impl Value {
    pub fn tensor(&self) -> Option<&Array> {
        match self {
            Self::Tensor(array) => Some(array),
            _ => None,
        }
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Tensor(array)
    }
}
