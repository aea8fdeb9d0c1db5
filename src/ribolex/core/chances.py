from scipy.special import expit as logistic

from ribolex.core.metrics import log10_cross_fitted_p

__all__ = ["log10_cross_fitted_p", "logistic"]
