"""Filters: the contract, the manifest, the error policy, and one module for each interface."""
