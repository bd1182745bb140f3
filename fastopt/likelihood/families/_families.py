"""The built-in families. Each density is written once, and the model compiler does the rest."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..._compile.special import special
from ..._compile.special.special import HALF_LOG_TWO_PI
from ..._compile.special.stable import averaged_kink, expm1_ratio, log1mexp, log1p_ratio, log_minus_tangent
from ..._compile.trace.graph import where
from ..._kernels.likelihood import extreme_starts, median
from ..._kernels.likelihood.newton import FAR
from ..._kernels.likelihood.samples import ABOUT_MIDDLE, FROM_LEAST, FROM_ZERO
from ._family import FAMILIES, LOCATION, LOG_SCALE, SCALE, SHAPE, Family, Parameter, Support, Unimodal

_LOC, _SCALE = Parameter("loc", LOCATION), Parameter("scale", SCALE, 0.0)
_SHAPE, _TAIL_SHAPE = Parameter("shape", SHAPE, 0.0), Parameter("shape", SHAPE, -1.0)

_POSITIVE = Support("positive", lambda x: (x > 0.0) & (x < math.inf), 0.0)
_NOT_NEGATIVE = Support("zero or more", lambda x: (x >= 0.0) & (x < math.inf), 0.0)
_COUNTS = Support("whole numbers, zero or more", lambda x: _NOT_NEGATIVE.holds(x) & (np.floor(x) == x), discrete=True)

# A log-concave density with a location and a scale has a likelihood that is concave in the slopes over the scale and in
# its reciprocal, however the data are censored (Pratt, 1981). The last holds that for the logarithms of the data.
_CONCAVE_IN_LOC = Unimodal((("loc", "identity"),), censoring=True)
_CONCAVE_IN_LOG_SCALE = Unimodal((("scale", "log"), ("meanlog", "identity")), censoring=True)

_GUMBEL_SD = math.pi / math.sqrt(6.0)
_POISSON_SIZE = 1e15  # A negative binomial is as good as Poisson beyond it, and NumPy and SciPy fail at infinity.


def _moments(x: Any, mean: Any) -> tuple[Any, Any]:
    return mean(x), np.sqrt(mean(x * x) - mean(x) ** 2)


def _normal(x: Any, loc: Any, scale: Any) -> Any:
    return -0.5 * ((x - loc) / scale) ** 2 - np.log(scale) - HALF_LOG_TWO_PI


def _expanded_normal(x: Any, loc: Any, scale: Any) -> Any:
    return (x * loc - 0.5 * (x * x) - 0.5 * loc * loc) / scale**2 - np.log(scale) - HALF_LOG_TWO_PI


def _normal_tails(x: Any, loc: Any, scale: Any) -> tuple[Any, Any]:
    z = (x - loc) / scale
    return special.log_ndtr(z), special.log_ndtr(-z)


NORMAL = Family(
    "normal",
    (_LOC, _SCALE),
    _normal,
    frame=ABOUT_MIDDLE,
    unimodal=_CONCAVE_IN_LOC,
    start=_moments,
    log_tails=_normal_tails,
    draw=lambda rng, size, loc, scale: loc + scale * rng.standard_normal(size),
    in_scipy=lambda loc, scale: ("norm", loc, scale),
    expanded=_expanded_normal,
)

LOGNORMAL = Family(
    "lognormal",
    (Parameter("meanlog", LOG_SCALE), Parameter("sdlog", SHAPE, 0.0)),
    lambda x, *normal: _normal(np.log(x), *normal) - np.log(x),
    support=_POSITIVE,
    frame=FROM_ZERO,
    unimodal=_CONCAVE_IN_LOG_SCALE,
    start=lambda x, mean: _moments(np.log(x), mean),
    log_tails=lambda x, *normal: _normal_tails(np.log(x), *normal),
    draw=lambda rng, size, meanlog, sdlog: np.exp(meanlog + sdlog * rng.standard_normal(size)),
    in_scipy=lambda meanlog, sdlog: ("lognorm", sdlog, 0.0, np.exp(meanlog)),
    expanded=lambda x, *normal: _expanded_normal(np.log(x), *normal) - np.log(x),
)


def _laplace_tails(x: Any, loc: Any, scale: Any) -> tuple[Any, Any]:
    z = (x - loc) / scale
    lower, upper = (np.where(t < 0.0, t - math.log(2.0), np.log1p(-0.5 * np.exp(-t))) for t in (z, -z))
    return lower, upper


LAPLACE = Family(
    "laplace",
    (_LOC, _SCALE),
    lambda x, loc, scale: -averaged_kink(x - loc, scale) / scale - np.log(2.0 * scale),
    frame=ABOUT_MIDDLE,
    unimodal=_CONCAVE_IN_LOC,
    start=lambda x, mean: (mean(x), _moments(x, mean)[1] / math.sqrt(2.0)),
    log_tails=_laplace_tails,
    draw=lambda rng, size, loc, scale: rng.laplace(loc, scale, size),
    in_scipy=lambda loc, scale: ("laplace", loc, scale),
    closed_form=median.laplace_estimate,
)


def _logistic_tails(x: Any, loc: Any, scale: Any) -> tuple[Any, Any]:
    z = (x - loc) / scale
    return -np.logaddexp(0.0, -z), -np.logaddexp(0.0, z)


LOGISTIC = Family(
    "logistic",
    (_LOC, _SCALE),
    lambda x, loc, scale: 2.0 * _logistic_tails(x, loc, scale)[0] - (x - loc) / scale - np.log(scale),
    frame=ABOUT_MIDDLE,
    unimodal=_CONCAVE_IN_LOC,
    start=lambda x, mean: (mean(x), _moments(x, mean)[1] * math.sqrt(3.0) / math.pi),
    log_tails=_logistic_tails,
    upper_quantile=lambda p, loc, scale: loc + scale * (np.log1p(-p) - np.log(p)),
    in_scipy=lambda loc, scale: ("logistic", loc, scale),
)


def _hazard_tails(u: Any) -> tuple[Any, Any]:
    """Both tails of a distribution whose cumulative hazard is exp(u)."""
    hazard = np.exp(u)
    return where(u < -20.0, u - 0.5 * hazard, where(u > 7.0, 0.0, log1mexp(-hazard))), -hazard


def _gumbel_start(x: Any, mean: Any) -> tuple[Any, Any]:
    scale = _moments(x, mean)[1] / _GUMBEL_SD
    return mean(x) - np.euler_gamma * scale, scale


GUMBEL = Family(
    "gumbel",
    (_LOC, _SCALE),
    lambda x, loc, scale: -np.log(scale) - (x - loc) / scale - np.exp(-((x - loc) / scale)),
    frame=ABOUT_MIDDLE,
    unimodal=_CONCAVE_IN_LOC,
    start=_gumbel_start,
    log_tails=lambda x, loc, scale: _hazard_tails(-((x - loc) / scale))[::-1],
    upper_quantile=lambda p, loc, scale: loc - scale * np.log(-np.log1p(-p)),
    in_scipy=lambda loc, scale: ("gumbel_r", loc, scale),
)

EXPONENTIAL = Family(
    "exponential",
    (_SCALE,),
    lambda x, scale: -np.log(scale) - x / scale,
    support=_NOT_NEGATIVE,
    frame=FROM_ZERO,
    unimodal=_CONCAVE_IN_LOG_SCALE,
    start=lambda x, mean: (mean(x),),
    log_tails=lambda x, scale: (_hazard_tails(np.log(x) - np.log(scale))[0], -x / scale),
    upper_quantile=lambda p, scale: -scale * np.log(p),
    in_scipy=lambda scale: ("expon", 0.0, scale),
)


def _weibull(x: Any, shape: Any, scale: Any) -> Any:
    u = shape * (np.log(x) - np.log(scale))
    return np.log(shape) - np.log(x) + u - np.exp(u)


def _weibull_start(x: Any, mean: Any) -> tuple[Any, Any]:
    loc, scale = _gumbel_start(-np.log(x), mean)
    return 1.0 / scale, np.exp(-loc)


WEIBULL = Family(
    "weibull",
    (_SHAPE, _SCALE),
    _weibull,
    support=_POSITIVE,
    frame=FROM_ZERO,
    unimodal=_CONCAVE_IN_LOG_SCALE,
    start=_weibull_start,
    log_tails=lambda x, shape, scale: _hazard_tails(shape * (np.log(x) - np.log(scale))),
    upper_quantile=lambda p, shape, scale: scale * np.exp(np.log(-np.log(p)) / shape),
    in_scipy=lambda shape, scale: ("weibull_min", shape, 0.0, scale),
)


def _gamma(x: Any, shape: Any, deviance: Any) -> Any:
    """Loader's (2000) form, whose terms stay small however large the shape."""
    return shape * deviance - np.log(x) + 0.5 * np.log(shape) - HALF_LOG_TWO_PI - special.stirling_error(shape)


