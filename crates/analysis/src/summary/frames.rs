//! Tells the user's code from the runtime's and the libraries' in a call stack.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use vramscope_trace as trace;

/// A recorded frame. Stacks repeat the same ones many times over, so a copy shares its text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame(Arc<trace::Frame>);

/// Names longer than this lose their outer namespaces.
const BRIEF_NAME_LEN: usize = 48;

/// Libraries by how their files' names begin.
const LIBRARIES: [(&str, &str); 22] = [
    ("libcublas", "cuBLAS"),
    ("libcudnn", "cuDNN"),
    ("libnccl", "NCCL"),
    ("libcufft", "cuFFT"),
    ("libcusparse", "cuSPARSE"),
    ("libcusolver", "cuSOLVER"),
    ("libcurand", "cuRAND"),
    ("libcutensor", "cuTENSOR"),
    ("libcupti", "CUPTI"),
    ("libnvshmem", "NVSHMEM"),
    ("libnvinfer", "TensorRT"),
    ("libonnxruntime", "ONNX Runtime"),
    ("libtensorflow", "TensorFlow"),
    ("libc10", PYTORCH),
    ("libtorch", PYTORCH),
    ("xla_cuda_plugin", JAX),
    ("libjax", JAX),
    ("librmm", "RMM"),
    ("libggml", "ggml"),
    ("libuct", "UCX"),
    ("libucp", "UCX"),
    ("libmpi", "MPI"),
];
const PYTORCH: &str = "PyTorch";
const JAX: &str = "JAX";
const CUPY: &str = "CuPy";

/// Libraries that serve their arrays from a pool that the hook cannot see into.
pub(super) const OPAQUE_POOLS: [&str; 4] = [JAX, CUPY, "TensorFlow", "RMM"];

const RUNTIME_MODULES: [&str; 3] = ["libcuda.so", "libcudart", "libvramscope"];
const RUNTIME_FUNCTIONS: [&str; 4] = ["libcudart_static", "__cudart", "__device_stub", "__cudaLaunch"];
const SYSTEM_MODULES: [&str; 5] = ["libc.so", "libc-2.", "libpthread", "libstdc++", "ld-linux"];
const ALLOCATOR_NAMESPACES: [&str; 9] =
    ["std::", "thrust::", "cub::", "rmm::", "c10::", "at::", "cudarc::", "core::", "alloc::"];

impl From<trace::Frame> for Frame {
    fn from(frame: trace::Frame) -> Self {
        Self(Arc::new(frame))
    }
}

impl std::ops::Deref for Frame {
    type Target = trace::Frame;

    fn deref(&self) -> &trace::Frame {
        &self.0
    }
}

impl Serialize for Frame {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl Frame {
    /// The frame in few words. A C++ name can fill many lines.
    pub fn brief(&self) -> String {
        let shortened = self.function.as_deref().filter(|_| !self.is_python()).map(short_name);
        self.located(shortened.as_deref().or(self.function.as_deref()))
    }

    fn located(&self, function: Option<&str>) -> String {
        let module = self.module.as_deref().map_or("unknown code", file_name);
        match (function, &self.file, self.line) {
            (Some(function), Some(file), Some(line)) => format!("{function} ({}:{line})", file_name(file)),
            (Some(function), Some(file), None) => format!("{function} ({})", file_name(file)),
            (Some(function), None, _) => format!("{function} ({module})"),
            (None, ..) => format!("{module}+{:#x}", self.offset.unwrap_or(0)),
        }
    }

    pub fn is_python(&self) -> bool {
        self.module.is_none() && self.file.is_some()
    }

    fn module_is(&self, prefixes: &[&str]) -> bool {
        self.module.as_deref().is_some_and(|path| prefixes.iter().any(|prefix| file_name(path).starts_with(prefix)))
    }

