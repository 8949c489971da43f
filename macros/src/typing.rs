//! Which Rust type stands for each of the op's type variables.

use opsmith_signature::{DType, Element, Signature};
use opsmith_spec::kernel::rust::primitive;
use opsmith_spec::kernel::{self, Variable};
use syn::{Generics, Ident};

pub struct Typing<'a> {
    variables: Vec<Variable<'a>>,
    choices: Vec<Option<Choice>>,
    pub generics: Vec<&'a Ident>,
    keeps_half: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    /// A position among the function's type parameters.
    Generic(usize),
    Concrete(DType),
}

pub struct Instance {
    pub of_generics: Vec<DType>,
    pub of_variables: Vec<DType>,
}

impl<'a> Typing<'a> {
    pub fn new(signature: &'a Signature, generics: &'a Generics, keeps_half: bool) -> Self {
        let variables = kernel::variables(signature);
        let generics = generics.type_params().map(|parameter| &parameter.ident).collect();
        Self { choices: vec![None; variables.len()], variables, generics, keeps_half }
    }

    /// Takes `written` as the type of `element`. An error gives the reason, if there is more to say
    /// than what was expected.
    pub fn choose(&mut self, element: Element, written: &str) -> Result<Choice, Option<String>> {
        let generic = self.generics.iter().position(|generic| *generic == written);
        let concrete = DType::ALL.into_iter().find(|&dtype| primitive(dtype) == written);
        let choice = generic.map(Choice::Generic).or(concrete.map(Choice::Concrete)).ok_or(None)?;
        let Some(at) = self.variables.iter().position(|it| it.element == element) else {
            let fits =
                matches!(element, Element::Fixed(dtype) if choice == Choice::Concrete(dtype));
            return if fits { Ok(choice) } else { Err(None) };
        };
        let variable = &self.variables[at];
        let name = variable.name;
        let refusal = match (self.choices[at], choice) {
            (Some(earlier), _) if earlier == choice => None,
            (Some(earlier), _) => Some(format!(
                "the tensors of `{name}` share one type, and an earlier one has `{}`",
                self.spelling(earlier)
            )),
            (None, Choice::Concrete(dtype)) => (!self.holds_all(variable, dtype)).then(|| {
                let dtypes: Vec<_> = variable.dtypes.iter().map(|dtype| dtype.name()).collect();
                format!("`{name}` can be {}, so it cannot be `{written}` here", dtypes.join(", "))
            }),
            (None, Choice::Generic(_)) => {
                (self.users(choice)).find(|other| !self.may_share(variable, other)).map(|other| {
                    format!("`{name}` and `{}` may differ, so each needs its own type", other.name)
                })
            }
        };
        if refusal.is_some() {
            return Err(refusal);
        }
        self.choices[at] = Some(choice);
        Ok(choice)
    }

    /// A type parameter that nothing gives a dtype.
    pub fn unused_generic(&self) -> Option<&'a Ident> {
        let is_unused = |&at: &usize| self.users(Choice::Generic(at)).next().is_none();
        (0..self.generics.len()).find(is_unused).map(|at| self.generics[at])
    }

    /// In the order that the driver searches. Every variable must have its choice by now.
    pub fn instances(&self) -> Vec<Instance> {
        let dtypes = |generic| {
            let variable = self.users(Choice::Generic(generic)).next();
            variable.expect("every type parameter is used").compiled(self.keeps_half)
        };
        let lists: Vec<_> = (0..self.generics.len()).map(dtypes).collect();
        let instance = |of_generics: Vec<DType>| {
            let dtype = |choice: &Option<Choice>| match choice.expect("every variable has a port") {
                Choice::Generic(at) => of_generics[at],
                Choice::Concrete(dtype) => dtype,
            };
            Instance { of_variables: self.choices.iter().map(dtype).collect(), of_generics }
        };
        kernel::combinations(&lists).into_iter().map(instance).collect()
    }

    /// Whether every call can be cast to `dtype` with no loss, and the op has a use for that width.
    fn holds_all(&self, variable: &Variable, dtype: DType) -> bool {
        let compiled = variable.compiled(self.keeps_half);
        match variable.dtypes[..] {
            [only] if only == dtype => true,
            _ if variable.is_pinned => false,
            [.., DType::Int8, DType::UInt8]
            | [.., DType::Float16, DType::BFloat16]
            | [DType::Float8E4M3Fn, DType::Float8E5M2]
                if compiled.len() > 1 =>
            {
                false
            }
            _ => compiled.last() == Some(&dtype),
        }
    }

    /// `float` may be spelled as a variable that is compiled for just the compute types.
    fn may_share(&self, a: &Variable, b: &Variable) -> bool {
        let is_compute_type = |dtype: &DType| matches!(dtype, DType::Float32 | DType::Float64);
        let is_like_compute = |it: &&Variable| {
            !it.is_pinned && it.compiled(self.keeps_half).iter().all(is_compute_type)
        };
        [a, b].iter().any(|it| it.element == Element::Compute) && [a, b].iter().all(is_like_compute)
    }

    fn users(&self, choice: Choice) -> impl Iterator<Item = &Variable<'a>> {
        let chosen = self.variables.iter().zip(&self.choices);
        chosen.filter(move |(_, it)| **it == Some(choice)).map(|(variable, _)| variable)
    }

    fn spelling(&self, choice: Choice) -> String {
        match choice {
            Choice::Generic(at) => self.generics[at].to_string(),
            Choice::Concrete(dtype) => primitive(dtype).to_owned(),
        }
    }
}
