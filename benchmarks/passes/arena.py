"""How tightly the arena packs instances that are known to pack perfectly into 1 MiB.

python -m benchmarks.passes.arena [INSTANCES]
"""

import random
import statistics
import sys
import time
from itertools import pairwise

from memlab.passes.planning.packing import ArenaSlot, arena_size, pack

UNIT, HEIGHT, LENGTH = 1024, 1024, 1000


def by_cutting(rng, count):
    """Cut the whole arena, in time or in space, into ever smaller rectangles."""
    pieces = [(0, LENGTH, HEIGHT)]
    while len(pieces) < count:
        (chosen,) = rng.choices(range(len(pieces)), [(end - start) * size for start, end, size in pieces])
        start, end, size = pieces[chosen]
        if end - start > 1 and rng.random() < 0.5:
            cut = rng.randrange(start + 1, end)
            pieces[chosen : chosen + 1] = [(start, cut, size), (cut, end, size)]
        elif size > 1:
            cut = rng.randrange(1, size)
            pieces[chosen : chosen + 1] = [(start, end, cut), (start, end, size - cut)]
    return pieces


def by_replacing(rng, count):
    """Keep the arena full: again and again, a few neighbours end, and new buffers share out their room."""

    def share_out(room, start, parts):
        cuts = [0, *sorted(rng.sample(range(1, room), min(parts, room) - 1)), room]
        return [(start, high - low) for low, high in pairwise(cuts)]

    pieces, alive, now = [], share_out(HEIGHT, 0, rng.randint(12, 40)), 0
    while len(pieces) + len(alive) < count:
        now, ending = now + 1, rng.randint(1, min(4, len(alive)))
        first = rng.randint(0, len(alive) - ending)
        ended = alive[first : first + ending]
        pieces += [(start, now, size) for start, size in ended]
        alive[first : first + ending] = share_out(sum(size for _, size in ended), now, rng.randint(1, 4))
    return pieces + [(start, now + 1, size) for start, size in alive]


def with_slack(rng, count):
    """Some buffers of a full arena are missing, and some end early, so that it is full only at times."""
    pieces = rng.choice((by_cutting, by_replacing))(rng, count * 10 // 9)
    kept = [piece for piece in pieces if piece[0] == 0 or rng.random() < 0.9]
    return [
        (start, rng.randint(start + 1, end) if rng.random() < 0.1 else end, size) for start, end, size in kept
    ]


def instance(make, seed, count=None):
    rng = random.Random(seed)
    pieces = make(rng, count or rng.randint(150, 450))
    rng.shuffle(pieces)  # so that their order gives nothing away
    pieces.sort(key=lambda piece: piece[0])
    return [ArenaSlot(start, end, size * UNIT, 16) for start, end, size in pieces]


def main() -> None:
    for make in (by_cutting, by_replacing, with_slack):
        ratios, seconds = [], []
        for seed in range(int(sys.argv[1]) if sys.argv[1:] else 20):
            slots, started = instance(make, seed), time.process_time()
            ratios.append(arena_size(slots, pack(slots)) / (UNIT * HEIGHT))
            seconds.append(time.process_time() - started)
        mean = statistics.mean(ratios)
        print(
            f"{make.__name__}: mean {mean:.3f}, worst {max(ratios):.3f}, at most {max(seconds):.1f} s of CPU"
        )


if __name__ == "__main__":
    main()
