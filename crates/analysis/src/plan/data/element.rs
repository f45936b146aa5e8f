//! Element types, by the names that C, CUDA, NumPy, PyTorch and JAX give them.

use super::DataError;

#[derive(Debug, PartialEq, Eq)]
pub struct Element {
    pub name: &'static str,
    pub bits: u64,
    aliases: &'static [&'static str],
    /// The next smaller type of the same kind.
    narrower: Option<&'static str>,
}

const fn element(
    name: &'static str,
    bits: u64,
    aliases: &'static [&'static str],
    narrower: Option<&'static str>,
) -> Element {
    Element { name, bits, aliases, narrower }
}

pub static ALL: [Element; 23] = [
    element("f64", 64, &["double", "float64", "fp64", "real*8", "double precision"], Some("f32")),
    element("f32", 32, &["float", "float32", "fp32", "tf32", "single", "real*4"], Some("f16")),
    element("f16", 16, &["half", "float16", "fp16", "__half"], Some("fp8")),
    element("bf16", 16, &["bfloat16", "__nv_bfloat16"], Some("fp8")),
    element("fp8", 8, &["float8", "float8_e4m3fn", "float8_e5m2", "e4m3", "e5m2"], Some("fp4")),
    element("fp4", 4, &["nf4", "e2m1"], None),
    element(
        "complex128",
        128,
        &["c128", "complex*16", "cdouble", "double complex", "cudoublecomplex"],
        Some("complex64"),
    ),
    element(
        "complex64",
        64,
        &["c64", "complex*8", "cfloat", "float complex", "cucomplex", "cufloatcomplex"],
        Some("complex32"),
    ),
    element("complex32", 32, &["c32", "chalf"], None),
    element("int64", 64, &["i64", "s64", "integer*8", "long", "long long", "long int"], Some("int32")),
    element("int32", 32, &["i32", "s32", "integer*4", "int", "integer"], Some("int16")),
    element("int16", 16, &["i16", "s16", "integer*2", "short"], Some("int8")),
    element("int8", 8, &["i8", "s8", "integer*1", "char"], Some("int4")),
    element("int4", 4, &["s4"], None),
    element("uint64", 64, &["u64", "size_t", "unsigned long", "unsigned long long"], Some("uint32")),
    element("uint32", 32, &["u32", "uint", "unsigned", "unsigned int"], Some("uint16")),
    element("uint16", 16, &["u16", "ushort", "unsigned short"], Some("uint8")),
    element("uint8", 8, &["u8", "uchar", "unsigned char"], Some("uint4")),
    element("uint4", 4, &[], None),
    element("bool", 8, &["boolean", "bool_", "pred"], None),
    element("float2", 64, &[], None),
    element("float4", 128, &[], None),
    element("byte", 8, &[], None),
];

/// Names whose size depends on the language, and what to write instead.
const AMBIGUOUS: [(&str, &str); 6] = [
    ("f8", "f64 (NumPy's f8) or fp8"),
    ("f4", "f32 (NumPy's f4) or fp4"),
    ("i4", "int32 (NumPy's i4) or int4"),
    ("u4", "uint32 (NumPy's u4) or uint4"),
    ("complex", "complex64 or complex128"),
    ("real", "f32 or f64"),
];

impl Element {
    pub fn narrower(&self) -> Option<&'static Element> {
        named(self.narrower?)
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        [self.name].into_iter().chain(self.aliases.iter().copied())
    }
}

/// Finds a type by a lower-case name, which may be plural or carry its library: `doubles`, `torch.bfloat16`.
pub fn named(word: &str) -> Option<&'static Element> {
    let name = match word.split_once('.') {
        // These are Python's own types, which have 64 bits.
        Some(("np" | "numpy" | "cp" | "cupy", "float" | "float_")) => "f64",
        Some(("np" | "numpy" | "cp" | "cupy", "int" | "int_")) => "int64",
        Some(("np" | "numpy" | "cp" | "cupy", "uint")) => "uint64",
        Some(("np" | "numpy" | "cp" | "cupy", "cfloat")) => "complex128",
        Some(("torch" | "np" | "numpy" | "cp" | "cupy" | "jnp" | "tf", name)) => name,
        _ => word,
    };
    [Some(name), name.strip_suffix('s'), name.strip_suffix("_t")]
        .into_iter()
        .flatten()
        .find_map(|name| ALL.iter().find(|element| element.names().any(|known| known == name)))
}

/// Says why `word` is not a type.
pub fn refusal(word: &str) -> DataError {
    if let Some(&(name, choices)) = AMBIGUOUS.iter().find(|(name, _)| *name == word) {
        return DataError::AmbiguousType { name, choices };
    }
    let distance = |name: &&str| strsim::damerau_levenshtein(name, word);
    let nearest = ALL.iter().flat_map(Element::names).min_by_key(distance);
    DataError::UnknownWord { word: word.into(), nearest: nearest.filter(|name| distance(name) <= word.len() / 3) }
}
