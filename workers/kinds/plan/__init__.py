"""A workforce plan: headcount with hiring, moves and cost, simulated person by person."""
