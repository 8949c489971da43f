//! The signature of a kernel in C, C++ or CUDA.

use opsmith_signature::{ArgId, ArgType, DType, Element, ReturnId, Signature, TensorType};
use opsmith_spec::kernel::rust::may_be_none;
use opsmith_spec::kernel::{self, Variable, own_returns, return_port, written_into};
use opsmith_spec::model::{Device, Kernel, Op};

use super::names::{alias, identifier, is_taken};

pub struct Function<'a> {
    pub signature: &'a Signature,
    /// CUDA is C++ too.
    pub is_cpp: bool,
    is_cuda: bool,
    variables: Vec<Variable<'a>>,
    /// Keeps this library's symbols apart from those of another in the same program.
    hash: u64,
}

pub struct Instance {
    pub dtypes: Vec<DType>,
    pub symbol: String,
}

pub struct Parameter<'a> {
    pub name: &'a str,
    pub port: usize,
    pub kind: Kind<'a>,
    pub is_optional: bool,
}

pub enum Kind<'a> {
    Attribute(&'a ArgType),
    Tensor { ty: &'a TensorType, is_mutable: bool, is_dense: bool },
    FoundSize,
}

impl<'a> Function<'a> {
    pub fn new(op: &'a Op, kernel: &Kernel, library: &str) -> Self {
        let signature = &op.signature;
        Self {
            signature,
            is_cpp: !kernel.source.ends_with(".c"),
            is_cuda: kernel.device == Device::Cuda,
            variables: kernel::variables(signature),
            hash: kernel::key(signature) ^ kernel::hash(library),
        }
    }

    pub fn instances(&self) -> Vec<Instance> {
        let lists: Vec<_> = self.variables.iter().map(|it| it.compiled(false)).collect();
        let symbol = |number| format!("opsmith_{:016x}_{number}", self.hash);
        let numbered = kernel::combinations(&lists).into_iter().enumerate();
        numbered.map(|(number, dtypes)| Instance { dtypes, symbol: symbol(number) }).collect()
    }

    /// The return that is the function's value. C's functions give an error instead.
    pub fn returned(&self) -> Option<ReturnId> {
        let [id] = own_returns(self.signature).collect::<Vec<_>>()[..] else { return None };
        let is_scalar = self.signature.returns[id.0].ty.axes.is_empty();
        (self.is_cpp && is_scalar && !may_be_none(self.signature, id)).then_some(id)
    }

    pub fn parameters(&self) -> Vec<Parameter<'a>> {
        let signature = self.signature;
        let mut parameters = Vec::new();
        for (position, arg) in signature.args.iter().enumerate() {
            let result = written_into(signature, ArgId(position));
            let is_dense = !signature.skip_transform.contains(&ArgId(position));
            let tensor = |ty| Kind::Tensor { ty, is_mutable: result.is_some(), is_dense };
            parameters.push(Parameter {
                name: &arg.name,
                port: result.map_or(position, |result| return_port(signature, result)),
                kind: arg.tensor().map_or(Kind::Attribute(&arg.ty), tensor),
                is_optional: arg.optional,
            });
        }
        for id in own_returns(signature).filter(|&id| Some(id) != self.returned()) {
            let result = &signature.returns[id.0];
            parameters.push(Parameter {
                name: &result.name,
                port: return_port(signature, id),
                kind: Kind::Tensor { ty: &result.ty, is_mutable: true, is_dense: true },
                is_optional: may_be_none(signature, id),
            });
        }
        let sizes = self.found_sizes().into_iter().enumerate();
        let size =
            |(port, name)| Parameter { name, port, kind: Kind::FoundSize, is_optional: false };
        parameters.extend(sizes.map(size));
        parameters
    }

    /// Each name once, in the order written.
    pub fn found_sizes(&self) -> Vec<&'a str> {
        let mut names = Vec::new();
        for (_, name) in self.signature.returns.iter().flat_map(|result| &result.found_axes) {
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        names
    }

    /// What the user writes.
    pub fn prototypes(&self) -> Vec<String> {
        let declared = |name: &str, instance| {
            let parameters = self.list(instance, |name| format!(" {name}"));
            let space = if self.is_cuda { "__device__ " } else { "" };
            format!("{space}{} {name}({parameters})", self.result(instance))
        };
        if self.is_cpp {
            let prototype = self.template() + &declared(&identifier(&self.signature.name), None);
            return vec![match self.needs_namespace() {
                true => format!("namespace kernels {{ {prototype}; }}"),
                false => prototype,
            }];
        }
        self.instances().iter().map(|it| declared(&self.name_of(it), Some(it))).collect()
    }

    /// The definitions of the function's types. Names stay in comments, where no macro can reach them.
    pub fn types(&self) -> Vec<String> {
        let list = |instance| self.list(instance, |name| format!(" /* {name} */"));
        if self.is_cpp {
            let name = alias(&self.signature.name);
            let ty = format!("{}({})", self.result(None), list(None));
            return vec![format!("{}using {name} = {ty};", self.template())];
        }
        let defined = |it| format!("typedef const char* {}({});", self.type_of(it), list(Some(it)));
        self.instances().iter().map(defined).collect()
    }

    pub fn type_of(&self, instance: &Instance) -> String {
        let name = if self.is_cpp { alias(&self.signature.name) } else { self.name_of(instance) };
        let arguments: Vec<_> = instance.dtypes.iter().map(|&it| self.primitive(it)).collect();
        match (self.is_cpp, arguments.is_empty()) {
            (false, _) => format!("opsmith_signature_{name}"),
            (true, true) => format!("::opsmith::signature::{name}"),
            (true, false) => format!("::opsmith::signature::{name}<{}>", arguments.join(", ")),
        }
    }

    /// How a shim names the user's function.
    pub fn path_of(&self, instance: Option<&Instance>) -> String {
        let name = instance.map_or_else(|| identifier(&self.signature.name), |it| self.name_of(it));
        if self.needs_namespace() { format!("::kernels::{name}") } else { name }
    }

    fn needs_namespace(&self) -> bool {
        self.is_cpp && is_taken(&self.signature.name, self.is_cuda)
    }

    /// C has no overloads, so there the name holds each dtype that has a choice.
    fn name_of(&self, instance: &Instance) -> String {
        let mut name = self.signature.name.clone();
        for (variable, dtype) in self.variables.iter().zip(&instance.dtypes) {
            if !self.is_cpp && variable.compiled(false).len() > 1 {
                name = format!("{name}_{}", dtype.name());
            }
        }
        identifier(&name)
    }

    pub fn dtype(&self, element: Element, instance: &Instance) -> DType {
        match element {
            Element::Fixed(dtype) => dtype,
            _ => instance.dtypes[self.variable(element)],
        }
    }

    pub fn primitive(&self, dtype: DType) -> String {
        match dtype {
            DType::Bool => "bool".to_owned(),
            DType::Float32 => "float".to_owned(),
            DType::Float64 => "double".to_owned(),
            narrow if narrow.is_float() && self.is_cpp => format!("opsmith::{}", narrow.name()),
            narrow if narrow.is_float() => format!("opsmith_{}", narrow.name()),
            int => format!("{}_t", int.name()),
        }
    }

    /// Without an instance, a variable is a template's parameter.
    pub fn element(&self, element: Element, instance: Option<&Instance>) -> String {
        match (element, instance) {
            (Element::Fixed(dtype), _) => self.primitive(dtype),
            (_, Some(instance)) => self.primitive(self.dtype(element, instance)),
            (_, None) => self.template_parameter(self.variable(element)),
        }
    }

    /// The parameter's type, as if it were not optional.
    pub fn plain_type(&self, kind: &Kind, instance: Option<&Instance>) -> String {
        let by_reference = if self.is_cpp { "&" } else { "*" };
        let (ty, is_mutable) = match *kind {
            Kind::Attribute(ArgType::Int) => return "int64_t".to_owned(),
            Kind::Attribute(ArgType::Float) => return "double".to_owned(),
            Kind::Attribute(ArgType::Bool) => return "bool".to_owned(),
            Kind::Attribute(_) if self.is_cpp => return "std::string_view".to_owned(),
            Kind::Attribute(_) => return "const char*".to_owned(),
            Kind::FoundSize => return format!("int64_t{by_reference}"),
            Kind::Tensor { ty, is_mutable, .. } => (ty, is_mutable),
        };
        let element = self.element(ty.element, instance);
        match (ty.axes.len(), is_mutable, instance.filter(|_| !self.is_cpp)) {
            (0, false, _) => element,
            (0, true, _) => format!("{element}{by_reference}"),
            (rank, false, None) => format!("opsmith::View<const {element}, {rank}>"),
            (rank, true, None) => format!("opsmith::View<{element}, {rank}>"),
            (_, _, Some(instance)) => {
                let family = if is_mutable { "mut" } else { "view" };
                format!("opsmith_{family}_{}", self.dtype(ty.element, instance).name())
            }
        }
    }

    pub fn parameter_type(&self, parameter: &Parameter, instance: Option<&Instance>) -> String {
        let plain = self.plain_type(&parameter.kind, instance);
        match plain.strip_suffix('&') {
            _ if !parameter.is_optional => plain,
            Some(scalar) => format!("{scalar}*"),
            None if self.is_cpp => format!("std::optional<{plain}>"),
            None if parameter.is_value() => format!("const {plain}*"),
            None => plain,
        }
    }

    fn list(&self, instance: Option<&Instance>, named: impl Fn(&str) -> String) -> String {
        let declared =
            |it: &Parameter| self.parameter_type(it, instance) + &named(&identifier(it.name));
        self.parameters().iter().map(declared).collect::<Vec<_>>().join(", ")
    }

    pub fn result(&self, instance: Option<&Instance>) -> String {
        match self.returned() {
            Some(id) => self.element(self.signature.returns[id.0].ty.element, instance),
            None => if self.is_cpp { "void" } else { "const char*" }.to_owned(),
        }
    }

    pub fn template_parameters(&self) -> Vec<String> {
        let parameter = |at| format!("typename {}", self.template_parameter(at));
        (0..self.variables.len()).map(parameter).collect()
    }

    fn template(&self) -> String {
        let parameters = self.template_parameters();
        if parameters.is_empty() {
            return String::new();
        }
        format!("template <{}> ", parameters.join(", "))
    }

    /// Only a single letter is sure to be no type, no macro and not the op's name.
    fn template_parameter(&self, position: usize) -> String {
        let name = self.variables[position].name;
        let is_safe = name.len() == 1 && name != self.signature.name;
        if is_safe { name.to_owned() } else { format!("Type{position}_") }
    }

    fn variable(&self, element: Element) -> usize {
        let position = self.variables.iter().position(|variable| variable.element == element);
        position.expect("an element that is not fixed is a variable")
    }
}

impl Parameter<'_> {
    /// Whether it is a number that the function only reads.
    pub fn is_value(&self) -> bool {
        match self.kind {
            Kind::Attribute(ty) => !matches!(ty, ArgType::Literal(_) | ArgType::DType(_)),
            Kind::Tensor { ty, is_mutable, .. } => ty.axes.is_empty() && !is_mutable,
            Kind::FoundSize => false,
        }
    }
}
