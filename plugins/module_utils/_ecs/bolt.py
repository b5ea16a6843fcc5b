"""Reads one bucket of a BoltDB file, in which the ECS agent keeps its state.

A search of the file's bytes would also find tasks' labels, and former values in pages that are no longer in use.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator

MAGIC = 0xED0CDAED
BRANCH, LEAF = 1, 2
# id, flags, count of elements, further pages
PAGE = struct.Struct("<QHHI")
# magic, version, page size, flags, root page, sequence, free list, pages, transaction, checksum
META = struct.Struct("<IIIIQQQQQQ")
# root page, or 0 if that page follows at once; sequence
BUCKET = struct.Struct("<QQ")
# offset, key size, page
BRANCH_ELEMENT = struct.Struct("<IIQ")
# flags, offset, key size, value size
LEAF_ELEMENT = struct.Struct("<IIII")
PAGE_SIZES = [1 << power for power in range(10, 17)]


def _fnv1a(data: bytes) -> int:
    digest = 0xCBF29CE484222325
    for byte in data:
        digest = (digest ^ byte) * 0x100000001B3 % (1 << 64)
    return digest


def _latest_root(data: bytes) -> tuple[int, int]:
    """The page size, and the root page of the latest transaction that was written whole."""
    found = []
    for start in (0, *PAGE_SIZES):
        meta = data[start + PAGE.size : start + PAGE.size + META.size]
        if len(meta) == META.size:
            magic, _version, page_size, _flags, root, *_rest, transaction, checksum = META.unpack(meta)
            if magic == MAGIC and start in (0, page_size) and checksum == _fnv1a(meta[:-8]):
                found.append((transaction, page_size, root))
    if not found:
        raise ValueError("it has no valid meta page")
    return max(found)[1:]


def _entries(data: bytes, page_size: int, start: int) -> Iterator[tuple[bytes, int, int]]:
    """Each key under the page at `start`, with where its value starts and ends."""
    waiting, seen = [start], set()
    while waiting:
        _id, flags, count, _overflow = PAGE.unpack_from(data, page := waiting.pop())
        if page in seen or flags not in (BRANCH, LEAF):
            raise ValueError("its pages form no tree")
        seen.add(page)
        for element in (page + PAGE.size + number * LEAF_ELEMENT.size for number in range(count)):
            if flags == BRANCH:
                waiting.append(BRANCH_ELEMENT.unpack_from(data, element)[2] * page_size)
            else:
                _flags, offset, key_size, value_size = LEAF_ELEMENT.unpack_from(data, element)
                value = element + offset + key_size
                yield data[element + offset : value], value, value + value_size


def bucket(data: bytes, name: bytes) -> dict[bytes, bytes]:
    """Empty if there is no such bucket. A damaged file raises ValueError."""
    page_size, root = _latest_root(data)
    try:
        for key, value, _end in _entries(data, page_size, root * page_size):
            if key == name:
                start = BUCKET.unpack_from(data, value)[0] * page_size or value + BUCKET.size
                return {each: data[first:end] for each, first, end in _entries(data, page_size, start)}
    except (struct.error, OverflowError) as error:
        raise ValueError("it is cut short") from error
    return {}
