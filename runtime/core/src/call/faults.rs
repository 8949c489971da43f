//! The error for each way in which a kernel can stop.

use opsmith_kernel::abi::cuda::Report;
use opsmith_kernel::abi::{Fault, FaultKind};

use crate::{Error, ErrorKind, Op, settings};

impl Op {
    /// The error that one of this op's CUDA kernels reported.
    #[cold]
    pub fn explain_report(&self, report: &Report) -> Error {
        let Report { kind, axis, value, size, .. } = *report;
        let length = report.text.len().min(report.text_length as usize);
        let text = String::from_utf8_lossy(&report.text[..length]);
        self.explain(&Fault { axis, value, size, ..Fault::new(kind) }, &text, &text)
    }

    /// `tensor` and `message` stand for the fault's own, and its axis counts batch axes too.
    #[cold]
    pub(super) fn explain(&self, fault: &Fault, tensor: &str, message: &str) -> Error {
        let Fault { axis, value, size, .. } = *fault;
        let (kind, message) = match fault.kind {
            FaultKind::Index => {
                let place = format!("{tensor}, which has size {size} on axis {axis}");
                (ErrorKind::Index, format!("index {value} is out of range for {place}"))
            }
            FaultKind::ZeroDivision => {
                (ErrorKind::ZeroDivision, "integer division or modulo by zero".to_owned())
            }
            FaultKind::NegativeExponent => {
                (ErrorKind::Value, format!("an int cannot be raised to the negative power {value}"))
            }
            FaultKind::OutOfMemory => {
                (ErrorKind::Memory, format!("cannot allocate {size} bytes of scratch memory"))
            }
            FaultKind::LocalSize => (
                ErrorKind::Value,
                format!("the local {tensor} cannot have size {value} on axis {axis}"),
            ),
            FaultKind::UnsupportedIsa => {
                let isa = settings::isa_name();
                (
                    ErrorKind::Runtime,
                    format!("its library was not built for the instruction set {isa}"),
                )
            }
            FaultKind::Panic => {
                (ErrorKind::Runtime, "the kernel panicked, which is a bug in opsmith".to_owned())
            }
            FaultKind::BadType => (ErrorKind::Type, message.to_owned()),
            FaultKind::Failed | FaultKind::Device => (ErrorKind::Runtime, message.to_owned()),
            FaultKind::BadValue => (ErrorKind::Value, message.to_owned()),
            FaultKind::BadIndex => (ErrorKind::Index, message.to_owned()),
        };
        self.error(kind, message)
    }
}
