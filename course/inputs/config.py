"""The trainer's settings. They are checked here, before a job waits in a queue to find a typo."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from course.files import PACKAGE, StrPath
from course.inputs.settings import AnyCase, Count, Schema, Seconds, read_settings, validated

# The tunings that training/tuning.py explains. One name may be written without brackets.
Tuning = Literal[
    "onednn", "threads", "polling", "wakeups", "flat", "buckets", "batch_norm", "imports"
]
Untuned = Annotated[
    tuple[Annotated[Tuning, AnyCase], ...],
    BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v or ()),
]
Step = Literal["auto", "fast", "buckets", "compiled", "plain", "timed"]
# A config may also say what its job usually needs.
RESOURCE_KEYS = ("time", "memory")


class Config(Schema):
    """docs/trainer.md says what each setting does."""

    model: Annotated[Literal["linear", "cnn", "resnet", "resnet50", "resnet101"], AnyCase]
    resnet_blocks: Count = 1
    # oneDNN corrupts memory in the gradient of a strided 1x1 convolution that has fewer channels
    # than a vector register holds (github.com/uxlfoundation/oneDNN/issues/6035).
    resnet_width: int = Field(16, ge=16, le=4096)

    dataset: Annotated[Literal["fashion_mnist", "cifar10", "synthetic", "tfrecords"], AnyCase]
    data_path: str | None = None
    image_size: Count = 224
    classes: Count = 1000
    train_examples: Count | None = None
    val_examples: Count | None = None
    holdout: Count | None = None
    augment: bool = False

    epochs: Count = 1
    local_batch_size: Count = 32
    accumulate: Count = 1
    optimizer: Annotated[Literal["sgd", "nesterov", "adam", "rmsprop"], AnyCase] = "sgd"
    momentum: float = Field(0.9, ge=0, lt=1)
    weight_decay: float = Field(0, ge=0)
    learning_rate: float = Field(0.01, gt=0)
    lr_scaling: Annotated[Literal["none", "sqrt", "linear"], AnyCase] = "linear"
    warmup_epochs: float = Field(0, ge=0)
    lr_decay: Annotated[Literal["none", "cosine", "steps"], AnyCase] = "none"

    precision: Annotated[Literal["float32", "mixed_float16", "mixed_bfloat16"], AnyCase] = "float32"
    step: Annotated[Step, AnyCase] = "auto"
    untuned: Untuned = ()
    fusion_mb: int | None = Field(None, ge=0, le=4096)
    compression: Annotated[Literal["none", "fp16"], AnyCase] = "none"
    timeline: bool = False
    checkpoint_every: Seconds = 300
    requeue: bool = False
    log_every: Count = 10
    seed: int = Field(0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.dataset == "tfrecords" and not self.data_path:
            raise ValueError("dataset tfrecords needs data_path, the folder of the shards")
        if self.dataset == "synthetic" and not self.train_examples:
            raise ValueError("dataset synthetic needs train_examples, the length of an epoch")
        if self.holdout and self.dataset not in ("fashion_mnist", "cifar10"):
            raise ValueError(f"holdout is for fashion_mnist and cifar10, not for {self.dataset}")
        return self


def load_config(name: StrPath, overrides: dict[str, Any]) -> tuple[Config, dict[str, Any]]:
    """The trainer's settings, and the resources that the config suggests for its job."""
    values = read_settings(name, PACKAGE / "configs", "config")
    resources = {key: values.pop(key) for key in RESOURCE_KEYS if key in values}
    return validated(Config, values | overrides, str(name)), resources
