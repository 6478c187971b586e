"""scikit-learn estimators: thin layers over the formulations."""

from svm_qp.estimators.classifiers import SVC, NuSVC
from svm_qp.estimators.cross_validation import SVCCV
from svm_qp.estimators.one_class import OneClassSVM
from svm_qp.estimators.regressors import SVR, NuSVR

__all__ = ["SVC", "SVCCV", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
