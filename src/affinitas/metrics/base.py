"""What every metric provides, and a set of points under one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from sklearn.utils import check_array

from affinitas.metrics.checking import check_numbers
from affinitas.runtime.arrays import Array, Floats
from affinitas.search.base import Similarity


@dataclass(frozen=True, eq=False)
class Metric(ABC):
    """How points are compared. A subclass needs only `among`, and a line in the registry."""

    name: str
    #: The user's word on whether the numbers that they supply are distances.
    distances: bool | None = None

    #: What a point is: features, latitude and longitude, a string, a row of a matrix of all pairs,
    #: or whatever the user's function takes.
    takes: ClassVar[Literal["features", "degrees", "strings", "pairs", "objects"]] = "features"
    #: Whether the similarities are numbers of the user's, which `distances` can describe.
    is_supplied: ClassVar[bool] = False
    #: Whether dense points become `Vectors`, whose centres Dask's partitions can add up.
    serves_partitions: ClassVar[bool] = False
    #: What `distance` is measured in, where that does not depend on the data.
    unit: ClassVar[str] = ""

    def __post_init__(self) -> None:
        if self.distances and not self.is_supplied:
            raise ValueError(
                f"distances=True describes a matrix or a function of yours, but {self.name!r} "
                "computes its own. For a matrix of distances, pass affinity='precomputed'."
            )

    @abstractmethod
    def among(self, data: Any) -> Similarity:
        """The source whose rows and columns are both these validated points, and which can
        `extend` to new rows."""

    def validate(self, data: Any, check: Callable[..., Any] = check_array) -> Any:
        """Points as `among` takes them. `check` is scikit-learn's validation of numbers."""
        return check_numbers(data, self.name, check)

    def fit(self, data: Any, check: Callable[..., Any] = check_array) -> PointSet:
        """Validate training points, and learn from them what comparing any points needs."""
        return PointSet(self, self.validate(data, check))

    def distance(self, similarity: Floats) -> Floats:
        """Similarities as plain distances."""
        return 0.0 - similarity

    def merging_preference(self, data: Any) -> float | None:
        """Where clusters are the variants of one item: a preference that joins only close ones."""
        return None

    def state(self) -> dict[str, Array]:
        """What `fit` learnt, for a saved model."""
        return {}

    def restored(self, state: Mapping[str, Array], width: int | None) -> Self:
        """The fitted metric that gave this `state`, for points of this many numbers."""
        return self


@dataclass(frozen=True, eq=False)
class PointSet:
    """Validated points under a fitted metric. Whatever takes one shares its source."""

    metric: Metric
    data: Any

    def __len__(self) -> int:
        return int(self.data.shape[0])

    @cached_property
    def source(self) -> Similarity:
        return self.metric.among(self.data)
