"""The grid of C, as a field of settings."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

MAX_C = 1e6
CGrid = Annotated[  # one value or several, kept in ascending order
    list[Annotated[float, Field(ge=1 / MAX_C, le=MAX_C)]],
    Field(min_length=1, max_length=100),
    BeforeValidator(lambda grid: grid if isinstance(grid, list | tuple) else [grid]),
    AfterValidator(lambda grid: sorted(set(grid))),
]