def _expanded_gamma(x: Any, shape: Any, mean: Any) -> Any:
    return _gamma(x, shape, log_minus_tangent(x) + log_minus_tangent(1.0 / mean) - (x - 1.0) * (1.0 / mean - 1.0))


def _gamma_start(x: Any, mean: Any) -> tuple[Any, Any]:
    """From the means of x and log(x), as in Minka (2002), "Estimating a Gamma distribution"."""
    gap = log_minus_tangent(mean(x)) - mean(log_minus_tangent(x))
    return (3.0 - gap + np.sqrt((gap - 3.0) ** 2 + 24.0 * gap)) / (12.0 * gap), mean(x)


def _by_scale(shape: Any, mean: Any) -> tuple[Any, Any]:
    return shape, mean / shape


_GAMMA_BY_MEAN = Family(
    "gamma",
    (_SHAPE, _SCALE),
    lambda x, shape, mean: _gamma(x, shape, log_minus_tangent(x / mean)),
    support=_POSITIVE,
    frame=FROM_ZERO,
    unimodal=Unimodal((("scale", "log"),)),
    start=_gamma_start,
    log_tails=lambda x, shape, mean: special.gamma_log_tails(shape, x / mean * shape),
    expanded=_expanded_gamma,
)

GAMMA = replace(
    _GAMMA_BY_MEAN,
    log_density=lambda x, shape, scale: _GAMMA_BY_MEAN.log_density(x, shape, shape * scale),
    start=lambda x, mean: _by_scale(*_gamma_start(x, mean)),
    log_tails=lambda x, shape, scale: special.gamma_log_tails(shape, x / scale),
    draw=lambda rng, size, shape, scale: scale * rng.standard_gamma(shape, size),
    in_scipy=lambda shape, scale: ("gamma", shape, 0.0, scale),
    expanded=None,
    orthogonal=(_GAMMA_BY_MEAN, _by_scale, lambda shape, scale: (shape, shape * scale)),
)


