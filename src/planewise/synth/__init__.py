"""Procedural scenes, a ray caster and sensor models."""
