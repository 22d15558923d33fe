"""The numbers behind a plan and its budgets, each with its reason.

They were tuned on the benchmarks' inputs, for the least time at which quality held. Work is
counted in pairs visited, never in seconds, so every machine finds the same answer.
"""

# Which pairs are stored.

#: Up to this many points, all pairs cost less than a forecast or a sorted row.
FEW_POINTS = 128
#: A table of all pairs takes 82 MB at this many points. With more clusters, sorted rows are faster.
TABLE_POINTS, TABLE_CLUSTERS = 3200, 40
#: How many clusters deep a row must be: to reach its second exemplar, to serve the bound, and
#: where neighbours are only approximate.
SEARCH_CLUSTERS, BOUND_CLUSTERS, NEIGHBOUR_CLUSTERS = 2.5, 1.2, 2.0
#: Slots beyond that, for clusters that are smaller than their neighbours; fewer on thinned rows.
SPARE_SLOTS, THINNED_SPARE_SLOTS = 24, 8
#: Longer lists of approximate neighbours cost more than they add.
MOST_NEIGHBOURS = 120
#: The most pairs that a search after representatives keeps: 240 MB.
PAIRS = 12_000_000
#: A given count below this gets half of them, so that it costs little more than a default fit.
FEW_CLUSTERS = 30
#: Below this many points, a quarter of those pairs are searched at once and with kicks.
SMALL_POINTS = 4000
#: Rows with fewer slots than this are not worth searching.
LEAST_DEPTH = 40

# When representatives stand in, and how many.

#: From this cluster size on, they are faster than exact messages.
LARGE_CLUSTER = 80
#: For each cluster; on huge inputs; and where the search then has the whole table.
REPRESENTATIVES, HUGE_REPRESENTATIVES, TABLE_REPRESENTATIVES = 30, 10, 12
#: However few the clusters: a tenth of the points, within these bounds; on huge inputs; on a table.
LEAST_REPRESENTATIVES, LEAST_ON_HUGE, LEAST_ON_TABLE = (400, 1200), 30_000, 32
#: They save time only if each stands for this many points, and if a draw leaves out a tenth.
LEAST_CELL, MOST_KEPT = 2.5, 0.9
#: On a table, they pay from this many points for each cluster, and this many more.
TABLE_CELL, TABLE_SPARE_POINTS = 10, 160
#: With a free count, each stands for no more than this there, or they misjudge how many pay.
MOST_TABLE_CELL = 8
#: They are taken even at the least saving if clusters are this large, or rows hold this many pairs.
DEEP_CLUSTER, DEEP_PAIRS = 320, 5e6

# Moving exemplars to their clusters' centres.

#: Rounds, at least and at most: before a search, or if assigning compares all pairs; with a tree
#: and no search; after a search on a sample; and after approximate neighbours.
BRIEF_ROUNDS, TREE_ROUNDS, SAMPLE_ROUNDS, NEIGHBOUR_ROUNDS = (2, 3), (2, 20), (1, 8), (0, 2)
#: Between those bounds, the rounds may compare about this many pairs.
COMPARISONS = 4e9

# Searching among some of the candidates.

#: Promising candidates: for each cluster, and in all, so that few clusters get more.
PROMISING, PROMISING_IN_ALL = 24, 400
#: They are chosen anew this often, until no more than this share of the exemplars moves.
PROMISING_TURNS, SETTLED_SHARE = 3, 1 / 20
#: Few clusters of this size have had their kicks on the representatives, at far less cost.
HUGE_CLUSTER = 2000
#: A sample has this many candidates and rows for each cluster, and this many pairs for each row.
SAMPLE_CANDIDATES, SAMPLE_ROWS, SAMPLE_DEPTH = 16, 400, 64
#: Of the columns that a certificate favours, this many for each cluster are tried.
FAVOURED = 30

# Kicks and the bound.

#: On fewer points, starting a second thread takes longer than its work.
THREADED_POINTS = 200
#: The most rounds; the passes over the rows that earn one; and the bound's steps in one.
ROUNDS, ROUND_PASSES, ROUND_STEPS = 6, 100, (24, 60)
#: Step lengths fall from the first to the second when the bound only guides the search.
SEARCHING_STEP = (0.15, 0.004)
#: A certificate's first step length, and how many steps it takes at least and at most.
CERTIFYING_STEP, CERTIFYING_STEPS = 0.1, (24, 1250)
#: Its kicks, as a share of those that came before it: new prices find more than new kicks do.
CERTIFYING_KICKS = 1 / 4


def row_depth(cluster_size: float, clusters: float, spare: int = SPARE_SLOTS) -> int:
    """Slots for a row that must span this many clusters, each with this many candidates."""
    return int(clusters * cluster_size) + spare


def kick_work(stored: int, counted: bool) -> float:
    """Four passes over the rows. A given count has more local optima, and gets twelve more."""
    return 4 * stored + counted * 12 * min(stored, 2e6)


def extra_work(size: int, counted: bool) -> float:
    """More on small problems, where it costs milliseconds and often finds the optimum.

    It peaks near the 1,500 points of the OR-Library and TSPLIB problems that set it.
    """
    if size < 100:
        return 5e6
    work = min(0.014 * size**3, 6e7) if counted else min(24.0 * size**2, 0.12 * size**3, 2e7)
    return float(work * min(1, 1500 / size) ** 2)


def table_work(size: int, stands_for: int) -> float:
    """About as long as the descent took and half a millisecond more, or up to twenty times that
    where the table stands for so many points that their stages will take longer still."""
    return (0.3 * size**2 + 2.1e5) * min(1 + stands_for / 1200, 20)


def certifying_work(size: int, stored: int, searches: bool) -> float:
    """As long as two or three fits take, or a little over half that for a search that follows."""
    return (1e8 + 100 * min(stored, 200 * size + 1e6)) * (0.9 if searches else 0.6)
