//! The module of one op: the table that the driver reads, the function that measures a call, and the stages.

use opsmith_signature::{DType, Element, Signature, TensorType};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::value::{float, int};
use super::{Emitter, FrameUses};
use crate::cpu::schedule::{BLOCK, Split, Stage, Work, overwriting_returns};
use crate::loops::graph::{BufferId, NodeId, Ty};
use crate::loops::place::Placer;
use crate::loops::program::{Buffer, Program, Role};
use crate::ports;

/// The source of a module that defines `pub static KERNEL`.
pub struct Code {
    pub source: String,
    /// Whether it has a check that the prover could not drop.
    pub may_fail: bool,
    /// Whether it defines `ROW_KERNEL` too: see `opsmith-rows`.
    pub has_row_kernel: bool,
}

/// The items of one kernel, and the same facts about them.
#[derive(Default)]
pub struct Items {
    items: Vec<TokenStream>,
    may_fail: bool,
    has_row_kernel: bool,
}

/// What a kernel's stages are compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Usual,
    /// Its one stage also serves dense rows without the driver, if it can.
    ElementwisePrim,
    ShortRows,
}

/// None if the code grows too large. `short_rows` is what [`short_rows`] gave, if the op has that form.
pub fn module(
    program: &mut Program,
    stages: &[Stage],
    as_called: &Signature,
    formula: &str,
    is_prim: bool,
    short_rows: Option<Items>,
) -> Option<Code> {
    let wants_rows = is_prim && stages.len() == 1 && is_elementwise(program);
    let form = if wants_rows { Form::ElementwisePrim } else { Form::Usual };
    let offer = short_rows.as_ref().map(|_| quote!(measures.offer(&short_rows::OFFER);));
    let usual = kernel(program, stages, form, ports::unfolding(as_called), offer)?;
    let lines = crate::library::comment_lines(formula);
    let header = quote! {
        #(#![doc = #lines])*
        #![allow(unused, unsafe_op_in_unsafe_fn, clippy::all, clippy::undocumented_unsafe_blocks)]
    };
    let short_rows = short_rows.unwrap_or_default();
    let items = [header].into_iter().chain(usual.items).chain(short_rows.items);
    Some(Code {
        source: items.map(crate::library::formatted).collect::<Vec<_>>().join("\n"),
        may_fail: usual.may_fail || short_rows.may_fail,
        has_row_kernel: usual.has_row_kernel,
    })
}

