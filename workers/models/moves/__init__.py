"""Who changes group: when each person first moves, where to, and what follows from a move."""
