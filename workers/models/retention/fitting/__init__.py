"""From a table to a fitted retention model, as stages that any kind of job can run."""
