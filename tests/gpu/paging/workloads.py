"""The jobs that bench.py times, with random weights. Usage: workloads.py NAME

Each imports its packages, prints a line and waits for one. It ends by printing its result, its fastest step in seconds,
and the most that NVML saw it hold after a step.
"""

import contextlib
import importlib
import json
import sys
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from jobs import said, witness

VOCABULARY = 128256
# Under a limit of 6 GiB, this leaves room for the context, the KV cache and the activations.
OFFLOAD_MEMORY = {0: "3GiB", "cpu": "64GiB"}
# What is slow to import, by the first word of a job's name.
LLAMA = ["transformers.models.llama.modeling_llama"]
PACKAGES = {
    "resnet": ["torchvision"],
    "generate": LLAMA,
    "finetune": LLAMA,
    "conjugate": ["cupy"],
    "flax": ["flax", "optax"],
}


def timed(step, count):
    """Returns the last step's value. A step waits for its work, as it must to return a number."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        value = step()
        times.append(time.perf_counter() - start)
        witness()
    said["seconds"] = min(times)
    return value


def resnet(around_forward=contextlib.nullcontext):
    """ResNet-50 with a batch of 64, and SGD with momentum."""
    import torchvision

    model, batch = torchvision.models.resnet50().cuda(), torch.randn(64, 3, 224, 224, device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)

    def step():
        optimizer.zero_grad()
        with around_forward():
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    return timed(step, 5)


def resnet_with_save_on_cpu():
    return resnet(lambda: torch.autograd.graph.save_on_cpu(pin_memory=True))


def llama(hidden, layers, heads, dtype):
    from transformers import AutoModelForCausalLM, LlamaConfig

    config = LlamaConfig(
        hidden_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=8,
        intermediate_size=8192,
        vocab_size=VOCABULARY,
        tie_word_embeddings=True,
        max_position_embeddings=32768,
    )
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(config, dtype=dtype)


def generate(place=lambda model: model):
    """3.2 billion parameters in bf16, and 4 prompts of 2,048 tokens that each get 8 more."""
    model = llama(3072, 28, 24, torch.bfloat16).eval()
    prompt = torch.randint(0, 1000, (4, 2048), device="cuda")
    model = place(model)

    def step():
        out = model.generate(
            prompt,
            max_new_tokens=8,
            min_new_tokens=8,
            do_sample=False,
            pad_token_id=0,
            output_logits=True,
            return_dict_in_generate=True,
        )
        # With random weights the tokens themselves vary from run to run.
        return out.logits[0].float().square().mean().item()

    return timed(step, 3)


def offloaded(model):
    """Does what `device_map="auto"` does. The weights were made on the GPU, so that they equal the other runs'."""
    from accelerate import dispatch_model, infer_auto_device_map

    model = model.cpu()
    torch.cuda.empty_cache()
    places = infer_auto_device_map(model, OFFLOAD_MEMORY, no_split_module_classes=["LlamaDecoderLayer"])
    return dispatch_model(model, places)


def generate_with_accelerate():
    return generate(offloaded)


def finetune():
    """1.2 billion parameters with AdamW and autocast, on 4 rows of 1,024 tokens."""
    model = llama(2048, 16, 32, torch.float32).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
    tokens = torch.randint(0, VOCABULARY, (4, 1024), device="cuda")

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return timed(step, 4)


def conjugate_gradients():
    """A five-point stencil on a grid of 640 cubed, so that each array is about 1 GiB."""
    import cupy

    def laplacian(field):
        result = 6 * field
        result[1:] -= field[:-1]
        result[:-1] -= field[1:]
        result[:, 1:] -= field[:, :-1]
        result[:, :-1] -= field[:, 1:]
        return result

    residual = cupy.ones((640, 640, 640), "f4")
    solution, direction, error = residual * 0, residual.copy(), cupy.vdot(residual, residual)

    def step():
        nonlocal solution, residual, direction, error
        change = laplacian(direction)
        length = error / cupy.vdot(direction, change)
        solution += length * direction
        residual -= length * change
        previous_error, error = error, cupy.vdot(residual, residual)
        direction = residual + error / previous_error * direction
        return float(error)

    return timed(step, 5)


def flax():
    """Eight dense layers of 4,096 with Adam, on a batch of 16,384, as one compiled step."""
    import jax
    import optax
    from flax import linen

    model = linen.Sequential([layer for _ in range(8) for layer in (linen.Dense(4096), linen.gelu)])
    batch = jax.random.normal(jax.random.key(0), (16384, 4096))
    weights, adam = model.init(jax.random.key(1), batch), optax.adam(1e-4)
    moments = adam.init(weights)

    @jax.jit
    def update(weights, moments, batch):
        loss, gradients = jax.value_and_grad(lambda given: ((model.apply(given, batch) - batch) ** 2).mean())(weights)
        changes, moments = adam.update(gradients, moments)
        return optax.apply_updates(weights, changes), moments, loss

    def step():
        nonlocal weights, moments
        weights, moments, loss = jax.block_until_ready(update(weights, moments, batch))
        return float(loss)

    return timed(step, 3)


if __name__ == "__main__":
    for package in PACKAGES[sys.argv[1].split("_")[0]]:
        importlib.import_module(package)
    print("Ready", flush=True)
    sys.stdin.readline()
    torch.manual_seed(0)
    value = globals()[sys.argv[1]]()
    print("RESULT", json.dumps({**said, "value": value}))
