"""From forecasts to accuracy, headcounts, explanations and the report."""
