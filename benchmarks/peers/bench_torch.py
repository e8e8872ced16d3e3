"""Measures one workload in PyTorch and prints one JSON line, with the fields of `bench`."""

import argparse
import importlib
import json
import math
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from time import perf_counter

import torch
from torch import Tensor, nn

import workloads as w
from torch_models import Bert, Decoder, UNet
from torch_soap import Soap

Record = dict[str, object]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workload", choices=list(w.SMALL))
    add("--mode", choices=["eager", "compile"], required=True)
    add("--device", type=torch.device, default="cpu")
    add("--precision", choices=["f32", "tf32"], default="f32", help="of a GPU's products and convolutions")
    add("--large", action="store_true", help="take the model and batch that fill a GPU")
    add("--threads", type=int, default=2, help="threads, and cores to pin them to")
    add("--steps", type=int, help="steps after the first")
    add("--seconds", type=float, default=60, help="time limit on those steps")
    add("--layers", type=int, help="depth of a transformer")
    add(
        "--wait",
        action="store_true",
        help="once all is imported and compiled, pause until standard input ends",
    )
    add("--ranks", type=int, default=1, help="processes on this host, under DistributedDataParallel on gloo")
    add("--rank", type=int, default=0, help="which of them this is; only rank 0 prints")
    add("--meet-at", help="a new file, by which they find each other")
    args = parser.parse_args()
    if args.ranks > 1 and (not args.meet_at or args.mode != "eager"):
        parser.error("got --ranks, which needs --meet-at and --mode eager")
    if args.precision == "tf32" and args.device.type != "cuda":
        parser.error("got --precision tf32, but only a GPU has it; add --device cuda")
    args.sizes = (w.LARGE if args.large else w.SMALL)[args.workload]
    if args.layers:
        if not isinstance(args.sizes, w.Transformer):
            parser.error(f"got --layers, but {args.workload} has no use for it")
        args.sizes = replace(args.sizes, layers=args.layers)
    return args


def model_and_batch(workload: str, sizes: w.Sizes) -> tuple[nn.Module, tuple[Tensor, ...]]:
    if isinstance(sizes, w.Images):
        images = torch.randn(sizes.batch, sizes.side, sizes.side, 1).permute(0, 3, 1, 2)
        return UNet(sizes.base).to(memory_format=torch.channels_last), (images, (images > 0).float())
    ids, targets = (torch.randint(sizes.vocab, (sizes.batch, sizes.tokens)) for _ in range(2))
    if workload == "gpt":
        return Decoder(sizes), (ids, targets)
    return Bert(sizes), (ids, torch.zeros_like(ids), torch.arange(sizes.batch) % 2)


def make_optimizer(args: argparse.Namespace, model: nn.Module) -> torch.optim.Optimizer:
    if args.workload == "bert_soap":
        return Soap(model.parameters(), args.mode == "compile")
    decay = 0 if args.workload == "unet" else w.WEIGHT_DECAY
    return torch.optim.AdamW(model.parameters(), w.LR, (w.B1, w.B2), w.EPS, decay, fused=True)


def training_step(
    args: argparse.Namespace, model: nn.Module, optimizer: torch.optim.Optimizer, batch: tuple[Tensor, ...]
) -> Callable[[], float]:
    forward = torch.compile(model, fullgraph=True, dynamic=False) if args.mode == "compile" else model
    if args.ranks > 1:
        forward = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)

    def step() -> float:
        loss = forward(*batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())  # on a GPU this waits for the update too, which is on the same stream

    return step


def pause() -> None:
    print("waiting for the end of standard input", file=sys.stderr, flush=True)
    sys.stdin.read()


def time_steps(args: argparse.Namespace, step: Callable[[], float]) -> Record:
    seconds: list[float] = []
    losses: list[float] = []

    def take_step() -> None:
        start = perf_counter()
        losses.append(step())
        seconds.append(perf_counter() - start)

    is_soap = args.workload == "bert_soap"
    take_step()
    if args.wait and args.mode == "compile":
        if is_soap:
            take_step()  # the first that runs the compiled update
        torch.cuda.empty_cache()
        pause()
        take_step()  # takes back that memory
    skipped = len(seconds)
    last = skipped + (args.steps or w.STEPS[args.workload])
    deadline = perf_counter() + args.seconds if args.ranks == 1 else math.inf  # ranks must stop together
    while len(seconds) == skipped or (len(seconds) < last and perf_counter() < deadline):
        take_step()

    by_step = {i: 1e3 * time for i, time in enumerate(seconds) if i >= skipped}
    ms = sorted(by_step.values())
    record: Record = {
        "first_step_s": seconds[0],
        "steps": len(ms),
        "step_ms_min": ms[0],
        "step_ms_median": median(ms),
        "step_ms_p99": ms[math.ceil(0.99 * len(ms)) - 1],
        "step_ms_max": ms[-1],
        "loss_first": losses[0],
        "loss_last": losses[-1],
    }
    if is_soap:
        for name, refreshes in [("plain_step_ms", False), ("refresh_step_ms", True)]:
            times = [time for i, time in by_step.items() if (i % w.SOAP_FREQUENCY == 0) == refreshes]
            record[name] = median(times) if times else None
    return record


def measure(args: argparse.Namespace) -> Record:
    # Only while building: a default device slows every eager op.
    with args.device:
        model, batch = model_and_batch(args.workload, args.sizes)
    optimizer = make_optimizer(args, model)
    step = training_step(args, model, optimizer, batch)
    on_gpu = args.device.type == "cuda"
    if on_gpu:
        torch.cuda.synchronize(args.device)

    record: Record = {"params": sum(p.numel() for p in model.parameters())} | time_steps(args, step)
    if args.workload != "bert_soap":
        slots = (slot for state in optimizer.state.values() for slot in state.values())
        record["optimizer_mb"] = sum(slot.nbytes for slot in slots) / 2**20
    if args.mode == "compile":
        record["compile_s"] = torch._dynamo.utils.calculate_time_spent()["total_wall_time"]
    if on_gpu:
        record["peak_device_mb"] = torch.cuda.max_memory_allocated(args.device) >> 20
    return record


def main() -> None:
    args = parse_arguments()
    if args.wait and args.mode == "eager":
        importlib.import_module("torch._dynamo")  # which optimizers need, and takes as long as torch
        pause()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[args.rank * args.threads :][: args.threads])
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(args.rank)
    if args.ranks > 1:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        store = torch.distributed.FileStore(args.meet_at, args.ranks)
        torch.distributed.init_process_group("gloo", store=store, rank=args.rank, world_size=args.ranks)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = args.precision == "tf32"

    record: Record = {
        "workload": args.workload,
        "peer": "torch",
        "mode": args.mode,
        "version": torch.__version__,
        "device": str(args.device),
        "precision": args.precision,
        "size": "large" if args.large else "small",
        "threads": args.threads,
        "ranks": args.ranks,
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        # Inductor keeps its precompiled headers in the temporary folder, not in its cache.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = tempfile.tempdir = cache
        if args.mode == "compile":
            torch._dynamo.config.recompile_limit = 64  # SOAP's update compiles once per shape
        record |= measure(args)
        if args.rank == 0:
            print(json.dumps(record), flush=True)
    if args.ranks > 1:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
