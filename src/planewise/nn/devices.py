"""Where PyTorch runs."""

import torch

from planewise.core.errors import PlanewiseError


def for_inference(network: torch.nn.Module, device: str, threads: int | None) -> torch.nn.Module:
    """`threads` is PyTorch's setting for the whole process, and is left alone if None."""
    if threads:
        torch.set_num_threads(threads)
    network.requires_grad_(False).eval()
    return network.to(check_device(device), memory_format=torch.channels_last)  # type: ignore[call-overload]


def check_device(device: str) -> str:
    if device != "cpu" and not (device == "cuda" and torch.cuda.is_available()):
        raise PlanewiseError(f"{device}: PyTorch finds no such device; use cpu")
    return device
