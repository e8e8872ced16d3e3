"""Measures one workload in PyTorch and prints one JSON line, with the fields of `bench`."""

import argparse
import importlib
import math
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

import harness
import workloads as w
from harness import Record, Step
from torch_models import Bert, Decoder, Mlp, UNet
from torch_soap import Soap

Batch = tuple[Tensor, ...]


def parse_arguments() -> argparse.Namespace:
    parser = harness.make_parser(__doc__)
    add = parser.add_argument
    add("--mode", choices=["eager", "compile"], required=True)
    add("--device", type=torch.device, default="cpu")
    add("--precision", choices=["f32", "tf32"], default="f32", help="of a GPU's products and convolutions")
    add(
        "--wait",
        action="store_true",
        help="once all is imported and compiled, pause until standard input ends",
    )
    add("--ranks", type=int, default=1, help="processes on this host, under DistributedDataParallel on gloo")
    add("--rank", type=int, default=0, help="which of them this is; only rank 0 prints")
    add("--meet-at", help="a new file, by which they find each other")
    args = harness.parse_arguments(parser)
    if args.ranks > 1:
        if not args.meet_at or args.mode != "eager":
            parser.error("got --ranks, which needs --meet-at and --mode eager")
        args.seconds = math.inf  # ranks must stop together
    if args.precision == "tf32" and args.device.type != "cuda":
        parser.error("got --precision tf32, but only a GPU has it; add --device cuda")
    if args.workload == "small_ops" and args.mode != "eager":
        parser.error("small_ops measures eager ops; give --mode eager")
    if args.workload in RUNNERS and (args.device.type != "cpu" or args.ranks > 1):
        parser.error(f"{args.workload} runs on the CPU, on one rank")
    return args


def size(model: nn.Module) -> Record:
    return {"params": sum(p.numel() for p in model.parameters())}


def random_ids(sizes: w.Transformer, extra_tokens: int = 0) -> Tensor:
    return torch.randint(sizes.vocab, (sizes.batch, sizes.tokens + extra_tokens))


def model_and_batch(workload: str, sizes: w.Sizes | None) -> tuple[nn.Module, Batch]:
    if sizes is None:
        x = torch.rand(w.MLP_BATCH, 1)
        return Mlp(), (x, x * x)
    if isinstance(sizes, w.Images):
        images = torch.randn(sizes.batch, sizes.side, sizes.side, 1).permute(0, 3, 1, 2)
        return UNet(sizes).to(memory_format=torch.channels_last), (images, (images > 0).float())
    ids, targets = random_ids(sizes), random_ids(sizes)
    if workload in ("deep", "gpt"):
        return Decoder(sizes), (ids, targets)
    return Bert(sizes), (ids, torch.zeros_like(ids), torch.arange(sizes.batch) % 2)


def make_optimizer(args: argparse.Namespace, model: nn.Module) -> torch.optim.Optimizer:
    trained = [p for p in model.parameters() if p.requires_grad]
    if args.workload == "mlp":
        return torch.optim.SGD(trained, w.SGD_LR)  # at this size, faster than the fused one
    if args.workload == "bert_soap":
        return Soap(trained, args.mode == "compile")
    decay = 0 if args.workload == "unet" else w.WEIGHT_DECAY
    return torch.optim.AdamW(trained, w.LR, (w.B1, w.B2), w.EPS, decay, fused=True)


def training_step(
    args: argparse.Namespace, model: nn.Module, optimizer: torch.optim.Optimizer
) -> Callable[[Batch], float]:
    forward = model
    if args.mode == "compile":
        forward = torch.compile(model, fullgraph=True, dynamic=args.workload == "varlen")
    if args.ranks > 1:
        forward = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)

    def step(batch: Batch) -> float:
        loss = forward(*batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())  # on a GPU this waits for the update too, which is on the same stream

    return step


def pause() -> None:
    print("waiting for the end of standard input", file=sys.stderr, flush=True)
    sys.stdin.read()


