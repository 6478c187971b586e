"""What the estimators share: validate, pose the formulations, solve, lay the answers out."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from svm_qp.base.arrays import Array, Matrix, as_matrix, as_number, as_weights, read_only, take_rows
from svm_qp.base.errors import NotConvergedError, SVMQPError
from svm_qp.base.frozen import cached
from svm_qp.base.lazy import refuse_to_gather
from svm_qp.estimators.expansion import Expansion
from svm_qp.estimators.fitted import Fitted, draft_of
from svm_qp.estimators.libsvm_sums import resummed
from svm_qp.estimators.scaling import Scaling
from svm_qp.estimators.workers import spread
from svm_qp.formulations import Formulation, Solution
from svm_qp.formulations.constraints import Constraint
from svm_qp.formulations.space import as_kernel, scale_gamma
from svm_qp.kernels import Kernel, Linear, Precomputed
from svm_qp.kernels.rows import best_storage
from svm_qp.qp import KKTReport

# The parameters that pose the problem, and so belong to the fitted model.
POSING = "C", "nu", "epsilon", "class_weight", "kernel", "gamma", "degree", "coef0", "tol"


@dataclass(frozen=True, eq=False)
class Data:
    """Checked training data and its kernel. A classifier's y holds class numbers."""

    X: Matrix
    y: Any
    weights: Array
    kernel: Kernel

    def part(self, rows: Array) -> Matrix:
        """X on some rows, given in ascending order."""
        if len(rows) == self.X.shape[0]:
            return self.X
        X = take_rows(self._stored, rows)
        return X[:, rows] if isinstance(self.kernel, Precomputed) else X

    @cached
    def _stored(self) -> Matrix:
        """X, made dense once if every part would be."""
        return best_storage(self.X, sparsify=False)


@dataclass(frozen=True, eq=False)
class Fit:
    """What an estimator keeps of one solution: f = Σ coefficientsᵢ K(x_rowsᵢ, ·) + b."""

    rows: Array
    coefficients: Array
    b: float
    w: Array | None
    kkt: KKTReport
    iterations: int


@dataclass(frozen=True, eq=False)
class Posed:
    """What an audit needs of the problem, beyond the data and the estimator's parameters.

    alias: other weights that name the same problem. A formulation's weights are known both with
        and without its class weights.
    """

    sample_weight: Array | None = None
    alias: Array | None = None
    constraints: Mapping[str, Constraint] = field(default_factory=dict)


