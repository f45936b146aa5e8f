//! Spreads heat over a plate of 2 x 1 GB with a budget of 1 GB, then checks every cell against the CPU.
//!
//! `cargo run --release -p vramscope-stream --example heat` needs a GPU, and NVRTC to compile the kernel.

use cudarc::driver::{LaunchConfig, PushKernelArg};
use vramscope_stream::{Options, Pass, Pipeline, Shape};

const WIDTH: usize = 10_001;
const HEIGHT: usize = 25_013;
const STEPS: usize = 4;

const KERNEL: &str = r#"
extern "C" __global__ void relax(const float *from, float *to, long long offset, long long rows, long long width,
                                 long long height) {
    long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x, x = i % width, y = offset + i / width;
    if (i >= rows * width) return;
    bool edge = x == 0 || x == width - 1 || y == 0 || y == height - 1;
    // The rows above and below the piece are its halo.
    to[i] = edge ? from[i] : 0.25f * (from[i - 1] + from[i + 1] + from[i - width] + from[i + width]);
}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = vramscope_stream::context(0)?;
    let relax = context.load_module(cudarc::nvrtc::compile_ptx(KERNEL)?)?.load_function("relax")?;
    let mut plate: Vec<f32> = (0..WIDTH * HEIGHT).map(|i| (i * 7919 % 1009) as f32).collect();
    let mut spare = vec![0.0f32; plate.len()];
    let expected = (0..STEPS).fold(plate.clone(), |plate, _| relax_on_cpu(&plate));

    let options = Options { budget: Some(1_000_000_000), ..Options::default() };
    let mut pipeline = Pipeline::new(&context.default_stream(), options)?;
    let mut from = pipeline.read_write(&mut plate, Shape::rows_with_halo(WIDTH, 1))?;
    let mut to = pipeline.read_write(&mut spare, Shape::rows_with_halo(WIDTH, 1))?;
    for step in 1..=STEPS {
        let report = pipeline.run_with(Pass::new().reads(from).writes(to).defer(), |piece| {
            let (from, to, offset, rows) = (piece.pointer(from), piece.pointer(to), piece.offset(), piece.rows());
            let mut launch = piece.stream().launch_builder(&relax);
            launch.arg(&from).arg(&to).arg(&offset).arg(&rows).arg(&WIDTH).arg(&HEIGHT);
            // SAFETY: the arguments match the kernel, which stays within the piece and its halo.
            unsafe { launch.launch(LaunchConfig::for_num_elems(u32::try_from(rows * WIDTH)?)) }?;
            Ok(())
        })?;
        let (up, down) = (report.uploaded_bytes >> 20, report.downloaded_bytes >> 20);
        println!("step {step}: {up} MiB up, {down} MiB down, {:.0?}", report.elapsed);
        (from, to) = (to, from);
    }

    assert!(pipeline.host(from)? == expected, "the GPU and the CPU disagree");
    println!("all {} cells match the CPU", expected.len());
    Ok(())
}

fn relax_on_cpu(from: &[f32]) -> Vec<f32> {
    let mut to = from.to_vec();
    for y in 1..HEIGHT - 1 {
        for i in y * WIDTH + 1..(y + 1) * WIDTH - 1 {
            to[i] = 0.25 * (from[i - 1] + from[i + 1] + from[i - WIDTH] + from[i + WIDTH]);
        }
    }
    to
}
