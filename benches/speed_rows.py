"""The figures of the speed section. Reading them needs no framework."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

from peers import TITLES

Key = tuple[str, str, str, str]
"""A row's op, size, dtype and pass."""

# The sizes and dtypes of the docs' tables and of the chart.
CELLS = [(size, dtype) for size in ("large", "cache") for dtype in ("float32", "bfloat16")]
SIZE_TITLES = {"large": "large", "cache": "in cache", "tiny": "tiny"}


@dataclass
class Row:
    op: str
    size: str
    dtype: str
    which_pass: str
    traffic: int
    seconds: dict[str, float]
    # Another process took a core. That slows a pool that spins, such as PyTorch's, many times over.
    disturbed: bool
    # The peers that were asked, and whether any side was left out for being wrong.
    peers: list[str] = field(default_factory=list)
    failed: bool = False

    @property
    def key(self) -> Key:
        return self.op, self.size, self.dtype, self.which_pass

    def covers(self, peers: Iterable[str]) -> bool:
        """Whether opsmith was timed beside every one of these that has the op."""
        return "opsmith" in self.seconds and not self.failed and {*peers} <= {*self.peers}

    def fastest(self, *names: str) -> float | None:
        return fastest(self.seconds, names)

    def side_against(self, peer: str) -> str:
        """The side of opsmith that is called as the peer's fastest is."""
        in_place = self.seconds.get(f"{peer}:in place")
        if "in place" in self.seconds and in_place and in_place == self.fastest(peer):
            return "in place"
        return "arrays" if peer == "numba" else "opsmith"

    def leads(self) -> dict[str, float]:
        """How many times faster opsmith is than each peer."""
        ours = {peer: self.fastest(self.side_against(peer)) for peer in TITLES}
        return {
            peer: theirs / seconds
            for peer, seconds in ours.items()
            if seconds and (theirs := self.fastest(peer))
        }

    def lead(self) -> float | None:
        """How many times faster opsmith is than its fastest peer."""
        return min(self.leads().values(), default=None)

    def rival(self) -> str | None:
        leads = self.leads()
        return min(leads, key=leads.__getitem__, default=None)

    def share_of_copy(self) -> float | None:
        ours = self.fastest("opsmith")
        return ours and self.seconds["copy"] / ours


def fastest(seconds: Mapping[str, float], names: Sequence[str]) -> float | None:
    return min((s for side, s in seconds.items() if side.partition(":")[0] in names), default=None)


def compared(rows: Iterable[Row]) -> list[Row]:
    """Those that the docs show."""
    return [row for row in rows if (row.size, row.dtype) in CELLS and row.lead()]


def mean_lead(rows: Iterable[Row]) -> float | None:
    leads = [lead for row in rows if (lead := row.lead())]
    return geometric_mean(leads) if leads else None
