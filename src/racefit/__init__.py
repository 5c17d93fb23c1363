"""Hierarchical Bayesian race models of choice, response time and confidence."""
