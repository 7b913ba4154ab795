"""The trainer's output: metrics for plots and TensorBoard, and messages in the job's log."""

import os
import time
from pathlib import Path
from types import SimpleNamespace as Config
from typing import Any

import tensorflow as tf

from course.logger import describe, log
from course.training.checkpoint import State
from course.training.schedule import Schedule

v1 = tf.compat.v1


def start(config: Config, rank: int, places: list[tuple[str, str]]) -> None:
    """`places` holds each rank's host and device."""
    print(f"Rank {rank} of {len(places)} runs on {places[rank][0]} ({places[rank][1]})", flush=True)
    describe(
        ranks=len(places),
        hosts=",".join(dict.fromkeys(host for host, _ in places)),
        devices=",".join(dict.fromkeys(device for _, device in places)),
        accumulate=config.accumulate,
        global_batch_size=config.local_batch_size * config.accumulate * len(places),
        epochs=config.epochs,
    )


class Progress:
    def __init__(
        self, config: Config, folder: Path, rank: int, rate: Schedule, saved: State, step_kind: str
    ) -> None:
        self.rank, self.epochs, self.rate = rank, config.epochs, rate
        self.steps_per_epoch = rate.steps_per_epoch
        self.global_batch_size = config.local_batch_size * rate.batches
        self.step, self.accuracies = saved.step, saved.accuracies
        if rank == 0:
            self._open_event_file(folder / "tensorboard")
        self._print(f"An epoch is {self.steps_per_epoch} steps of {self.global_batch_size} images")
        if step_kind == "buckets":
            self._print("Gradients are sent in buckets, during the backward pass")
        if saved.step:
            self._print(f"Resuming from the checkpoint of step {saved.step}")

    @property
    def steps_left(self) -> int:
        return int(self.rate.total_steps - self.step)

    @property
    def steps_left_in_epoch(self) -> int:
        return self.steps_per_epoch - self.step % self.steps_per_epoch

    def _print(self, text: str) -> None:
        if self.rank == 0:
            print(text, flush=True)

    def _open_event_file(self, folder: Path) -> None:
        """Each attempt writes its own. `tf.summary` would need TensorBoard where jobs run."""
        folder.mkdir(exist_ok=True)
        name = f"events.out.tfevents.{int(time.time())}.{os.getpid()}"
        self.events = tf.io.TFRecordWriter(str(folder / name))
        self._event(file_version="brain.Event:2")
        # On this event, TensorBoard forgets what earlier attempts logged from that step on.
        self._event(step=self.step + 1, session_log=v1.SessionLog(status=v1.SessionLog.START))

    def _event(self, **fields: Any) -> None:
        self.events.write(v1.Event(wall_time=time.time(), **fields).SerializeToString())
        self.events.flush()

    def _log(self, **values: float) -> None:
        log(step=self.step, epoch=round(self.step / self.steps_per_epoch, 6), **values)
        if self.rank == 0:
            each = [v1.Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
            self._event(step=self.step, summary=v1.Summary(value=each))

    def trained(self, steps: int, result: dict[str, float]) -> None:
        self.step += steps
        self._log(
            **result,
            images_per_s_global=self.global_batch_size / result["step_time_s"],
            learning_rate=float(self.rate(self.step - 1)),
        )

    def validated(self, total_loss: float, correct: float, seen: float) -> None:
        loss, accuracy = total_loss / seen, correct / seen
        self.accuracies.append(accuracy)
        self._log(val_loss=loss, val_accuracy=accuracy, val_examples=int(seen))
        epoch = f"Epoch {len(self.accuracies)} of {self.epochs}"
        self._print(f"{epoch}: validation loss {loss:.3f}, accuracy {accuracy:.1%}")

    def saved(self, warned: bool) -> None:
        why = ": the time limit is near" if warned else ""
        self._print(f"Saved a checkpoint at step {self.step}{why}")

    def finish(self, fingerprints: list[str]) -> None:
        self._print(f"Fingerprint of each rank's weights: {' '.join(fingerprints)}")
        if self.accuracies:
            best = max(self.accuracies)
            epoch = self.accuracies.index(best) + 1
            self._print(f"Best validation accuracy: {best:.2%}, after epoch {epoch}")
