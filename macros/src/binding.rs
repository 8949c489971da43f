//! Matches a function's signature against its op.

use opsmith_signature::{ArgId, ArgType, ReturnId, Signature, TensorType};
use opsmith_spec::kernel::{own_returns, return_port, rust, written_into};
use opsmith_spec::print;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Error, FnArg, Pat, PatType, Result, ReturnType, Type};

use crate::form::{Container, Form, plain, wrapped};
use crate::typing::{Choice, Typing};

pub struct Binding<'a> {
    pub signature: &'a Signature,
    pub function: &'a syn::Signature,
    pub typing: Typing<'a>,
    pub parameters: Vec<Use<'a>>,
    /// The values that the function gives, as a tuple if there are several.
    pub results: Vec<Use<'a>>,
    pub is_fallible: bool,
}

/// How the function takes or gives one port.
pub struct Use<'a> {
    pub port: usize,
    pub form: Form,
    pub kind: Kind<'a>,
    pub written: &'a Type,
}

pub enum Kind<'a> {
    Attribute(&'a ArgType),
    Tensor { element: Choice, rank: usize, is_dense: bool },
}

/// Why a type does not fit, if there is more to say than what was expected.
type Misfit = Option<String>;

impl<'a> Binding<'a> {
    pub fn new(
        signature: &'a Signature,
        function: &'a syn::Signature,
        keeps_half: bool,
    ) -> Result<Self> {
        let typing = Typing::new(signature, &function.generics, keeps_half);
        let (parameters, results) = (Vec::new(), Vec::new());
        let mut binding =
            Self { signature, function, typing, parameters, results, is_fallible: false };
        binding.check_qualifiers()?;
        let mut inputs = Vec::new();
        for input in &function.inputs {
            match input {
                FnArg::Typed(typed) => inputs.push(typed),
                FnArg::Receiver(it) => return Err(binding.error(it, "a kernel cannot be a method")),
            }
        }
        let (arguments, outputs) = inputs.split_at(signature.args.len().min(inputs.len()));
        let errors = arguments.iter().enumerate().map(|(at, it)| binding.argument(ArgId(at), it));
        all(errors)?;
        if let Some(arg) = signature.args.get(arguments.len()) {
            let ty = rust::argument(signature, ArgId(arguments.len()));
            let message = format!("missing the parameter `{}: {ty}`", rust::identifier(&arg.name));
            return Err(Error::new(function.paren_token.span.close(), binding.with_help(&message)));
        }
        let mut pending: Vec<_> = own_returns(signature).collect();
        all(outputs.iter().map(|output| binding.output(output, &mut pending)))?;
        binding.returns(&pending)?;
        match binding.typing.unused_generic() {
            Some(unused) => Err(binding.error(unused, "no tensor of the op has this type")),
            None => Ok(binding),
        }
    }

    fn check_qualifiers(&self) -> Result<()> {
        let function = self.function;
        if let Some(token) = &function.asyncness {
            Err(self.error(token, "a kernel cannot be `async`"))
        } else if let syn::Safety::Unsafe(token) = &function.safety {
            Err(self
                .error(token, "a kernel must be safe to call, though it may hold `unsafe` blocks"))
        } else if let Some(constant) = function.generics.const_params().next() {
            Err(self.error(constant, "a kernel can be generic only over types"))
        } else {
            Ok(())
        }
    }

    fn argument(&mut self, id: ArgId, input: &'a PatType) -> Result<()> {
        let signature = self.signature;
        let (arg, result) = (&signature.args[id.0], written_into(signature, id));
        let expected = rust::argument(signature, id);
        let result_name = result.map(|result| &*signature.returns[result.0].name);
        if ![Some(&*arg.name), result_name].into_iter().flatten().any(|it| is_named(input, it)) {
            let name = rust::identifier(&arg.name);
            return Err(
                self.error(&input.pat, &format!("expected the parameter `{name}: {expected}`"))
            );
        }
        let port = result.map_or(id.0, |result| return_port(signature, result));
        let is_dense = !signature.skip_transform.contains(&id);
        let fitted = Form::of(&input.ty).filter(|form| form.is_optional == arg.optional);
        let fitted = fitted.ok_or(None).and_then(|form| {
            let kind = match arg.tensor() {
                Some(ty) => self.borrowed(ty, &form, result.is_some(), is_dense)?,
                None => attribute(&arg.ty, &form)?,
            };
            Ok(Use { port, form, kind, written: &input.ty })
        });
        let declared = format!("{}: {}", arg.name, print::arg_type(signature, arg));
        let fitted = fitted.map_err(|why| self.misfit(&input.ty, &expected, &declared, why))?;
        self.parameters.push(fitted);
        Ok(())
    }

    fn output(&mut self, input: &'a PatType, pending: &mut Vec<ReturnId>) -> Result<()> {
        let signature = self.signature;
        let is_its = |id: &ReturnId| is_named(input, &signature.returns[id.0].name);
        let Some(position) = pending.iter().position(is_its) else {
            return Err(
                self.error(&input.pat, "the op has no further argument or return of this name")
            );
        };
        let id = pending.remove(position);
        let result = &signature.returns[id.0];
        if !result.found_axes.is_empty() {
            let message = format!("`{}` has a size found from the data, so return it", result.name);
            return Err(self.error(input, &message));
        }
        let is_allowed = |form: &Form| match form.is_optional {
            true => result.like.is_some() || result.condition.is_some(),
            false => !rust::may_be_none(signature, id),
        };
        let fitted = Form::of(&input.ty).filter(is_allowed).ok_or(None).and_then(|form| {
            let kind = self.borrowed(&result.ty, &form, true, true)?;
            Ok(Use { port: return_port(signature, id), form, kind, written: &input.ty })
        });
        let expected = rust::output(signature, id);
        let fitted =
            fitted.map_err(|why| self.misfit(&input.ty, &expected, &self.declared(id), why))?;
        self.parameters.push(fitted);
        Ok(())
    }

