"""Every string that names code in `workers`, which is loaded only when it is needed.

So scheduling knows no kind of job, and `--help`, `submit` and `status` import no numerics.
"""

KIND_CODE = {
    kind: f"muster.workers.kinds.{kind}.job"
    for kind in ("simulation", "transmission", "survival", "plan", "predict", "contribution")
}
ESTIMATORS = {
    "RetentionModel": "muster.workers.estimators.retention:RetentionModel",
    "TransmissionSelector": "muster.workers.estimators.selector:TransmissionSelector",
}
GPU_TRIALS = {  # by `GpuPath`
    "search": "muster.workers.kinds.transmission.kernel.trial:try_search",
    "training": "muster.workers.models.hazards.network.trial:try_training",
    "other work": "muster.workers.runtime.proof:try_products",
}
FIT = "muster.workers.runtime.fitting:fit"
SERVE = "muster.workers.runtime.node.start:serve"
SLOT = "muster.workers.runtime.slot"
ARCHIVE = "muster.workers.runtime.archive"
PREVIEW = "muster.workers.runtime.execute:preview"
WRITE_EXAMPLE = "muster.workers.runtime.examples:write_example"