/// An inner module, with the kernel for calls whose rows are short.
pub fn short_rows(program: &mut Program, stages: &[Stage]) -> Option<Items> {
    let inner = kernel(program, stages, Form::ShortRows, quote!(None), None)?;
    let items = &inner.items;
    let packed = (0..program.buffers.len()).filter(|&slot| program.buffers[slot].is_packed);
    let packed = packed.map(Literal::usize_unsuffixed);
    let module = quote! {
        #[doc = " The same op with a row in each lane, for rows far shorter than a vector."]
        mod short_rows {
            #(#items)*
            pub static OFFER: ShortRows = ShortRows { kernel: &KERNEL, packed: &[#(#packed),*] };
        }
    };
    Some(Items { items: vec![module], ..inner })
}

fn kernel(
    program: &mut Program,
    stages: &[Stage],
    form: Form,
    unfolding: TokenStream,
    offer: Option<TokenStream>,
) -> Option<Items> {
    let (mut entries, mut bodies) = (Vec::new(), Items::default());
    for (number, stage) in stages.iter().enumerate() {
        entries.push(stage_entry(program, stage, number, form, &mut bodies)?);
    }
    let [args, returns] = ports::ports(program.signature);
    let temps: Vec<TokenStream> = program.buffers.iter().filter_map(temp).collect();
    let overwrites = overwriting_returns(program, stages).into_iter().map(|output| 1 << output.0);
    let overwrites = Literal::u64_unsuffixed(overwrites.sum());
    let (measure, uses) = measure(program, stages)?;
    let items = [
        quote!(
            use opsmith_kernel::prelude::*;
        ),
        quote! {
            pub static KERNEL: Kernel = Kernel {
                unfolding: #unfolding,
                args: &[#(#args),*],
                returns: &[#(#returns),*],
                temps: &[#(#temps),*],
                stages: &[#(#entries),*],
                overwrites: #overwrites,
                measure,
            };
        },
        quote!(fn measure(frame: &Frame, measures: &mut Measures) -> Outcome { #offer #measure }),
    ];
    let items = items.into_iter().chain(bodies.items).collect();
    Some(Items { items, may_fail: bodies.may_fail || uses.checks, ..bodies })
}

fn is_elementwise(program: &Program) -> bool {
    let signature = program.signature;
    let is_scalar = |tensor: &TensorType| tensor.batched && tensor.axes.is_empty();
    signature.args.iter().all(|arg| !arg.optional && arg.tensor().is_some_and(is_scalar))
        && matches!(&signature.returns[..], [output] if is_scalar(&output.ty))
        && program.buffers.iter().all(|buffer| buffer.temp().is_none())
}

fn optional(position: Option<usize>) -> TokenStream {
    position.map(Literal::usize_unsuffixed).map_or(quote!(None), |position| quote!(Some(#position)))
}

fn temp(buffer: &Buffer) -> Option<TokenStream> {
    let role = buffer.temp()?.role;
    let kind = format_ident!("{}", format!("{:?}", buffer.ty));
    let scope = match role {
        Role::Private => quote!(Scope::Worker),
        Role::Total { flushed, .. } => quote!(Scope::Total { flushed: #flushed }),
        _ if buffer.batched => quote!(Scope::Tile),
        _ => quote!(Scope::Call),
    };
    let becomes = optional(if let Role::Draft(output) | Role::Total { output, .. } = role {
        Some(output.0)
    } else {
        None
    });
    let outer = (0..buffer.shape.len()).filter(|&axis| Some(axis) != buffer.innermost());
    // A worker's own memory has no axis for the rows.
    let dropped = usize::from(role == Role::Private && buffer.batched);
    let order = outer.chain(buffer.innermost()).filter_map(|axis| axis.checked_sub(dropped));
    let order = order.map(Literal::usize_unsuffixed);
    Some(
        quote!(Temp { kind: Kind::#kind, scope: #scope, order: &[#(#order),*], becomes: #becomes }),
    )
}

/// A buffer's position among the temporaries.
fn temp_number(program: &Program, buffer: BufferId) -> usize {
    buffer.0 - program.signature.args.len() - program.signature.returns.len()
}

/// A stage's entry in the table. Its code is added to `bodies`.
fn stage_entry(
    program: &mut Program,
    stage: &Stage,
    number: usize,
    form: Form,
    bodies: &mut Items,
) -> Option<TokenStream> {
    let mut emitter = Emitter::new(program, stage);
    emitter.nests();
    let is_short = form == Form::ShortRows;
    let (needs, mut dense) = if is_short { Default::default() } else { emitter.dense_variants() };
    let (body, uses) = emitter.finish()?;
    let has_rows = form == Form::ElementwisePrim && !uses.any;
    if has_rows {
        // Dense calls go to the row kernel, so the driver's variants for them would be idle.
        dense.clear();
    }

    let (name, per_tile, across_rows) =
        (format_ident!("Stage{number}"), stage.per_tile, stage.plan.across_rows);
    let splits = stage.splits.iter().map(|found| split(program, found));
    let copies = optional(stage.copies.map(|draft| temp_number(program, draft)));
    let entry = quote! {
        Stage {
            variants: Variants::of::<#name>(),
            per_tile: #per_tile,
            across_rows: #across_rows,
            splits: &[#(#splits),*],
            needs: &[#(#needs),*],
            copies: #copies,
        }
    };
    let uses_float64 = !is_short && may_be_float64(program);
    let is_portable = is_short.then(|| {
        quote!(
            const IS_PORTABLE: bool = false;
        )
    });
    let mut code = quote! {
        struct #name;
        impl Body for #name {
            const DENSE: &[DType] = &[#(#dense),*];
            const USES_FLOAT64: bool = #uses_float64;
            #is_portable
            #[inline(always)]
            unsafe fn run<V: Vector, S: Access>(frame: &Frame) -> Outcome { #body }
        }
    };
    if has_rows {
        code.extend(quote! {
            pub static ROW_KERNEL: opsmith_rows::RowKernel =
                opsmith_rows::RowKernel::of::<#name>(&KERNEL);
            impl opsmith_rows::RowBody for #name {
                #[inline(always)]
                unsafe fn run_row<V: Vector, S: Access>(frame: &opsmith_rows::Row) -> Outcome { #body }
            }
        });
    }
    bodies.items.push(code);
    bodies.may_fail |= uses.checks;
    bodies.has_row_kernel |= has_rows;
    Some(entry)
}

fn may_be_float64(program: &Program) -> bool {
    let signature = program.signature;
    let args = signature.args.iter().filter_map(|arg| arg.tensor());
    args.clone().any(|tensor| tensor.element == Element::Compute)
        || args.chain(signature.returns.iter().map(|output| &output.ty)).any(|tensor| match tensor
            .element
        {
            Element::Var(var) => signature.type_vars[var.0].dtypes.contains(&DType::Float64),
            element => element == Element::Fixed(DType::Float64),
        })
}

fn split(program: &Program, split: &Split) -> TokenStream {
    let (step, is_inner) = (int(split.step), split.is_inner);
    let folded = split.temps.iter().map(|(&buffer, fold)| {
        let (number, fold) = (
            Literal::usize_unsuffixed(temp_number(program, buffer)),
            format_ident!("{}", format!("{fold:?}")),
        );
        quote!((#number, Fold::#fold))
    });
    quote!(Split { step: #step, is_inner: #is_inner, folded: &[#(#folded),*] })
}

fn measure(program: &mut Program, stages: &[Stage]) -> Option<(TokenStream, FrameUses)> {
    let nothing = Stage::default();
    let mut emitter = Emitter::new(program, &nothing);
    emitter.budget = usize::MAX;
    for (name, axis, length) in emitter.program.doubtful_sizes.clone() {
        let (length, axis) = (emitter.evaluate(length).first(), Literal::usize_unsuffixed(axis));
        let frame = emitter.checking_frame();
        emitter.push(quote!(#frame.check_local_size(#length, #name, #axis)?;));
    }
    emitter.is_trusting = true;
    for buffer in emitter.program.buffers.clone() {
        emitter.measure_temp(&buffer);
    }
    stages.iter().for_each(|stage| emitter.measure_stage(stage));
    emitter.finish()
}

impl Emitter<'_, '_> {
    fn scalar(&mut self, id: NodeId) -> TokenStream {
        self.evaluate(id).first()
    }

    fn measure_temp(&mut self, buffer: &Buffer) {
        let Some(temp) = buffer.temp() else { return };
        let core = buffer.shape.iter().enumerate().skip(buffer.batched.into());
        let length = |(axis, &length): (usize, &NodeId)| match temp.ring {
            Some((ring, steps)) if ring == axis => int(steps),
            _ if temp.block == Some(axis) => {
                let (length, block) = (self.scalar(length), int(BLOCK));
                quote!(i64::min(#length, #block))
            }
            _ => self.scalar(length),
        };
        let shape: Vec<TokenStream> = core.map(length).collect();
        let exists = temp.only_if.map_or(quote!(true), |condition| self.scalar(condition));
        self.push(quote!(measures.temp(#exists, [#(#shape),*]);));
    }

    fn measure_stage(&mut self, stage: &Stage) {
        let mut tests: Vec<TokenStream> = Vec::new();
        if let Some(wanted) = &stage.demand.wanted {
            let wanted = wanted.iter().map(|output| Literal::usize_unsuffixed(output.0));
            tests.push(super::block::grouped(quote!(#(frame.is_wanted(#wanted))||*)));
        }
        for &(condition, holds) in &stage.demand.conditions {
            debug_assert_eq!(self.graph().ty(condition), Ty::Bool);
            let test = self.scalar(condition);
            tests.push(if holds { test } else { quote!(!#test) });
        }
        let enabled = if tests.is_empty() { quote!(true) } else { quote!(#(#tests)&&*) };
        let ranges: Vec<TokenStream> = (stage.splits.iter())
            .map(|split| {
                let [start, stop] = self.bounds(split.var, None);
                quote!((#start, #stop))
            })
            .collect();
        let work = self.work(&stage.plan.work);
        self.push(quote!(measures.stage(#enabled, [#(#ranges),*], #work);));
    }

    fn work(&mut self, work: &Work) -> TokenStream {
        let rounded = |number: f64| float((number * 1024.0).round() / 1024.0);
        let inner: Vec<TokenStream> = work.inner.iter().map(|inner| self.work(inner)).collect();
        let parts = (work.cycles_per_step > 0.0)
            .then(|| rounded(work.cycles_per_step))
            .into_iter()
            .chain(inner);
        let step = super::block::grouped(quote!(#(#parts)+*));
        let Some(var) = work.var else {
            let steps = rounded(work.typical_steps * work.share);
            return if work.typical_steps * work.share == 1.0 {
                step
            } else {
                quote!(#steps * #step)
            };
        };
        let ([start, stop], lanes) = (self.bounds(var, None), float(1.0 / work.share));
        quote!(Measures::steps(#start, #stop, #lanes) * #step)
    }
}
