"""Data-parallel training with Horovod: python train.py config.json

Every rank runs this same file on its own share of the data. All of the trainer's calls to
Horovod are here, and the comments in `main` number the steps.
"""

import json
import math
import os
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace as Config

import course
from course.readable import allow_stack_dumps
from course.training import tuning  # before TensorFlow, which reads its options on import

os.environ["KERAS_BACKEND"] = "tensorflow"  # Horovod needs it, whatever the user's default is
with course.quiet(), tuning.importing():
    import horovod.tensorflow as hvd
    import tensorflow as tf

    from course.training import checkpoint, data, devices, models, reporting, schedule, steps


def average(tensor: tf.Tensor, compression: str = "none") -> tf.Tensor:
    """The mean over all ranks. Every rank must call it, and every rank gets the same answer."""
    return hvd.allreduce(tensor, op=hvd.Average, compression=getattr(hvd.Compression, compression))


def main(config: Config, folder: Path) -> None:
    # 1. Join the other ranks, and take one GPU or our share of the cores.
    with tuning.tuned(flat=steps.is_packed(config)):
        hvd.init()
    rank, ranks = hvd.rank(), hvd.size()
    devices.check_world(ranks)
    device = devices.claim(hvd.local_rank())
    reporting.start(config, rank, hvd.allgather_object((devices.host(), device)))

    # 2. Each rank reads its own examples, from where the last checkpoint, if any, left off.
    saved = checkpoint.read_for_all(folder, rank, ranks, hvd.broadcast_object)
    tf.keras.utils.set_random_seed(config.seed + rank)
    share = data.load(config, rank, ranks, hvd.allgather_object, saved.step)
    model = models.build(config, share.image_shape, share.classes)

    # 3. A step sees more examples as ranks are added, so the learning rate grows with them.
    rate = schedule.Schedule(config, ranks * config.accumulate, share.steps_per_epoch)
    optimizer = schedule.optimizer(config, rate)

    # 4. Start from the same weights: rank 0's.
    for weight in model.weights:
        weight.assign(hvd.broadcast(tf.convert_to_tensor(weight), root_rank=0))

    # 5. Each step averages the gradients over the ranks before it applies them.
    exchange = partial(average, compression=config.compression)
    overlap = hvd.broadcast_object(tuning.overlaps())  # all ranks must send the same messages
    stepper = steps.Stepper(config, model, optimizer, exchange, overlap)
    shared, own = [*model.trainable_weights, *optimizer.variables], model.non_trainable_weights
    if saved.step:
        checkpoint.check_fit(folder, saved, rate.total_steps, shared, own)
        for variable, array in zip([*shared, *own], [*saved.shared, *saved.own[rank]]):
            variable.assign(array)
    batches = iter(share.train)
    progress = reporting.Progress(config, folder, rank, rate, saved, stepper.kind)
    timer = checkpoint.Timer(folder, config.checkpoint_every)

    while progress.steps_left:
        count = min(config.log_every, progress.steps_left_in_epoch)
        result = stepper.run(batches, count)
        progress.trained(count, result)
        if not math.isfinite(result["loss"]):  # an average, so all ranks stop together
            sys.exit("The loss became NaN or infinite: training diverged.")

        if progress.step % share.steps_per_epoch == 0:
            # 6. Batch-norm statistics come from each rank's own images, so average them too.
            for weight in own:
                weight.assign(average(tf.convert_to_tensor(weight)))
            # 7. Each rank scores its own validation examples. Shares differ in size, so add totals.
            if share.validation is not None:
                totals = hvd.allreduce(stepper.evaluate(share.validation), op=hvd.Sum)
                progress.validated(*totals.numpy().tolist())

        # 8. Clocks differ, so rank 0 decides for all when to save a checkpoint.
        due = int(hvd.broadcast(tf.constant(timer.due() if rank == 0 else 0), root_rank=0))
        if due and progress.steps_left:
            per_rank = hvd.allgather_object(checkpoint.values(own))
            if rank == 0:
                state = (progress.step, progress.accuracies, checkpoint.values(shared), per_rank)
                checkpoint.write(folder, checkpoint.State(*state))
            progress.saved(warned=due == checkpoint.WARNED)
            timer.reset()
            if due == checkpoint.WARNED and config.requeue:
                return  # job.sh finds no model.keras, and puts the job back in the queue

    # 9. The ranks hold the same model, so only one of them writes it.
    if rank == 0:
        checkpoint.write_atomically(folder / "model.keras", model.save)
    progress.finish(hvd.allgather_object(models.fingerprint(model)))


if __name__ == "__main__":
    allow_stack_dumps()
    config_file = Path(sys.argv[1]).absolute()
    os.environ["COURSE_RUN"] = str(config_file.parent)
    settings = Config(**json.loads(config_file.read_text()))
    if settings.fusion_mb is not None:  # Horovod reads these two variables in hvd.init
        os.environ["HOROVOD_FUSION_THRESHOLD"] = str(settings.fusion_mb * 2**20)
    elif steps.is_packed(settings):
        # Which buckets get fused depends on timing, and changes the rounding of their sums.
        os.environ.setdefault("HOROVOD_FUSION_THRESHOLD", "0")
    if settings.timeline:
        os.environ["HOROVOD_TIMELINE"] = str(config_file.with_name("timeline.json"))
    with data.naming_damaged_shards(settings):
        main(settings, config_file.parent)
    hvd.shutdown()
