"""What is compared: the programs, the workloads, and the figures that each is judged by."""

from dataclasses import dataclass

WEFT = "weft"
PEERS = ["eager", "compile", "jax"]
TITLES = {WEFT: "Weft", "eager": "PyTorch eager", "compile": "torch.compile", "jax": "JAX"}
CEILINGS = "ceilings"  # run like a workload, but by the peers alone


@dataclass(frozen=True)
class Figure:
    """A field of the programs' JSON lines. Less is better."""

    field: str
    note: str = ""
    to_unit: float = 1


STEP = (Figure("step_ms_median"),)
PER_TOKEN = (Figure("step_ms_median", "per token"),)
COMPILE = (Figure("compile_s", to_unit=1e3),)
MEMORY = (Figure("peak_rss_mb"),)

MODEL_SIZES = ("layers", "width", "heads", "batch")
TRANSFORMER_SIZES = (*MODEL_SIZES, "tokens")


@dataclass(frozen=True)
class Workload:
    arguments: str  # for every program
    sizes: tuple[str, ...]  # the flags that change its size
    steps: tuple[Figure, ...] = STEP  # in milliseconds
    peers: tuple[str, ...] = tuple(PEERS)


WORKLOADS = {
    "mlp": Workload("mlp", ()),
    "deep": Workload("deep --steps 200", TRANSFORMER_SIZES),
    "gpt": Workload("gpt", TRANSFORMER_SIZES),
    "bert": Workload("bert", TRANSFORMER_SIZES),
    "unet": Workload("unet", ("batch", "side")),
    "bert_soap": Workload(
        "bert_soap",
        TRANSFORMER_SIZES,
        (Figure("plain_step_ms", "plain"), Figure("refresh_step_ms", "refresh")),
    ),
    "varlen": Workload("varlen", MODEL_SIZES, (Figure("total_s", "16 lengths from cold", 1e3),)),
    "decode": Workload("decode", MODEL_SIZES, PER_TOKEN),
    "decode_bf16": Workload("decode --bf16", MODEL_SIZES, PER_TOKEN),
    "small_ops": Workload("small_ops", (), (Figure("step_ms_median", "1,000 eager ops"),), ("eager",)),
}
