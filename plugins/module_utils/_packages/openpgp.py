"""Checks a repository key's fingerprint. A bare host has no gpg, and planning may install nothing."""

from __future__ import annotations

import base64
import hashlib
import re
import textwrap
from collections.abc import Iterator

from .._host.errors import Refusal

BEGIN, END = "-----BEGIN PGP PUBLIC KEY BLOCK-----", "-----END PGP PUBLIC KEY BLOCK-----"
PUBLIC_KEY = 6
# Signatures, trust, user ids, subkeys and user attributes.
PARTS_OF_A_KEY = (2, 12, 13, 14, 17)


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Tag and body of each packet (RFC 4880, section 4.2)."""
    at = 0
    while at < len(data):
        header, first = data[at], data[at + 1]
        if not header & 0x80 or (header & 0x40 and 224 <= first < 255) or header & 0x43 == 3:
            raise ValueError("not a key packet")
        if not header & 0x40:
            tag, start = header >> 2 & 0x0F, at + 1 + (1 << (header & 3))
            length = int.from_bytes(data[at + 1 : start], "big")
        elif first < 192:
            tag, start, length = header & 0x3F, at + 2, first
        elif first < 224:
            tag, start, length = header & 0x3F, at + 3, ((first - 192) << 8) + data[at + 2] + 192
        else:
            tag, start, length = header & 0x3F, at + 6, int.from_bytes(data[at + 2 : at + 6], "big")
        at = start + length
        if at > len(data) or tag not in (PUBLIC_KEY, *PARTS_OF_A_KEY):
            raise ValueError("not a key packet")
        yield tag, data[start:at]


def _fingerprint(body: bytes) -> str:
    return hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body).hexdigest().upper()


def keyring(armored: str, fingerprint: str, origin: str) -> bytes:
    """The key as gpgv reads it."""
    try:
        block = armored.split(BEGIN)[1].split(END)[0]
        data = base64.b64decode("".join(re.findall(r"(?m)^[A-Za-z0-9+/]+=*(?=\s*$)|^=+(?=\s*$)", block)))
        found = {_fingerprint(body) for tag, body in _packets(data) if tag == PUBLIC_KEY}
    except (IndexError, ValueError, OverflowError) as error:
        raise Refusal(f"{origin} is not an armored OpenPGP public key.") from error
    expected = "".join(fingerprint.split()).upper()
    # Of one of NVIDIA's keys only the id is published, which is the last eight digits.
    if len(found) != 1 or len(expected) not in (8, 40) or not min(found).endswith(expected):
        raise Refusal(f"The key at {origin} has the fingerprint {' and '.join(sorted(found))}, not {expected}.")
    return data


def _checksum(data: bytes) -> bytes:
    """CRC-24 (RFC 4880, section 6.1). Older rpm and gpg take no key without it."""
    crc = 0xB704CE
    for byte in data:
        crc ^= byte << 16
        for _bit in range(8):
            crc = crc << 1 ^ (0x1864CFB if crc & 0x800000 else 0)
    return crc.to_bytes(3, "big")


def verified(armored: str, fingerprint: str, origin: str) -> str:
    """The key, armored anew so that apt or rpm reads exactly the bytes that were checked."""
    data = keyring(armored, fingerprint, origin)
    body, checksum = (base64.b64encode(part).decode() for part in (data, _checksum(data)))
    return "\n".join([BEGIN, "", *textwrap.wrap(body, 64), f"={checksum}", END, ""])
