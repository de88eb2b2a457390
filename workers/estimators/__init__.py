"""What the scikit-learn estimators compute: those of a job's own units that they need."""
