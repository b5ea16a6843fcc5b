"""Puts the reports in a folder and in S3."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._aws.session import Aws
from .._host import files
from .._host.errors import FleetError, Refusal
from . import formats, page
from .fleet import Fleet

RENDERERS = {
    "audit.html": (page.render, "text/html; charset=utf-8"),
    "audit.json": (formats.as_json, "application/json"),
    "audit.csv": (formats.as_csv, "text/csv; charset=utf-8"),
}


@dataclass(frozen=True)
class Document:
    name: str
    content_type: str
    data: bytes


# Stores a document, and returns where it is.
Destination = Callable[[Document], str]


def _folder(folder: str) -> Destination:
    existing = os.path.abspath(folder)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    if not os.path.isdir(existing) or not os.access(existing, os.W_OK):
        raise Refusal(f"gpu_audit_output_dir cannot be used: {existing} is not a folder that can be written to.")
    # The reports list a fleet's weak spots, so the user's umask decides who may read them.
    umask = os.umask(0o077)
    os.umask(umask)

    def save(document: Document) -> str:
        path = os.path.join(folder, document.name)
        files.replace(path, document.data, 0o666 & ~umask)
        return path

    return save


def _bucket(url: str, options: Mapping[str, Any]) -> Destination:
    found = re.fullmatch(r"s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/(.{0,900}))?", url)
    if not found:
        raise Refusal("gpu_audit_upload_to must be written as s3://BUCKET or s3://BUCKET/FOLDER.")
    aws, bucket, folder = Aws(options), found[1], (found[2] or "").strip("/")

    def upload(document: Document) -> str:
        key = f"{folder}/{document.name}".lstrip("/")
        aws.call("s3:PutObject", Bucket=bucket, Key=key, Body=document.data, ContentType=document.content_type)
        return f"s3://{bucket}/{key}"

    return upload


def destinations(options: Mapping[str, Any]) -> list[Destination]:
    """Refuses one that is sure to fail, and writes nothing yet."""
    folder, url = options["output_dir"], options["upload_to"]
    return [*([_folder(folder)] if folder else []), *([_bucket(url, options)] if url else [])]


def deliver(fleet: Fleet, stores: Sequence[Destination]) -> tuple[list[str], list[str]]:
    """Returns the places and the errors. One destination's failure does not keep the reports from another."""
    documents = [
        Document(name, kind, render(fleet).encode(errors="replace")) for name, (render, kind) in RENDERERS.items()
    ]
    places, errors = [], []
    for store in stores:
        try:
            for document in documents:
                places.append(store(document))
        except FleetError as error:
            errors.append(f"The reports were not all stored. {error}")
    return places, errors
