//! The types of a graph's inputs.

use std::collections::HashMap;

use opsmith_signature::DType;

use crate::error::fail;
use crate::model::{Axis, Input, NumberType};
use crate::{Result, Value};

pub(crate) struct Inputs(Vec<(Input, Type)>);

enum Type {
    Number(NumberType),
    Tensor(DType, Vec<Length>),
}

enum Length {
    Any,
    Fixed(u64),
    /// That of an earlier axis: the input's position, and the axis.
    SameAs(usize, usize),
}

impl Inputs {
    pub fn new(inputs: &[Input]) -> Result<Self> {
        let mut first_uses = HashMap::new();
        let typed = inputs.iter().enumerate().map(|(position, input)| {
            let length = |(axis, given)| match given {
                &Axis::Any => Length::Any,
                &Axis::Fixed(length) => Length::Fixed(length),
                Axis::Named(name) => match *first_uses.entry(name).or_insert((position, axis)) {
                    first if first == (position, axis) => Length::Any,
                    (position, axis) => Length::SameAs(position, axis),
                },
            };
            let ty = match (input.dtype, &input.shape, input.number) {
                (Some(dtype), Some(shape), None) => {
                    Type::Tensor(dtype, shape.iter().enumerate().map(length).collect())
                }
                (None, None, Some(number)) => Type::Number(number),
                _ => fail!(Value, "input {position} needs either a dtype and a shape, or `number`"),
            };
            Ok((input.clone(), ty))
        });
        typed.collect::<Result<_>>().map(Self)
    }

    #[inline]
    pub fn fit(&self, values: &[Value]) -> bool {
        values.len() == self.0.len() && (0..values.len()).all(|at| self.fits(at, values))
    }

    #[inline]
    pub fn check(&self, values: &[Value]) -> Result<()> {
        if self.fit(values) { Ok(()) } else { self.refuse(values) }
    }

    /// The values before `position` must fit.
    #[inline]
    fn fits(&self, position: usize, values: &[Value]) -> bool {
        let fits = |(length, &found): (&Length, &i64)| match *length {
            Length::Any => true,
            Length::Fixed(length) => found as u64 == length,
            Length::SameAs(input, axis) => {
                matches!(&values[input], Value::Tensor(other) if other.shape[axis] == found)
            }
        };
        match (&self.0[position].1, &values[position]) {
            (Type::Number(ty), Value::Number(number)) => number.ty() == *ty,
            (Type::Tensor(dtype, lengths), Value::Tensor(tensor)) => {
                tensor.dtype == *dtype
                    && tensor.shape.len() == lengths.len()
                    && lengths.iter().zip(&tensor.shape).all(fits)
            }
            _ => false,
        }
    }

    #[cold]
    fn refuse(&self, values: &[Value]) -> Result<()> {
        if values.len() != self.0.len() {
            fail!(Type, "the graph takes {} inputs, but got {}", self.0.len(), values.len());
        }
        let Some(position) = (0..values.len()).find(|&at| !self.fits(at, values)) else {
            return Ok(());
        };
        let (input, ty) = &self.0[position];
        let wanted = match ty {
            Type::Number(NumberType::Bool) => "a bool".to_owned(),
            Type::Number(NumberType::Int) => "an int".to_owned(),
            Type::Number(NumberType::Float) => "a float".to_owned(),
            Type::Tensor(dtype, lengths) => {
                let axes = lengths.iter().map(|length| match *length {
                    Length::Any => "any".to_owned(),
                    Length::Fixed(length) => length.to_string(),
                    Length::SameAs(input, axis) => format!("{}.shape[{axis}]", self.name(input)),
                });
                format!("{}[{}]", dtype.name(), axes.collect::<Vec<_>>().join(", "))
            }
        };
        let value = &values[position];
        let message = format!("{} must be {wanted}, not {}", self.name(position), value.describe());
        match value {
            Value::Tensor(tensor) if input.dtype == Some(tensor.dtype) => fail!(Value, "{message}"),
            _ => fail!(Type, "{message}"),
        }
    }

    pub fn name(&self, position: usize) -> String {
        self.0[position].0.name.clone().unwrap_or_else(|| format!("input {position}"))
    }
}