def _student_start(x: Any, mean: Any) -> tuple[Any, Any, Any]:
    loc, sd = _moments(x, mean)
    fourth = mean(x**4) - 4.0 * loc * mean(x**3) + 6.0 * loc**2 * mean(x * x) - 3.0 * loc**4
    df = 3.0 + 6.0 / np.maximum(fourth / sd**4 - 3.0, 0.2)
    return loc, sd * np.sqrt(1.0 - 2.0 / df), df


STUDENT_T = Family(
    "student_t",
    (_LOC, _SCALE, Parameter("df", SHAPE, 0.0, FAR)),
    lambda x, loc, scale, df: special.student_log_density((x - loc) / scale, df) - np.log(scale),
    frame=ABOUT_MIDDLE,
    start=_student_start,
    log_tails=lambda x, loc, scale, df: special.student_log_tails((x - loc) / scale, df),
    draw=lambda rng, size, loc, scale, df: loc + scale * rng.standard_t(np.minimum(df, FAR), size),
    in_scipy=lambda loc, scale, df: ("t", df, loc, scale),
)


def _beta(x: Any, a: Any, b: Any) -> Any:
    return (a - 1.0) * np.log(x) + (b - 1.0) * np.log1p(-x) - special.betaln(a, b)


def _beta_start(x: Any, mean: Any) -> tuple[Any, Any]:
    centre, sd = _moments(x, mean)
    total = mean(x * (1.0 - x)) / sd**2
    return centre * total, (1.0 - centre) * total


