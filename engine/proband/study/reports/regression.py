"""Fits least squares with statsmodels, and tests contrasts with robust standard errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_MOST_COLUMNS = 500
_MOST_CELLS = 50_000_000
_ROUNDING = 1e-9


class NoEstimate(Exception):
    """Raised when the data allow no estimate. Its message says why, and what to do."""


class Tested(NamedTuple):
    """Holds one contrast's estimate, its 95% interval and its two-sided p-value."""

    value: float
    se: float
    low: float
    high: float
    p: float


@dataclass
class Regression:
    """Collects the columns of one regression, after its intercept, and fits it."""

    outcome: Sequence[float]
    clusters: Sequence[int] | None
    _names: list[str] = field(default_factory=lambda: [""])
    _numbers: dict[int, Sequence[float]] = field(default_factory=dict)
    _dummies: list[list[int]] = field(default_factory=list)

    def add_numbers(self, name: str, values: Sequence[float]) -> None:
        self._numbers[len(self._names)] = values
        self._names.append(name)

    def add_dummies(self, name: str, values: Sequence[Any], base: Any) -> dict[Any, int]:
        """Add a dummy for each value but `base`. Return each value's column, with 0 for `base`."""
        others = (value for value in dict.fromkeys(values) if value != base)
        columns = {base: 0} | {value: n for n, value in enumerate(others, len(self._names))}
        self._names += [name] * (len(columns) - 1)
        if len(self._names) > _MOST_COLUMNS or len(self._names) * len(values) > _MOST_CELLS:
            raise NoEstimate(
                f'"{name}" has {len(columns):,} different values, which is too many.\n'
                "Use a column with a few categories."
            )
        self._dummies.append([columns[value] for value in values])
        return columns

    def test(self, contrasts: Sequence[Mapping[int, float]]) -> list[Tested]:
        """Estimate weighted sums of coefficients. Each contrast gives a weight by column."""
        try:
            import numpy as np
            from statsmodels.regression.linear_model import OLS
        except ImportError:
            raise NoEstimate(
                "Comparisons need the package statsmodels.\n"
                "Install it where Proband runs, with: python -m pip install statsmodels"
            ) from None
        x, y = self._matrix(), np.array(self.outcome)
        # Centring keeps a large constant, such as a time stamp, from using up the precision.
        y -= y.mean()
        fit = OLS(y, x).fit()
        if np.abs(fit.resid).max() <= _ROUNDING * np.abs(y).max():
            raise NoEstimate(
                "The outcome does not vary within the arms, so there is no standard error.\n"
                "Wait for more data, or check that the outcome is not set by the arm or a control."
            )
        if self.clusters is None:
            # A row that is alone in a control's category is fitted exactly. It says nothing about
            # the arms, and HC2 would divide by zero.
            leverage = (x * fit.model.pinv_wexog.T).sum(axis=1)
            if not (kept := leverage < 1 - _ROUNDING).all():
                fit = OLS(y[kept], x[kept]).fit()
            fit = fit.get_robustcov_results("HC2", use_t=True)
            covariance = fit.cov_params()
        else:
            groups, count = np.array(self.clusters), len(set(self.clusters))
            fit = fit.get_robustcov_results(
                "cluster", use_t=True, groups=groups, use_correction=False
            )
            covariance = fit.cov_params() * count / (count - 1)
        weights = np.zeros((len(contrasts), len(self._names)))
        for row, contrast in zip(weights, contrasts, strict=True):
            row[list(contrast)] = list(contrast.values())
        weights[:, 0] = 0
        if ((weights @ covariance * weights).sum(axis=1) <= (_ROUNDING * y.std()) ** 2).any():
            raise NoEstimate(
                "Two of the arms do not vary from one observation to the next, so their difference "
                "has no standard error.\nWait for more data."
            )
        tests = fit.t_test(weights, cov_p=covariance)
        parts = tests.effect, tests.sd, *tests.conf_int().T, tests.pvalue
        return [Tested(*map(float, one)) for one in zip(*map(np.ravel, parts), strict=True)]

    def _matrix(self) -> Any:
        """Return the design matrix, or raise `NoEstimate` if a column follows from the others."""
        import numpy as np

        rows = len(self.outcome)
        if rows <= len(self._names):
            raise NoEstimate(
                f"{rows} rows are too few for {len(self._names)} coefficients.\n"
                "Wait for more data, or use fewer controls."
            )
        x = np.zeros((rows, len(self._names)))
        x[:, 0] = 1
        for columns in self._dummies:
            x[np.arange(rows), columns] = 1
        for column, values in self._numbers.items():
            x[:, column] = (np.array(values) - np.mean(values)) / (np.std(values) or 1)
        # The diagonal has the length of what is new in each column, given those before it.
        for name, new in zip(self._names, np.diag(np.linalg.qr(x, mode="r")), strict=True):
            if abs(new) < 1e-7:
                raise NoEstimate(
                    f'"{name}" is collinear: it never varies, or it follows from the columns named '
                    "before it.\nLeave it out."
                )
        return x
