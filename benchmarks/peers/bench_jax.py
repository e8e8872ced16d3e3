"""Measures one workload in JAX with Flax NNX and prints one JSON line, with the fields of `bench`.

Steps run under jax.jit on a flat list of arrays, which spares each nnx.jit's walk over the model.
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import Array

import harness
import workloads as w
from harness import Record
from jax_models import Bert, Decoder, Mlp, UNet
from jax_soap import soap

Batch = tuple[Array, ...]
RANDOM = np.random.default_rng(0)


class CompileClock:
    """Adds up the tracing, lowering and compiling that JAX reports from now on."""

    def __init__(self) -> None:
        self.spans: list[tuple[float, float, str]] = []
        jax.monitoring.register_event_time_span_listener(self.note)

    def note(self, event: str, start: float, end: float, **_: object) -> None:
        if event.startswith("/jax/core/compile/"):
            self.spans.append((start, end, event))

    def read(self) -> Record:
        total = covered = 0.0
        for start, end, _ in sorted(self.spans):  # traces nest, so take the union
            total += max(0.0, end - max(start, covered))
            covered = max(covered, end)
        return {"compile_s": total, "compiles": sum("backend" in event for _, _, event in self.spans)}


def size(model: nnx.Module) -> Record:
    return {"params": sum(p.size for p in jax.tree.leaves(nnx.state(model, nnx.Param)))}


def random_ids(sizes: w.Transformer, extra_tokens: int = 0) -> Array:
    return jax.device_put(RANDOM.integers(sizes.vocab, size=(sizes.batch, sizes.tokens + extra_tokens)))


def random_normal(*shape: int) -> Array:
    return jax.device_put(RANDOM.standard_normal(shape, np.float32))


def model_and_batch(workload: str, sizes: w.Sizes | None) -> tuple[nnx.Module, Batch]:
    rngs = nnx.Rngs(0)
    if sizes is None:
        x = jax.device_put(RANDOM.random((w.MLP_BATCH, 1)))
        return Mlp(rngs), (x, x * x)
    if isinstance(sizes, w.Images):
        images = random_normal(sizes.batch, sizes.side, sizes.side, 1)
        return UNet(sizes, rngs), (images, (images > 0).astype(jnp.float32))
    ids, targets = random_ids(sizes), random_ids(sizes)
    if workload in ("deep", "gpt"):
        return Decoder(sizes, rngs), (ids, targets)
    return Bert(sizes, rngs), (ids, jnp.zeros_like(ids), jnp.arange(sizes.batch) % 2)


def update_rule(workload: str) -> optax.GradientTransformation:
    if workload == "mlp":
        return optax.sgd(w.SGD_LR)
    if workload == "bert_soap":
        return soap()
    if workload == "unet":
        return optax.adam(w.LR, w.B1, w.B2, w.EPS)
    return optax.adamw(w.LR, w.B1, w.B2, w.EPS, weight_decay=w.WEIGHT_DECAY)


def training_step(workload: str, model: nnx.Module, trained: Any = nnx.Param) -> Callable[[Batch], float]:
    """The step takes the model's arrays for its own, and updates them in place."""
    graph, state = nnx.split((model, nnx.Optimizer(model, update_rule(workload), wrt=trained)))
    arrays, tree = jax.tree.flatten(jax.block_until_ready(state))

    def pure_step(arrays: list[Array], batch: Batch) -> tuple[Array, list[Array]]:
        model, optimizer = objects = nnx.merge(graph, tree.unflatten(arrays))
        loss, grads = nnx.value_and_grad(lambda m: m(*batch), argnums=nnx.DiffState(0, trained))(model)
        optimizer.update(model, grads)
        return loss, jax.tree.leaves(nnx.state(objects))

    compiled = jax.jit(pure_step, donate_argnums=0)

    def step(batch: Batch) -> float:
        nonlocal arrays
        loss, arrays = compiled(arrays, batch)
        return float(loss.item())  # the outputs of one program become ready together

    return step