BETA = Family(
    "beta",
    (Parameter("a", SHAPE, 0.0), Parameter("b", SHAPE, 0.0)),
    _beta,
    support=Support("strictly between 0 and 1", lambda x: (x > 0.0) & (x < 1.0), 0.0, 1.0),
    unimodal=Unimodal(),
    start=_beta_start,
    log_tails=lambda x, a, b: special.beta_log_tails(a, b, x),
    # With a small parameter, draws round to 0 or 1, where the density is infinite.
    draw=lambda rng, size, a, b: np.clip(rng.beta(a, b, size), 1e-300, 1.0 - 2.0**-53),
    in_scipy=lambda a, b: ("beta", a, b),
    expanded=_beta,
)

POISSON = Family(
    "poisson",
    (Parameter("mean", SHAPE, 0.0),),
    lambda x, mean: x * np.log(mean) - mean - special.gammaln(x + 1.0),
    support=_COUNTS,
    unimodal=Unimodal((("mean", "log"), ("mean", "identity"))),
    start=lambda x, mean: (np.maximum(mean(x), 1e-12),),
    draw=lambda rng, size, mean: rng.poisson(mean, size),
    in_scipy=lambda mean: ("poisson", mean),
)


def _negative_binomial(x: Any, mean: Any, size: Any) -> Any:
    mixing = special.log_rising_ratio(size, x) - (size + x) * np.log1p(mean / size)
    return mixing + x * np.log(mean) - special.gammaln(x + 1.0)


def _negative_binomial_start(x: Any, mean: Any) -> tuple[Any, Any]:
    centre, sd = _moments(x, mean)
    return centre, centre / np.maximum(sd * sd / centre - 1.0, 0.02)


def _draw_negative_binomial(rng: Any, count: Any, mean: Any, size: Any) -> Any:
    size = np.minimum(size, _POISSON_SIZE)
    return rng.poisson(rng.standard_gamma(size, count) * (mean / size))


def _scipy_negative_binomial(mean: Any, size: Any) -> tuple[Any, ...]:
    size = np.minimum(size, 1e8 * mean + 1.0)  # SciPy takes size / (size + mean), which must not round to 1.
    return "nbinom", size, size / (size + mean)


NEGATIVE_BINOMIAL = Family(
    "negative_binomial",
    (Parameter("mean", SHAPE, 0.0), Parameter("size", SHAPE, 0.0, FAR)),
    _negative_binomial,
    support=_COUNTS,
    unimodal=Unimodal(),
    start=_negative_binomial_start,
    draw=_draw_negative_binomial,
    in_scipy=_scipy_negative_binomial,
)


def _binomial(x: Any, trials: Any, p: Any) -> Any:
    ways = -special.betaln(x + 1.0, trials - x + 1.0) - np.log1p(trials)
    return ways + x * np.log(p) + (trials - x) * np.log1p(-p)