class BaseSVM(BaseEstimator):
    """A subclass lists its `_tasks` and poses each one's `_formulation`.

    Fitted attributes beyond scikit-learn's: `kkt_`, the checker's report; `kernel_`, the kernel
    with its gamma resolved; `scaling_`, the column scaling that a model file or `SVCCV` brought.
    """

    kernel: Any
    degree: int
    gamma: Any
    coef0: float
    tol: float
    max_iter: int
    verbose: Any
    backend: Any
    warm_start: bool

    kernel_, scaling_ = Fitted(), Fitted()
    intercept_, dual_coef_ = Fitted(only_shown=True), Fitted(only_shown=True)
    support_, support_vectors_, n_support_ = Fitted(), Fitted(), Fitted()

    _posed = Posed()
    _fitted_with: Mapping[str, Any] = MappingProxyType({})  # `set_params` cannot change these

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve and verify. `sample_weight` multiplies each row's C. A failure changes nothing."""
        starts = self._starts() if self.warm_start else None
        with draft_of(self) as draft:
            draft._fit(draft._prepare(X, y, sample_weight), starts)
        return self

    def save(self, path: str | PathLike[str], *, format: str = "svm_qp") -> None:
        """Write the model for `svm_qp.load` or, with format="libsvm", for LIBSVM's tools."""
        from svm_qp.files import save

        save(self, path, format=format)

    @property
    def coef_(self) -> Array:
        """w, one row for each pair of classes. Only a linear kernel has it."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return read_only(self._expansion.weights)

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments. scikit-learn needs each class to spell them all out."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _tasks(self, data: Data) -> dict[str, Array]:
        """The rows of each problem to solve, by name."""
        return {"": np.arange(data.X.shape[0])}

    def _formulation(self, data: Data, rows: Array) -> Formulation:
        raise NotImplementedError

    def _targets(self, y: Any, weights: Array) -> Any:
        """y as the formulations take it."""
        return y

    def _prepare(self, X: Any, y: Any, sample_weight: Any, scale: bool = False) -> Data:
        """Check the input, and set the fitted attributes that need no solve."""
        refuse_to_gather(X)
        given = X
        checks = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}
        if self.__sklearn_tags__().target_tags.required:
            X, y = validate_data(self, X, y, **checks)
        else:
            X = validate_data(self, X, **checks)
        sparse = type(X) if sp.issparse(X) else None
        X = as_matrix(X, copy=False)
        weights = as_weights(sample_weight, X.shape[0])
        self._posed = Posed(None if sample_weight is None else weights)
        scaling = Scaling.fit(X[weights > 0]) if scale else None
        X = scaling(X) if scaling else X
        self._sparse_type = sparse if sp.issparse(X) else None
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"X must be square for a precomputed kernel, but is {X.shape}.")
        kernel = self._choose_kernel(X.shape[1], lambda: scale_gamma(X, weights))
        self.__dict__.update(scaling_=scaling, kernel_=kernel.trained_on(X, given))
        return Data(X, self._targets(y, weights), weights, self.kernel_)

    def _choose_kernel(self, width: int, scale: Callable[[], float]) -> Kernel:
        if not isinstance(self.kernel, str):
            return as_kernel(self.kernel, None, None)
        gamma = self.gamma
        if isinstance(gamma, str):
            if gamma not in ("scale", "auto"):
                raise ValueError(f'gamma must be "scale", "auto" or a number, not {gamma!r}.')
            needed = gamma == "scale" and self.kernel not in ("linear", "precomputed")
            gamma = scale() if needed else 1 / width
        gamma = as_number(gamma, "gamma", least=0)
        return Kernel.from_name(self.kernel, gamma=gamma, degree=self.degree, coef0=self.coef0)

    def _fit(self, data: Data, starts: Matrix | None = None) -> Self:
        """Solve every task. `starts` has a row of coefficients over all of X for each."""
        tasks = self._tasks(data)
        if starts is not None and starts.shape != (len(tasks), data.X.shape[0]):
            starts = None
        jobs = [
            (data, rows, None if starts is None else starts[[at]].toarray()[0, rows])
            for at, rows in enumerate(tasks.values())
        ]
        small = max(map(len, tasks.values())) ** 2 * (20 + data.X.shape[1]) < 3e7
        fits = spread(self._fit_task, jobs, small=small)
        self._adopt(data, dict(zip(tasks, fits, strict=True)))
        return self._warned()

    def _fit_task(self, data: Data, rows: Array, coefficients: Array | None) -> Fit:
        problem: Any = self._formulation(data, rows)
        start = None if coefficients is None else self._alpha(problem, coefficients)
        try:
            return self._summary(self._solve(problem, start), rows)
        except SVMQPError as error:
            if len(rows) < len(data.weights):
                labels = " and ".join(map(repr, problem.classes.tolist()))
                error.args = (f"For the classes {labels}, counting only their rows: {error}",)
            raise

    def _warned(self) -> Self:
        if self.fit_status_:
            message = f"max_iter={self.max_iter} was reached, so the fit is not verified; see kkt_."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return self

    def _solve(self, problem: Any, start: Any = None) -> Solution:
        limit = None if self.max_iter == -1 else self.max_iter
        progress = True if self.verbose else None
        try:
            return problem.solve(
                self.backend, tol=self.tol, warm_start=start, max_iter=limit, progress=progress
            )
        except NotConvergedError as error:
            if limit is None or error.solution.stats.iterations < limit:
                raise
            return error.solution  # scikit-learn's meaning of max_iter: stop there, and warn

    def _summary(self, solution: Solution, rows: Array) -> Fit:
        used, unit = solution.support, self._unit(solution)
        b = solution.b / unit
        w = None if solution._w is None else solution._w / unit
        kkt = solution.kkt.renumbered(rows)
        return Fit(
            rows[used], solution.coefficients[used] / unit, b, w, kkt, solution.stats.iterations
        )

    def _unit(self, solution: Solution) -> float:
        """What scikit-learn's decision function has been divided by."""
        return 1.0

    def _unscaled(self, problem: Any, coefficients: Array) -> Array:
        """scikit-learn's coefficients in the formulation's units: the inverse of `_unit`."""
        return coefficients

    def _alpha(self, problem: Formulation, coefficients: Array) -> Array:
        """The formulation's α from scikit-learn's coefficients."""
        return problem._alpha(self._unscaled(problem, coefficients))

    def _adopt(self, data: Data, fits: dict[str, Fit], numbers: Array | None = None) -> None:
        """Set the fitted attributes from the solutions. `numbers` renumbers the data's rows."""
        support, counts, coefficients, sign = self._layout(data, list(fits.values()))
        precomputed = isinstance(data.kernel, Precomputed)
        vectors = np.empty((0, 0)) if precomputed else take_rows(data.X, support)
        explicit = [fit.w for fit in fits.values() if fit.w is not None]
        weights = sign * np.array(explicit) if len(explicit) == len(fits) else None
        intercepts = sign * np.array([fit.b for fit in fits.values()])
        support = support if numbers is None else numbers[support]
        self._install(
            Expansion(data.kernel, support, vectors, counts, coefficients, intercepts, weights)
        )
        self.shape_fit_ = data.X.shape
        self._fitted_with = {name: vars(self)[name] for name in POSING if name in vars(self)}
        self.kkt_ = KKTReport.covering({name: fit.kkt for name, fit in fits.items()})
        self.fit_status_ = int(not self.kkt_.ok)
        iterations = np.array([max(fit.iterations, 1) for fit in fits.values()], np.int32)
        self.n_iter_ = iterations if hasattr(self, "classes_") else int(iterations[0])

    def _layout(self, data: Data, fits: list[Fit]) -> tuple[Array, Array, Array, float]:
        """`support_`, `n_support_`, `dual_coef_`, and the sign that the solutions take in them."""
        (fit,) = fits
        return fit.rows, np.array([len(fit.rows)]), fit.coefficients[None], 1.0

    def _install(self, expansion: Expansion) -> None:
        """Predict with this expansion, and show it under scikit-learn's names."""
        vectors, coefficients = expansion.vectors, expansion.coefficients
        if (sparse := getattr(self, "_sparse_type", None)) and sp.issparse(vectors):
            vectors, coefficients = sparse(vectors), sparse(coefficients)
        self._expansion = expansion
        self.__dict__.update(
            kernel_=expansion.kernel,
            support_=expansion.support.astype(np.int32),
            n_support_=expansion.counts.astype(np.int32),
            support_vectors_=vectors,
            dual_coef_=coefficients,
            intercept_=expansion.intercepts,
        )

    def _starts(self) -> Matrix | None:
        """The last fit's coefficients over all its rows, with the formulations' signs."""
        if not hasattr(self, "_expansion") or (self.support_ < 0).any():
            return None
        pairs = self._expansion.by_pair
        shape = pairs.shape[0], self.shape_fit_[0]
        sign = 1 if shape[0] == 1 else -1
        return sp.csr_array((sign * pairs.data, self.support_[pairs.indices], pairs.indptr), shape)

    def _scores(self, X: Any) -> Array:
        """The decision values of new rows, one column for each pair."""
        if not hasattr(self, "_expansion"):
            check_is_fitted(self, "_expansion")
        plain = (
            type(X) is np.ndarray
            and X.dtype == np.float64
            and X.size
            and X.shape[1:] == (self.n_features_in_,)
        )
        if not plain or hasattr(self, "feature_names_in_"):  # these outlast a short prediction
            X = validate_data(
                self, X, reset=False, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False
            )
        X = as_matrix(X, copy=False)
        X = scaling(X) if (scaling := vars(self)["scaling_"]) else X
        f = self._expansion(X)
        return f if self._expansion.libsvm_order is None else resummed(self._expansion, X, f)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel in ("precomputed", Precomputed())
        tags.input_tags.sparse = True
        return tags