def train(args: Namespace) -> Record:
    model, batch = model_and_batch(args.workload, args.sizes)
    step = partial(training_step(args.workload, model), batch)
    clock = CompileClock()
    return size(model) | harness.time_training(args, step) | clock.read()


def varlen(args: Namespace) -> Record:
    sizes = args.sizes
    model = Decoder(sizes, nnx.Rngs(0), cross=True)
    memory = random_normal(sizes.batch, w.ENCODER_FRAMES, sizes.width)
    step = training_step(args.workload, model, trained=nnx.PathContains("tokens"))
    batches = [(random_ids(sizes, n), random_ids(sizes, n), memory) for n in w.VARLEN_EXTRA_TOKENS]
    clock = CompileClock()
    return size(model) | harness.time_varlen([partial(step, batch) for batch in batches]) | clock.read()


def decode(args: Namespace) -> Record:
    sizes = args.sizes
    dtype = jnp.bfloat16 if args.bf16 else jnp.float32
    model = Decoder(sizes, nnx.Rngs(0))
    nnx.update(model, jax.tree.map(lambda weight: weight.astype(dtype), nnx.state(model)))
    model.tokens.dtype = model.positions.dtype = dtype  # of their results; other layers follow their inputs
    graph, state = nnx.split(model)
    weights, tree = jax.tree.flatten(state)

    def pure_extend(weights: list[Array], *inputs: Any) -> Any:
        return nnx.merge(graph, tree.unflatten(weights)).extend(*inputs)

    extend = partial(jax.jit(pure_extend, donate_argnums=3), weights)
    shape = (sizes.batch, sizes.heads, sizes.tokens + w.NEW_TOKENS, sizes.width // sizes.heads)
    caches = [(jnp.zeros(shape, dtype), jnp.zeros(shape, dtype)) for _ in range(sizes.layers)]
    prompt = random_ids(sizes), jnp.arange(sizes.tokens)
    cursor = list(extend(*prompt, caches))  # the last token, its position and the caches

    def advance(ids: Array, at: Array) -> None:
        cursor[:] = extend(ids, at, cursor[2])
        cursor[0].block_until_ready()

    clock = CompileClock()  # of the one-token call alone
    figures = harness.time_decode(partial(advance, *prompt), lambda: advance(*cursor[:2]))
    return size(model) | figures | clock.read()


def ceilings(args: Namespace) -> Record:
    a, b = (random_normal(w.GEMM_SIDE, w.GEMM_SIDE) for _ in range(2))
    source, target = jnp.ones(w.STREAM_FLOATS), jnp.ones(w.STREAM_FLOATS)
    matmul, total = jax.jit(jnp.matmul), jax.jit(jnp.sum)
    # XLA would leave out a plain copy.
    negate = jax.jit(lambda source, _: -source, donate_argnums=1, keep_unused=True)

    def copy() -> None:
        nonlocal target
        target = negate(source, target).block_until_ready()

    return harness.ceiling_figures(
        [lambda: matmul(a, b).block_until_ready()], copy, lambda: total(source).block_until_ready()
    )


RUNNERS = {"varlen": varlen, "decode": decode, "ceilings": ceilings}  # the rest just train


def main() -> None:
    parser = harness.make_parser(__doc__)
    args = harness.parse_arguments(parser)
    if args.workload == "small_ops":
        parser.error("small_ops is compared with eager PyTorch alone")
    harness.pin_to_cores(0, args.threads)  # XLA starts a thread for each core
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_traceback_filtering", "off")  # so that an error is the last line printed
    record: Record = {
        "peer": "jax",
        "mode": "jit",
        "version": f"{version('jax')} with Flax {version('flax')} and optax {version('optax')}",
        "precision": "bf16" if args.bf16 else "f32",
    }
    harness.print_record(args, record | RUNNERS.get(args.workload, train)(args))


if __name__ == "__main__":
    main()
