"""With no cluster, running the page's jobs, one after another. Their units are other processes."""

import logging
import queue
import threading

from ...shared.errors import JobFailed, MusterError, UserError
from ..job import Job

logger = logging.getLogger("muster.ui")


class JobRunner:
    def __init__(self) -> None:
        self.line: list[str] = []  # the job that runs, and those that wait for it
        self.faults: dict[str, str] = {}  # why a job that is still open was given up
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def add(self, job: Job) -> None:
        self.faults.pop(job.id, None)
        self.line.append(job.id)
        self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            job = self._jobs.get()
            try:
                job.wait(progress=False)
            except (JobFailed, UserError):
                pass  # the store has its ending, and its page shows that
            except (MusterError, OSError) as error:
                self.faults[job.id] = str(error)
            except Exception as error:  # the jobs after it must still run
                logger.exception("job %s", job.id)
                self.faults[job.id] = f"Muster itself failed: {error}"
            self.line.remove(job.id)