    fn function_is(&self, prefixes: &[&str]) -> bool {
        self.function.as_deref().is_some_and(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    /// The driver, or the CUDA runtime whether it is shared or linked into the program.
    fn is_runtime(&self) -> bool {
        let api_name = self.function.as_deref().and_then(|name| name.strip_prefix("cuda"));
        let in_own_source = self.file.as_deref().is_some_and(|file| !file_name(file).starts_with("cuda_runtime"));
        let is_api = api_name.is_some_and(|rest| rest.starts_with(char::is_uppercase)) && !in_own_source;
        !self.is_python() && (is_api || self.module_is(&RUNTIME_MODULES) || self.function_is(&RUNTIME_FUNCTIONS))
    }

    fn library(&self) -> Option<&'static str> {
        let path = self.module.as_deref()?;
        let by_name = LIBRARIES.iter().find(|(prefix, _)| file_name(path).starts_with(prefix));
        by_name.map(|&(_, name)| name).or((path.contains("/cupy/") || path.contains("/cupy_backends/")).then_some(CUPY))
    }

    /// How unlikely it is that the user would change this line: 0 for their own code.
    fn distance_from_user(&self) -> u8 {
        if self.is_python() {
            let file = self.file.as_deref().unwrap_or_default();
            let package = file.rsplit_once("-packages/").and_then(|(_, rest)| rest.split('/').next());
            return match package {
                Some("torch" | "cupy" | "jax" | "numba" | "triton") => 3,
                Some(_) => 1,
                None if file.starts_with("<frozen") || file.contains("/lib/python3") => 4,
                None => 0,
            };
        }
        // With no Python frames, autograd's thread is best named by the step that it is running.
        if self.function_is(&["torch::autograd::generated::"])
            && !self.function_is(&["torch::autograd::generated::details"])
        {
            2
        } else if self.module_is(&SYSTEM_MODULES) || self.function_is(&["_start"]) {
            7
        } else if self.function_is(&ALLOCATOR_NAMESPACES) {
            6
        } else if self.library().is_some() {
            5
        } else {
            0
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.located(self.function.as_deref()))
    }
}

/// A C++ or Rust name without its template arguments, parameters and return type.
pub(super) fn short_name(name: &str) -> String {
    let plain = name.replace("(anonymous namespace)::", "");
    if plain.starts_with('<') {
        return plain;
    }
    let (mut short, mut depth) = (String::new(), 0_u32);
    for character in plain.chars() {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => short.push(character),
            _ => {}
        }
    }
    let mut words =
        short.split(' ').filter(|word| !matches!(*word, "" | "const" | "&" | "&&") && !word.starts_with("const::"));
    let mut bare = if short.contains("operator") { &short } else { words.next_back().unwrap_or(name) };
    while let Some((_, inner)) = bare.split_once("::").filter(|_| bare.len() > BRIEF_NAME_LEN) {
        bare = inner;
    }
    bare.into()
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A recorded stack, divided for reading.
pub(super) struct Divided {
    /// The frames that the user knows, innermost first: Python's if there are any, else those outside the runtime.
    pub stack: Vec<Frame>,
    /// The library frames beneath a Python stack.
    pub native_stack: Vec<Frame>,
    pub lead: Option<Frame>,
    pub library: Option<String>,
}

pub(super) fn divide(frames: Vec<Frame>) -> Divided {
    let (python, mut native): (Vec<_>, Vec<_>) = frames.into_iter().partition(Frame::is_python);
    // The runtime's inner functions have no names, so its frames run up to the last one that is recognised.
    let inner = native.iter().take_while(|frame| frame.is_runtime() || frame.function.is_none());
    let runtime_end = inner.enumerate().filter(|(_, frame)| frame.is_runtime()).last().map_or(0, |(at, _)| at + 1);
    native.drain(..runtime_end);
    let library = native.first().and_then(|caller| {
        caller.library().map(String::from).or_else(|| Some(file_name(caller.module.as_deref()?).into()))
    });
    let (stack, native_stack) = if python.is_empty() { (native, Vec::new()) } else { (python, native) };
    let lead = stack.iter().min_by_key(|frame| frame.distance_from_user()).cloned();
    Divided { stack, native_stack, lead, library }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn native(function: &str, module: &str) -> Frame {
        let function = Some(function.to_string()).filter(|name| !name.is_empty());
        trace::Frame { function, module: Some(module.into()), ..trace::Frame::default() }.into()
    }

    fn python(file: &str) -> Frame {
        let (function, file) = (Some("f".into()), Some(file.into()));
        trace::Frame { function, file, line: Some(7), ..trace::Frame::default() }.into()
    }

    #[test]
    fn a_static_runtime_and_a_container_do_not_lead() {
        let names =
            ["", "libcudart_static_4d8b", "", "cudaMalloc", "thrust::device_vector<int>::resize", "solve", "main"];
        let divided = divide(names.map(|name| native(name, "/bin/solver")).into());
        assert_eq!(divided.stack.len(), 3);
        assert_eq!(divided.lead.unwrap().to_string(), "solve (solver)");
        assert_eq!(divided.library.unwrap(), "solver");
    }

    #[test]
    fn names_are_shortened_for_reading() {
        for (name, short) in [
            ("take_buffer(unsigned long)", "take_buffer"),
            ("void at::native::(anonymous namespace)::kernel<4, std::array<char*, 2ul> >(int)", "at::native::kernel"),
            ("Solver::step(Grid const&) const [clone .cold]", "Solver::step"),
            (
                "torch::autograd::generated::ConvolutionBackward1_apply_functional(std::vector<at::Tensor>&&)",
                "generated::ConvolutionBackward1_apply_functional",
            ),
            ("<Vec<T> as Clone>::clone", "<Vec<T> as Clone>::clone"),
        ] {
            assert_eq!(short_name(name), short);
        }
    }

    #[test]
    fn the_script_leads_and_the_calling_library_is_charged() {
        let divided = divide(vec![
            native("", "/lib/libcublasLt.so.13"),
            native("at::gemm", "/lib/libtorch_cuda.so"),
            python("/env/lib/python3.12/site-packages/torch/nn/linear.py"),
            python("/home/me/train.py"),
        ]);
        assert_eq!(divided.lead.unwrap().to_string(), "f (train.py:7)");
        assert_eq!(divided.library.unwrap(), "cuBLAS");
        assert_eq!((divided.stack.len(), divided.native_stack.len()), (2, 2));
    }
}
