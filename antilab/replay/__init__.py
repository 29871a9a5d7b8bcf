"""Replaying one stream of mail: train on error, train on everything, cross-validation and leave-one-out."""