BINOMIAL = Family(
    "binomial",
    (Parameter("p", SHAPE, 0.0, 1.0),),
    _binomial,
    columns=("data", "trials"),
    support=Support(
        "whole numbers from zero to the number of trials",
        lambda x, trials: _COUNTS.holds(x) & _COUNTS.holds(trials - x),
        discrete=True,
    ),
    unimodal=Unimodal(tuple(("p", link) for link in ("logit", "log", "identity"))),
    start=lambda x, trials, mean: (np.clip(mean(x) / mean(trials), 1e-12, 1.0 - 1e-12),),
    draw=lambda rng, size, trials, p: rng.binomial(np.asarray(trials, np.int64), p, size),
    in_scipy=lambda trials, p: ("binom", np.asarray(trials, np.int64), p),
)


def _gev(x: Any, loc: Any, scale: Any, shape: Any) -> Any:
    reduced = log1p_ratio(shape, (x - loc) / scale)
    return -np.log(scale) - (1 + shape) * reduced - np.exp(-reduced)


def _within_end_point(z: Any, shape: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    inside = shape * z > -1.0
    return (
        np.where(inside, lower, np.where(z > 0.0, 0.0, -math.inf)),
        np.where(inside, upper, np.where(z > 0.0, -math.inf, 0.0)),
    )


def _gev_tails(x: Any, loc: Any, scale: Any, shape: Any) -> tuple[Any, Any]:
    z = (x - loc) / scale
    return _within_end_point(z, shape, *_hazard_tails(-log1p_ratio(shape, z))[::-1])


GEV = Family(
    "gev",
    (_LOC, _SCALE, _TAIL_SHAPE),
    _gev,
    frame=FROM_LEAST,
    start=lambda x, mean: (*_gumbel_start(x, mean), 0.0),
    log_tails=_gev_tails,
    upper_quantile=lambda p, loc, scale, shape: loc + scale * expm1_ratio(shape, -np.log(-np.log1p(-p))),
    in_scipy=lambda loc, scale, shape: ("genextreme", -shape, loc, scale),
    extreme_helpers=(extreme_starts.gev_start, extreme_starts.gev_widen, extreme_starts.gev_edge),
)


def _gpd_tails(x: Any, scale: Any, shape: Any) -> tuple[Any, Any]:
    upper = -log1p_ratio(shape, x / scale)
    return _within_end_point(x / scale, shape, log1mexp(upper), upper)


GPD = Family(
    "gpd",
    (_SCALE, _TAIL_SHAPE),
    lambda x, scale, shape: -np.log(scale) - (1 + shape) * log1p_ratio(shape, x / scale),
    support=replace(_NOT_NEGATIVE, description="excesses, none negative, unless a threshold is given"),
    frame=FROM_ZERO,
    start=lambda x, mean: (mean(x), 0.0),
    log_tails=_gpd_tails,
    upper_quantile=lambda p, scale, shape: scale * expm1_ratio(shape, -np.log(p)),
    in_scipy=lambda scale, shape: ("genpareto", shape, 0.0, scale),
    extreme_helpers=(extreme_starts.gpd_start, extreme_starts.gpd_widen, extreme_starts.gpd_edge),
)


def _log_intensity(x: Any, loc: Any, scale: Any, shape: Any) -> Any:
    return -np.log(scale) - (1 + shape) * log1p_ratio(shape, (x - loc) / scale)


def _rate_above(x: Any, loc: Any, scale: Any, shape: Any) -> Any:
    z = (x - loc) / scale
    return np.where((shape * z <= -1.0) & (z > 0.0), 0.0, np.exp(-log1p_ratio(shape, z)))


# Its parameters, quantiles and form in SciPy are those of the annual maximum.
POINT_PROCESS = replace(GEV, name="point_process", log_density=_log_intensity, log_tails=None, rate_above=_rate_above)

FAMILIES |= {
    family.name: family
    for family in (
        *(NORMAL, LAPLACE, LOGISTIC, GUMBEL, LOGNORMAL, EXPONENTIAL, GAMMA, WEIBULL, STUDENT_T, BETA),
        *(POISSON, NEGATIVE_BINOMIAL, BINOMIAL, GEV, GPD, POINT_PROCESS),
    )
}
