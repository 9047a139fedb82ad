"""The devices on which planewise runs."""

from planewise.core.errors import check_choice

DEVICES = ("cpu", "cuda")


def check_device_name(device: str) -> None:
    check_choice("device", device, DEVICES)
