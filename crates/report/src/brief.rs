//! Frames in few words. A C++ name can fill many lines, and the file and line come after it.

use vramscope_analysis::summary::Frame;

use crate::live::table::shortened;

const NAME_WIDTH: usize = 48;

pub fn frame(frame: &Frame) -> String {
    Frame { function: frame.function.as_deref().map(function), ..frame.clone() }.to_string()
}

/// Drops parameters and template arguments from a long name, and then its outer namespaces.
pub fn function(name: &str) -> String {
    if name.len() <= NAME_WIDTH {
        return name.into();
    }
    let mut depth = 0_usize;
    let is_outside = |character: &char| {
        let before = depth;
        match character {
            '(' | '<' | '{' => depth += 1,
            ')' | '>' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        before == 0 && depth == 0
    };
    let bare: String = name.chars().filter(is_outside).collect();
    let scopes = Vec::from_iter(bare.split("::").map(str::trim).filter(|scope| !scope.is_empty()));
    let mut endings = (0..scopes.len()).map(|start| scopes[start..].join("::"));
    let fitting = endings.find(|ending| ending.len() <= NAME_WIDTH);
    fitting.unwrap_or_else(|| shortened(scopes.last().unwrap_or(&name), NAME_WIDTH))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_what_tells_it_apart() {
        let cases = [
            ("take_buffer(unsigned long)", "take_buffer(unsigned long)"),
            ("at::native::(anonymous namespace)::fill<4, at::Functor<float> >(int, char**)", "at::native::fill"),
            (
                "torch::autograd::generated::ConvolutionBackward1_apply_functional(std::vector<at::Tensor>&&)",
                "generated::ConvolutionBackward1_apply_functional",
            ),
        ];
        for (name, brief) in cases {
            assert_eq!(function(name), brief);
        }
    }
}
