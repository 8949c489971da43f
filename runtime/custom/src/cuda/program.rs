//! The text that NVRTC compiles, for one choice of dtypes.

use opsmith_kernel::abi::DType;
use opsmith_kernel::cuda::{ELEMENTS, REPORT, Source};

use super::{Kernel, THREADS};

const HEADERS: [&str; 5] = [
    ELEMENTS,
    REPORT,
    include_str!("standard.cuh"),
    include_str!("kernel.cuh"),
    include_str!("shim.cuh"),
];

pub fn source(kernel: &Kernel, dtypes: &[DType]) -> Source {
    let Kernel { entry, source, .. } = *kernel;
    let (headers, shim) = (HEADERS.concat(), kernel.shim.join("\n"));
    let types = dtypes.iter().map(|&dtype| spelling(dtype)).collect::<Vec<_>>().join(", ");
    let text = format!(
        "#define OPSMITH_THREADS {THREADS}\n{headers}\n{source}\n{shim}\n\n\
         extern \"C\" __global__ void __launch_bounds__({THREADS}) \
         {entry}(const kernels::opsmith_parameter call) {{\n  \
         kernels::opsmith_run<{types}>(call);\n}}\n"
    );
    Source { entry: entry.to_owned(), text }
}

fn spelling(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "bool",
        DType::Int8 => "int8_t",
        DType::UInt8 => "uint8_t",
        DType::Int16 => "int16_t",
        DType::Int32 => "int32_t",
        DType::Int64 => "int64_t",
        DType::Float16 => "opsmith::float16",
        DType::BFloat16 => "opsmith::bfloat16",
        DType::Float32 => "float",
        DType::Float64 => "double",
        DType::Float8E4M3Fn => "opsmith::float8_e4m3fn",
        DType::Float8E5M2 => "opsmith::float8_e5m2",
    }
}