    fn returns(&mut self, pending: &[ReturnId]) -> Result<()> {
        let (signature, function) = (self.signature, self.function);
        let written = match &function.output {
            ReturnType::Type(_, ty) => Some(&**ty),
            ReturnType::Default => None,
        };
        let success = written.and_then(|ty| wrapped(ty, "Result"));
        self.is_fallible = success.is_some();
        let types: Vec<&Type> = match success.or(written).map(plain) {
            Some(Type::Tuple(tuple)) if tuple.elems.len() != 1 => tuple.elems.iter().collect(),
            only => only.into_iter().collect(),
        };
        if types.len() != pending.len() {
            let names = pending.iter().map(|id| format!("`{}`", signature.returns[id.0].name));
            let message = match &names.collect::<Vec<_>>()[..] {
                [] => {
                    "every return is written into a parameter, so none is left to return".to_owned()
                }
                names => format!("expected the function to return {}", names.join(", ")),
            };
            let place = written.map_or(function.ident.to_token_stream(), Type::to_token_stream);
            return Err(self.error(place, &message));
        }
        all(pending.iter().zip(types).map(|(&id, written)| {
            let ty = &signature.returns[id.0].ty;
            let is_owned = |form: &Form| {
                matches!(form.container, Container::Value | Container::Vec | Container::Array(_))
                    && !form.is_optional
            };
            let fitted = Form::of(written).filter(is_owned).ok_or(None).and_then(|form| {
                let kind = self.tensor(ty, &form, true)?;
                Ok(Use { port: return_port(signature, id), form, kind, written })
            });
            let expected = rust::returned(signature, id);
            let fitted =
                fitted.map_err(|why| self.misfit(written, &expected, &self.declared(id), why))?;
            self.results.push(fitted);
            Ok(())
        }))
    }

    /// A tensor that is a parameter.
    fn borrowed(
        &mut self,
        ty: &TensorType,
        form: &Form,
        is_mutable: bool,
        is_dense: bool,
    ) -> std::result::Result<Kind<'a>, Misfit> {
        match form.container {
            container if container.is_mutable() != is_mutable => Err(None),
            Container::Vec | Container::Array(_) | Container::Reference { is_mutable: false } => {
                Err(None)
            }
            Container::Slice { .. } if !is_dense => Err(Some(
                "`skip_transform` keeps the caller's strides, and a slice has none".into(),
            )),
            _ => self.tensor(ty, form, is_dense),
        }
    }

    fn tensor(
        &mut self,
        ty: &TensorType,
        form: &Form,
        is_dense: bool,
    ) -> std::result::Result<Kind<'a>, Misfit> {
        let rank = ty.axes.len();
        if !form.container.has_rank(rank) {
            return Err(ty
                .batched
                .then(|| "a kernel sees one batch element, without `...`".into()));
        }
        Ok(Kind::Tensor { element: self.typing.choose(ty.element, &form.element)?, rank, is_dense })
    }

    fn declared(&self, id: ReturnId) -> String {
        let result = &self.signature.returns[id.0];
        format!("{}: {}", result.name, print::return_type(self.signature, result))
    }

    fn misfit(&self, written: &Type, expected: &str, declared: &str, why: Misfit) -> Error {
        let why = why.map_or(String::new(), |why| format!("\nnote: {why}"));
        self.error(written, &format!("expected `{expected}`, since the op has `{declared}`{why}"))
    }

    fn error(&self, place: impl ToTokens, message: &str) -> Error {
        Error::new_spanned(place, self.with_help(message))
    }

    fn with_help(&self, message: &str) -> String {
        format!("{message}\nhelp: write `{}`", rust::function(self.signature))
    }
}

fn attribute<'a>(ty: &'a ArgType, form: &Form) -> std::result::Result<Kind<'a>, Misfit> {
    let expected = match ty {
        ArgType::Int => (Container::Value, "i64"),
        ArgType::Float => (Container::Value, "f64"),
        ArgType::Bool => (Container::Value, "bool"),
        _ => (Container::Reference { is_mutable: false }, "str"),
    };
    if (form.container, &*form.element) == expected { Ok(Kind::Attribute(ty)) } else { Err(None) }
}

/// A parameter that is not used may start with `_`, or be only that.
fn is_named(input: &PatType, name: &str) -> bool {
    match &*input.pat {
        Pat::Ident(pattern) => {
            let written = pattern.ident.unraw().to_string();
            [name, &rust::identifier(name), &format!("_{name}")].contains(&&*written)
        }
        pattern => matches!(pattern, Pat::Wild(_)),
    }
}

/// Every error, and not only the first.
fn all(outcomes: impl Iterator<Item = Result<()>>) -> Result<()> {
    let combined = outcomes.filter_map(Result::err).reduce(|mut errors, error| {
        errors.combine(error);
        errors
    });
    combined.map_or(Ok(()), Err)
}
