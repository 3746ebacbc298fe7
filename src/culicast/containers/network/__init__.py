"""A network of one hidden layer, trained by Levenberg-Marquardt with Bayesian regularisation."""

from culicast.containers.network.classifier import BayesianNetClassifier

__all__ = ["BayesianNetClassifier"]
