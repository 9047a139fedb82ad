"""The mark in every output, which tells who wrote it and whether it has changed since.

A seal holds the fingerprint of the result that the file belongs to, and a checksum of the file.
Seals are stored, so their form must not change.
"""

import re
import struct
import zlib
from pathlib import Path

from planewise.core.files import head_of

NO_FINGERPRINT = "0" * 32
BLANK_SEAL = f"Made by planewise {NO_FINGERPRINT}-00000000"  # a writer puts this near the start
_SEAL = re.compile(rb"Made by planewise ([0-9a-f]{32})-[0-9a-f]{8}")
_ANY_MARK = re.compile(rb'by planewise|planewise result|"depth_unit_source"|content="planewise"')
_SEAL_WITHIN = 2**16  # bytes
_PNG = b"\x89PNG"
_PNG_HEADER = 33  # bytes, after which a chunk may stand
_OUTPUT_NAME = re.compile(
    r".*\.(planes|overlay|predicted-depth|planar-depth|retextured|planercnn|coco)\.\w+"
)


def sealed(content: bytes, fingerprint: str) -> bytes:
    """`content` is a PNG file, or any other that holds the blank seal."""
    seal = f"Made by planewise {fingerprint}-{zlib.crc32(content):08x}".encode()
    if content.startswith(_PNG):
        return content[:_PNG_HEADER] + _png_chunk(seal) + content[_PNG_HEADER:]
    assert BLANK_SEAL.encode() in content[:_SEAL_WITHIN]
    return content.replace(BLANK_SEAL.encode(), seal, 1)


def intact_seal(path: Path) -> str | None:
    """The fingerprint, if planewise wrote the file and not a byte of it has changed."""
    found = _SEAL.search(head_of(path, _SEAL_WITHIN))
    if found is None:
        return None
    content = path.read_bytes()
    if content.startswith(_PNG):
        unsealed = content.replace(_png_chunk(found[0]), b"", 1)
    else:
        unsealed = content.replace(found[0], BLANK_SEAL.encode(), 1)
    fingerprint = found[1].decode()
    return fingerprint if sealed(unsealed, fingerprint) == content else None


def is_marked(path: Path) -> bool:
    """Whether any version of planewise wrote the file, whatever became of it since."""
    return bool(_ANY_MARK.search(head_of(path)))


def is_output(path: Path) -> bool:
    """By its name, which is quick, unless users name their own files so too."""
    if path.name.endswith((".ply", ".texture.jpg")):
        return is_marked(path)
    return bool(_OUTPUT_NAME.fullmatch(path.name))


def _png_chunk(seal: bytes) -> bytes:
    body = b"tEXtSoftware\0" + seal
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