def train(args: argparse.Namespace) -> Record:
    # Only while building: a default device slows every eager op.
    with args.device:
        model, batch = model_and_batch(args.workload, args.sizes)
    optimizer = make_optimizer(args, model)
    step = partial(training_step(args, model, optimizer), batch)
    on_gpu = args.device.type == "cuda"
    if on_gpu:
        torch.cuda.synchronize(args.device)

    def settle(take_step: Step) -> None:
        if args.workload == "bert_soap":
            take_step()  # the first that runs the compiled update
        if args.wait:
            torch.cuda.empty_cache()
            pause()
            take_step()  # takes back that memory

    record = size(model) | harness.time_training(args, step, settle if args.mode == "compile" else None)
    if args.workload != "bert_soap":
        slots = (slot for state in optimizer.state.values() for slot in state.values())
        record["optimizer_mb"] = sum(slot.nbytes for slot in slots) / 2**20
    if on_gpu:
        record["peak_device_mb"] = torch.cuda.max_memory_allocated(args.device) >> 20
    return record


def varlen(args: argparse.Namespace) -> Record:
    sizes = args.sizes
    model = Decoder(sizes, cross=True).requires_grad_(False)
    model.tokens.requires_grad_(True)
    memory = torch.randn(sizes.batch, w.ENCODER_FRAMES, sizes.width)
    step = training_step(args, model, make_optimizer(args, model))
    batches = [(random_ids(sizes, n), random_ids(sizes, n), memory) for n in w.VARLEN_EXTRA_TOKENS]
    return size(model) | harness.time_varlen([partial(step, batch) for batch in batches])


def decode(args: argparse.Namespace) -> Record:
    sizes = args.sizes
    dtype = torch.bfloat16 if args.bf16 else torch.float32
    with torch.inference_mode():
        model = Decoder(sizes).to(dtype).eval()
        shape = (sizes.batch, sizes.heads, sizes.tokens + w.NEW_TOKENS, sizes.width // sizes.heads)
        caches = [(torch.zeros(shape, dtype=dtype), torch.zeros(shape, dtype=dtype)) for _ in model.blocks]
        prompt = random_ids(sizes)
        extend = model.extend
        if args.mode == "compile":
            extend = torch.compile(extend, fullgraph=True, dynamic=False)
        cursor: list[Tensor] = []  # the last token and its position

        def prefill() -> None:
            cursor[:] = model.extend(prompt, torch.arange(sizes.tokens), caches)

        def next_token() -> None:
            cursor[:] = extend(*cursor, caches)

        return size(model) | harness.time_decode(prefill, next_token)


def small_ops(args: argparse.Namespace) -> Record:
    start, weight = torch.randn(2, w.SMALL_OPS_SIDE, w.SMALL_OPS_SIDE)

    def step() -> float:
        x = start
        for _ in range(w.SMALL_OPS_TURNS):
            x = torch.tanh(torch.mm(x, weight) * 0.5 + start)
            total = x.sum()
        return float(total.item())

    with torch.inference_mode():  # PyTorch's cheapest dispatch
        return harness.time_training(args, step)


def ceilings(args: argparse.Namespace) -> Record:
    a, b, out = torch.randn(3, w.GEMM_SIDE, w.GEMM_SIDE)
    source, target = torch.ones(2, w.STREAM_FLOATS)
    blas = partial(torch.mm, a, b, out=out)
    onednn = partial(torch._C._nn.mkldnn_linear, a.to_mkldnn(), b.to_mkldnn())
    return harness.ceiling_figures([blas, onednn], partial(target.copy_, source), source.sum)


# The rest just train.
RUNNERS = {"varlen": varlen, "decode": decode, "small_ops": small_ops, "ceilings": ceilings}


def main() -> None:
    args = parse_arguments()
    if args.wait and args.mode == "eager":
        importlib.import_module("torch._dynamo")  # which optimizers need, and takes as long as torch
        pause()
    harness.pin_to_cores(args.rank * args.threads, args.threads)
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(args.rank)
    if args.ranks > 1:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        store = torch.distributed.FileStore(args.meet_at, args.ranks)
        torch.distributed.init_process_group("gloo", store=store, rank=args.rank, world_size=args.ranks)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = args.precision == "tf32"

    record: Record = {
        "peer": "torch",
        "mode": args.mode,
        "version": torch.__version__,
        "device": str(args.device),
        "precision": "bf16" if args.bf16 else args.precision,
        "ranks": args.ranks,
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        # Inductor keeps its precompiled headers in the temporary folder, not in its cache.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = tempfile.tempdir = cache
        if args.mode == "compile":
            torch._dynamo.config.recompile_limit = 64  # SOAP's update compiles once per shape
        record |= RUNNERS.get(args.workload, train)(args)
        if args.mode == "compile":
            record["compile_s"] = torch._dynamo.utils.calculate_time_spent()["total_wall_time"]
        if args.rank == 0:
            harness.print_record(args, record)
    if args.ranks > 1:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
