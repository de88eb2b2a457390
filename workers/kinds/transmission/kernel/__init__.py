"""The counting kernel of the transmission search: plain, single-threaded functions on arrays.

    data = Dataset(codes, target)                 # rows × features, and rows; any integer codes
    total = math.comb(data.features, 3)
    parts = [search(data, 3, keep=100, ranks=r) for r in (range(0, 500), range(500, total))]
    triples = merge(parts, keep=100)              # the same bits however the ranks were cut
    quadruples = grow(data, triples.subsets, keep=100)
    measure(data, quadruples.subsets).transmission

    shuffled = np.stack([rng.permutation(target) for _ in range(199)])
    tops = search_permuted(data, shuffled, 3, keep=100)           # one Top a permutation
    tops = grow_permuted(data, shuffled, [top.subsets for top in tops], keep=100)
    maxima = [top.scores[0] for top in tops]

Scores. `rank_by="transmission"` is T in bits. The default, `"standardised"`, is T against its mean
and spread over shuffles of the target, as a normal deviate: it can be compared between subsets of
any states and any order. Higher is better.

Ties. Equal scores go to the lexicographically smaller subset. Sums are taken in integers, so
subsets with equal tables, such as those that differ by a copied column, tie exactly.

Cutting work. Ranks number the subsets of one order as `itertools.combinations` lists them, and
equal ranges are about equal work. Growth may be cut by bases and merged likewise. A permuted search
shares its work between permutations: give each call all of them and cut by ranks. Permuted growth
shares little, so cut it by permutations. Use `keep=1` where only an order's maximum is needed.
`search_cost` and `growth_cost` count steps, of which a core takes about `STEPS_PER_SECOND`.

Growth. Each base gains its one best feature, as in Chambless and Scarborough's step 3, so after
duplicates are dropped fewer than `keep` may remain. Bases that already hold every feature give an
empty `Top`.

Fewer features. `search_and_list` also gives a `Shortlist`, and those of a search's parts can be
joined. From it `best_listed` can usually tell, at once, what a search without some features keeps.

Devices. `device="cuda"` screens an exhaustive search in Triton, and returns the CPU's very result.
A search that the CPU would do sooner, or whose codes would take gigabytes, runs on the CPU instead.

A wrong argument raises `ValueError`.
"""

from .cost import STEPS_PER_SECOND, growth_cost, search_cost
from .dataset import MAX_STATES, Dataset
from .exact import Measures, RankBy, measure
from .searches import (
    Device,
    best_listed,
    grow,
    grow_permuted,
    search,
    search_and_list,
    search_permuted,
)
from .shortlist import Shortlist
from .top import Top, merge
from .warm_up import WARM_UPS, warm_up_for

__all__ = [
    "MAX_STATES",
    "STEPS_PER_SECOND",
    "WARM_UPS",
    "Dataset",
    "Device",
    "Measures",
    "RankBy",
    "Shortlist",
    "Top",
    "best_listed",
    "grow",
    "grow_permuted",
    "growth_cost",
    "measure",
    "merge",
    "search",
    "search_and_list",
    "search_cost",
    "search_permuted",
    "warm_up_for",
]
