"""Where PyTorch runs."""

import torch

from planewise.core.devices import check_device_name
from planewise.core.errors import PlanewiseError


def for_inference(network: torch.nn.Module, device: str, threads: int | None) -> torch.nn.Module:
    """`threads` is PyTorch's setting for the whole process, and is left alone if None."""
    if threads:
        torch.set_num_threads(threads)
    network.requires_grad_(False).eval()
    return network.to(check_device(device), memory_format=torch.channels_last)  # type: ignore[call-overload]


def half_precision(device: str, enabled: bool = True) -> torch.autocast:
    """A context in which a GPU multiplies in 16 bits. It changes nothing on a CPU."""
    return torch.autocast(
        device, torch.float16, enabled=enabled and device == "cuda", cache_enabled=False
    )


def brain_floats(device: str, enabled: bool = True) -> torch.autocast:
    """A context in which a CPU multiplies in bfloat16, if it has instructions for that."""
    capabilities = torch.cpu.get_capabilities()
    is_native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=enabled and is_native and device == "cpu")


def check_device(device: str) -> str:
    check_device_name(device)
    if device == "cuda" and not torch.cuda.is_available():
        raise PlanewiseError(f"{device}: PyTorch finds no such device; use cpu")
    return device
