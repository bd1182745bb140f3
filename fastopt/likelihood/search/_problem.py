"""Everything about a fit but its data: the coefficients, the compiled passes and the settings of the search."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compile.cache import CompiledFunction, load, load_pointer, rebind
from ..._compile.codegen.likelihood import compile_transform
from ..._compile.codegen.whole_sample import set_up_differences
from ..._kernels.core.pointers import HANDLE_SIZE
from ..._kernels.likelihood import extreme_search, many_starts, sketch, task
from ..._kernels.likelihood.maximum_likelihood import fit_block, workspace_size
from ..._kernels.likelihood.samples import ABOUT_MIDDLE, AS_GIVEN, FROM_LEAST
from ..families._family import LOCATION, LOG_SCALE, SCALE, Family
from ._structure import Predictor, Structure, compile_structure, linked_bounds, natural_values

MAX_COEFFICIENTS = 50
MAX_STARTS = 100_000
_RETRIES = 12
_USUAL_STARTS = 8

_GENERAL = rebind(fit_block, "fit_block_general", _search=many_starts.search)
_EXTREME = rebind(fit_block, "fit_block_extreme", _search=extreme_search.search)


def general_kernel() -> Callable[..., None]:
    return load(_GENERAL)


@dataclass(frozen=True, eq=False)
class Problem:
    """``names`` are those of all the coefficients. ``starts`` is None for the default."""

    family: Family
    structure: Structure
    names: tuple[str, ...]
    fixed: tuple[tuple[str, float], ...] = ()
    starts: int | None = None
    method: str = "newton"

    def __reduce__(self) -> tuple[Any, ...]:
        # Compiled addresses mean nothing in another process.
        return pose, (self.family, self.structure, self.names, self.fixed, self.starts, self.method)

    @cached_property
    def size(self) -> int:
        return len(self.names)

    @cached_property
    def held(self) -> NDArray[np.bool_]:
        return np.array([name in dict(self.fixed) for name in self.names])

    @cached_property
    def free(self) -> int:
        return self.size - len(self.fixed)

    @cached_property
    def predictors(self) -> list[Predictor]:
        return self.structure.predictors(self.family)

    @cached_property
    def has_covariates(self) -> bool:
        return any(self.structure.slopes)

    @cached_property
    def is_plain(self) -> bool:
        """One column of exact observations, and every parameter free."""
        return not (self.has_covariates or self.structure.extras or self.fixed)

    @cached_property
    def orthogonal(self) -> tuple[Family, Callable[..., Any], Callable[..., Any]] | None:
        return None if self.has_covariates or self.fixed else self.family.orthogonal

    @cached_property
    def is_extreme(self) -> bool:
        return self.is_plain and bool(self.family.extreme_helpers) and self.starts is None

    @cached_property
    def has_tail_shape(self) -> bool:
        varies = self.structure.slopes[-1] or self.structure.truncation
        return bool(self.family.extreme_helpers) and not (varies or self.held[-1])

    @cached_property
    def has_closed_form(self) -> bool:
        return self.is_plain and self.family.closed_form is not None

    @cached_property
    def is_unimodal(self) -> bool:
        """Whether the likelihood is proved to have one maximum, whatever the data."""
        proof, structure = self.family.unimodal, self.structure
        if proof is None or structure.truncation or (structure.censoring and not proof.censoring):
            return False
        return all((p.parameter.name, p.link) in proof.regressions for p in self.predictors if p.columns)

    @cached_property
    def planned_starts(self) -> int:
        """The descents that a search makes, or ``BY_EVIDENCE``."""
        return self.starts or (1 if self.is_unimodal or not self.free else task.BY_EVIDENCE)

    @cached_property
    def agreeing_starts(self) -> int:
        """How many starts must agree on a long sample. Slopes add none, since rival maxima differ in the intercepts."""
        free = [p.parameter for p in self.predictors if not self.held[p.first]]
        # A parameter between 0 and 1 is usually a mixture's weight, and one basin of a mixture can hide a better one.
        has_weight = any((parameter.low, parameter.high) == (0.0, 1.0) for parameter in free)
        return min(max(4 * len(free) - 7, 13 if has_weight else 5), 40)

    @cached_property
    def runs(self) -> int:
        """About how many descents a search makes, for sharing out work."""
        return self.planned_starts or _USUAL_STARTS

    @cached_property
    def needed(self) -> int:
        """The fewest observations that can give an estimate."""
        return max(self.free + bool(self.family.extreme_helpers), 1) if self.family.model is None else 1

    @cached_property
    def needs_spread(self) -> bool:
        continuous = self.family.log_tails is not None and len(self.family.parameters) > 1
        return continuous and not (self.fixed or self.structure.censoring)

    @cached_property
    def likelihood(self) -> Any:
        return compile_structure(self.orthogonal[0] if self.orthogonal else self.family, self.structure)

    @cached_property
    def kernel(self) -> Callable[..., None]:
        return load(self.entry)

    @property
    def entry(self) -> Callable[..., None]:
        return _EXTREME if self.is_extreme else _GENERAL

    def sample_size(self, n: int) -> int:
        """The doubles that the kernel needs for a sample of ``n`` rows, and for its sketch."""
        for_sketch = 0 if self.is_extreme else self.likelihood.sample_size(sketch.ROWS) + sketch.workspace_size(n)
        return self.likelihood.sample_size(n) + for_sketch

    @cached_property
    def work_size(self) -> int:
        return workspace_size(self.size)

    @cached_property
    def passes(self) -> dict[int, CompiledFunction]:
        """What the kernel calls, by its row in ``functions``."""
        likelihood = self.likelihood
        helpers: Any = (
            [self.family.closed_form] if self.has_closed_form else self.family.extreme_helpers * self.is_extreme
        )
        own = likelihood.derivatives, likelihood.value, likelihood.prepare
        return dict(enumerate(own)) | dict(enumerate(map(load_pointer, helpers), task.START))

    @cached_property
    def functions(self) -> NDArray[np.float64]:
        functions = np.zeros((task.FUNCTIONS, HANDLE_SIZE))
        for row, function in self.passes.items():
            functions[row] = function.handle
        functions[[task.SKETCH_DERIVATIVES, task.SKETCH_VALUE]] = functions[[task.DERIVATIVES, task.VALUE]]
        return functions

    def functions_with(self, derivatives: CompiledFunction, value: CompiledFunction) -> NDArray[np.float64]:
        functions = self.functions.copy()
        functions[task.DERIVATIVES], functions[task.VALUE] = derivatives.handle, value.handle
        return functions

    @cached_property
    def simulates_itself(self) -> bool:
        return self.family.upper_quantile is not None and self.structure.extras in ((), ("share",))

    @cached_property
    def quantile(self) -> CompiledFunction:
        count = self.predictors[-1].columns.stop

        def quantile(*arguments: Any) -> Any:
            return self.family.exceeded(arguments[0], natural_values(self.predictors, arguments, arguments[count:]))

        return compile_transform(quantile, self.size, count)

    @cached_property
    def simulating_functions(self) -> NDArray[np.float64]:
        functions = self.functions.copy()
        functions[task.QUANTILE] = self.quantile.handle
        return functions

    @cached_property
    def frame(self) -> int:
        """How the data are standardised. A link can rule out a change of origin, or of unit too."""
        frame = self.family.frame
        for predictor in self.predictors:
            if predictor.link != "identity" and predictor.parameter.role in (LOCATION, LOG_SCALE):
                return AS_GIVEN
        return ABOUT_MIDDLE if frame == FROM_LEAST and not self.is_extreme else frame

    @cached_property
    def table(self) -> NDArray[np.float64]:
        table = np.zeros((task.ROWS, self.size))
        table[task.LOWER], table[task.UPPER] = -np.inf, np.inf
        table[task.FIXED] = [dict(self.fixed).get(name, 0.0) for name in self.names]
        for predictor in self.predictors:
            role, first, is_linear = predictor.parameter.role, predictor.first, predictor.link == "identity"
            # Once its covariates are centred, an intercept is a typical value of the parameter.
            if not self.held[predictor.coefficients].any():
                table[task.LOWER, first], table[task.UPPER, first] = linked_bounds(predictor)
            table[task.POWER, predictor.coefficients] = is_linear and role in (LOCATION, SCALE)
            table[task.SHIFT, first] = role == LOCATION
            table[task.LOG_SHIFT, first] = role == LOG_SCALE or (role == SCALE and not is_linear)
        return table

    @property
    def bounds(self) -> NDArray[np.float64]:
        """A row of lower bounds, and one of upper."""
        return self.table[task.LOWER : task.UPPER + 1]

    def settings(self, options: int = 0, polish: int = 0) -> NDArray[np.int64]:
        settings = self._settings.copy()
        settings[task.OPTIONS] |= options
        settings[task.POLISH] = polish
        return settings

    def compile(self) -> None:
        """Now, on the calling thread, where Ctrl-C is heard."""
        self.kernel, self.functions  # noqa: B018

    def set_up(self, sample: NDArray[np.float64]) -> NDArray[np.float64]:
        """Make zeroed memory ready to hold samples."""
        if self.family.whole_sample:
            set_up_differences(sample, self.likelihood.value, sample, self.bounds)
        return sample

    @cached_property
    def _settings(self) -> NDArray[np.int64]:
        family, is_slope = self.family, np.ones(self.size, bool)
        is_slope[[predictor.first for predictor in self.predictors]] = False
        options = {
            task.SIMPLEX: self.method == "nelder-mead",
            task.MOMENTS: family.start is not None,
            task.CLOSED_FORM: self.has_closed_form,
            task.AVERAGED: family.closed_form is not None,
            task.NOISY | task.NEEDS_ALL: family.whole_sample,
            task.SKETCHED: not (family.whole_sample or self.structure.process),
            task.EXAMINED: True,
            task.NEEDS_SPREAD: self.needs_spread,
            task.TAIL_SHAPE: self.has_tail_shape,
        }
        settings = np.zeros(task.SETTINGS, np.int64)
        settings[task.OPTIONS] = sum(option for option, wanted in options.items() if wanted)
        settings[[task.HELD, task.SLOPES]] = [self.held, is_slope & ~self.held] @ (1 << np.arange(self.size))
        settings[task.STARTS], settings[task.AGREEING] = self.planned_starts, self.agreeing_starts
        # Newton's method stalls on every kink, and where there is one maximum further starts would only repeat that.
        is_kinked = family.closed_form is not None and self.is_unimodal
        settings[task.RETRIES] = 1 if is_kinked else max(_RETRIES, self.agreeing_starts * (self.starts is None))
        settings[task.NEEDED], settings[task.FRAME], settings[task.HEADER] = (
            1 if self.structure.weighted else self.needed,  # The reader of the data counts weights.
            self.frame,
            self.likelihood.header,
        )
        settings[task.MEASURED], settings[task.OBSERVED] = 1 + len(self.structure.limits), len(family.columns)
        settings[task.COLUMNS] = self.predictors[-1].columns.stop
        settings[task.WIDTH] = (self.likelihood.sample_size(sketch.ROWS) - self.likelihood.header) // sketch.ROWS
        is_weighted, extras = self.structure.weighted, self.structure.extras
        settings[task.WEIGHTS] = len(family.columns) + extras.index("weights") if is_weighted else sketch.UNWEIGHTED
        return settings


@functools.lru_cache(maxsize=256)
def pose(*fields: Any) -> Problem:
    """The problem with these fields, whose tables are then built only once."""
    return Problem(*fields)
