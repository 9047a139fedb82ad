"""Checkpoints, the shipped models' files, and backbones from the hub."""
