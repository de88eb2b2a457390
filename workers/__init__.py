"""What runs on a worker: the Celery node, and one folder for each kind of job."""
