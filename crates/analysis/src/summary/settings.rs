//! The environment variables of frameworks' pools that make a job fit a smaller card.

use std::collections::BTreeMap;

use vramscope_trace::Pool;

pub(super) const PYTORCH_VARIABLES: [&str; 2] = ["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"];
const EXPANDABLE: &str = "expandable_segments";
pub(super) const JAX_FRACTIONS: [&str; 2] = ["XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION"];
const JAX_PREALLOCATE: &str = "XLA_PYTHON_CLIENT_PREALLOCATE";

/// What a figure assumes about the job's environment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Those that are the same on any card.
    variables: BTreeMap<String, String>,
    jax_pool: Option<JaxPool>,
}

/// JAX cannot be given a size, only a fraction of the card.
#[derive(Clone, Copy, Debug, PartialEq)]
struct JaxPool {
    variable: &'static str,
    bytes: u64,
}

impl Settings {
    /// The variables to set on a card of this size.
    pub fn environment(&self, card_bytes: u64) -> BTreeMap<String, String> {
        let mut environment = self.variables.clone();
        if let Some(pool) = self.jax_pool {
            environment.insert(pool.variable.into(), fraction(pool.bytes, card_bytes));
        }
        environment
    }

    /// Whether a card of another size would need other values.
    pub fn depend_on_card(&self) -> bool {
        self.jax_pool.is_some()
    }

    pub fn expands_segments(&self) -> bool {
        PYTORCH_VARIABLES.iter().any(|name| self.variables.contains_key(*name))
    }

    /// Makes these serve another rank too.
    pub(crate) fn include(&mut self, other: &Self) {
        self.variables.extend(other.variables.clone());
        self.jax_pool = self.jax_pool.into_iter().chain(other.jax_pool).max_by_key(|pool| pool.bytes);
    }

    /// Adds expandable segments to the user's own options, in whichever variable holds them.
    pub(super) fn expand_segments(&mut self, pool: &Pool) {
        let mut names = Vec::from_iter(PYTORCH_VARIABLES.into_iter().filter(|name| setting(pool, name).is_some()));
        if names.is_empty() {
            names.push(PYTORCH_VARIABLES[0]);
        }
        for name in names {
            let own = setting(pool, name).unwrap_or_default().split(',').map(str::trim);
            let mut options = Vec::from_iter(own.filter(|option| !option.is_empty() && !option.contains(EXPANDABLE)));
            options.push("expandable_segments:True");
            self.variables.insert(name.into(), options.join(","));
        }
    }

    pub(super) fn size_jax_pool(&mut self, pool: &Pool, bytes: u64) {
        self.jax_pool = Some(JaxPool { variable: jax_fraction_variable(pool), bytes });
        // A pool that grows takes blocks that double in size, and so needs far more than one taken whole.
        if !jax_preallocates(pool) {
            self.variables.insert(JAX_PREALLOCATE.into(), "true".into());
        }
    }
}

/// `NAME=VALUE` for each, as a shell takes them in front of a command.
pub fn assignments(environment: &BTreeMap<String, String>) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_.,:-".contains(character);
    let mut words = Vec::new();
    for (name, value) in environment {
        if value.chars().all(is_plain) {
            words.push(format!("{name}={value}"));
        } else {
            words.push(format!("{name}='{}'", value.replace('\'', r"'\''")));
        }
    }
    words.join(" ")
}

/// An empty variable is as good as none.
pub(super) fn setting<'a>(pool: &'a Pool, name: &str) -> Option<&'a str> {
    pool.settings.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// Whether the user has asked PyTorch for something that rules out expandable segments.
pub(super) fn rules_out_expanding(pool: &Pool) -> bool {
    PYTORCH_VARIABLES.iter().filter_map(|name| setting(pool, name)).any(|options| {
        let options = options.replace(' ', "");
        options.contains("backend:cudaMallocAsync") || options.contains("expandable_segments:False")
    })
}

/// JAX refuses to start if both of its variables are set, so advice must use the one that the user does.
pub(super) fn jax_fraction_variable(pool: &Pool) -> &'static str {
    JAX_FRACTIONS.into_iter().find(|name| setting(pool, name).is_some()).unwrap_or(JAX_FRACTIONS[0])
}

pub(super) fn jax_preallocates(pool: &Pool) -> bool {
    !matches!(setting(pool, JAX_PREALLOCATE), Some("false" | "False" | "0"))
}

/// Rounded up to a thousandth.
pub(super) fn fraction(bytes: u64, card_bytes: u64) -> String {
    let thousandths = (1000.0 * bytes as f64 / card_bytes.max(1) as f64).ceil();
    (thousandths / 1000.0).to_string()
}
