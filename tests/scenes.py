"""Depth images from closed formulas, independent of planewise's own renderer."""

import numpy as np

import planewise as pw

CAMERA = pw.Camera(width=640, height=480, fx=525, fy=525, cx=319.5, cy=239.5)


def plane(normal, offset):
    return np.array(normal) / np.linalg.norm(normal), offset


CORNER = [plane((0, -1, -0.3), 1.3), plane((0.7, 0.21, -0.7), 2.4), plane((-0.7, 0.21, -0.7), 2.1)]


def rays(camera):
    v, u = np.indices(camera.shape)
    return np.dstack([(u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, np.ones(u.shape)])


def depth_of(plane, directions):
    """Infinite where the ray misses."""
    normal, offset = plane
    with np.errstate(divide="ignore"):
        depth = -offset / (directions @ normal)
    return np.where(depth > 0, depth, np.inf)


def corner(camera, planes=CORNER, directions=None):
    """Depth and labels, from 1, of the inside of a room's corner."""
    directions = rays(camera) if directions is None else directions
    depths = np.stack([depth_of(plane, directions) for plane in planes])
    return depths.min(axis=0).astype(np.float32), depths.argmin(axis=0) + 1


def ball(camera, centre, radius):
    directions = rays(camera)
    a = np.sum(directions**2, axis=2)
    b = directions @ centre
    with np.errstate(invalid="ignore"):
        depth = (b - np.sqrt(b * b - a * (np.dot(centre, centre) - radius**2))) / a
    return np.nan_to_num(depth, nan=np.inf)


def with_kinect_noise(depth, seed=0):
    return depth + np.random.default_rng(seed).normal(size=depth.shape) * 0.0012 * depth**2


def degrees_between(first, second):
    return np.degrees(np.arccos(min(first @ second, 1)))


def plane_at(result, mask):
    """The plane that covers most of a mask."""
    label = np.bincount(result.labels[mask]).argmax()
    assert label > 0
    return result.planes[label - 1]
