"""Receive and parse a request body, within limits on size, time and nesting."""

import asyncio
import json
import math
from collections.abc import AsyncGenerator
from contextlib import aclosing, asynccontextmanager
from typing import Any

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from askspan.text.surrogates import is_valid_unicode

MAX_BODY_BYTES = 8 * 2**20
BODY_TIMEOUT_SECONDS = 60
MAX_UPLOAD_BYTES = 100 * 2**20
MAX_UPLOAD_FILES = 1_000
UPLOAD_TIMEOUT_SECONDS = 600
MAX_NESTING_DEPTH = 32
MAX_VALUE_COUNT = 100_000
_NESTING_ERROR = f"The request exceeds the nesting limit of {MAX_NESTING_DEPTH} levels."


async def receive_body(request: Request) -> bytes:
    """Read the body of an `application/json` request, within `MAX_BODY_BYTES` and `BODY_TIMEOUT_SECONDS`."""
    async with _open_body(request, "application/json", MAX_BODY_BYTES, BODY_TIMEOUT_SECONDS) as chunks:
        body = bytearray()
        async for chunk in chunks:
            body += chunk
    return bytes(body)


@asynccontextmanager
async def receive_form(request: Request, max_bytes: int | None = None) -> AsyncGenerator[FormData]:
    """Read a `multipart/form-data` body within the upload limits. Large files spool to unnamed temporary files."""
    async with _open_body(
        request, "multipart/form-data", max_bytes or MAX_UPLOAD_BYTES, UPLOAD_TIMEOUT_SECONDS
    ) as chunks:
        try:
            form = await MultiPartParser(request.headers, chunks, max_files=MAX_UPLOAD_FILES, max_fields=16).parse()
        except MultiPartException as error:
            raise HTTPException(422, error.message) from None
    try:
        yield form
    finally:
        await form.close()


def describe_form(schema: dict[str, Any]) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that calls `receive_form`, given the JSON schema of its fields."""
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


@asynccontextmanager
async def _open_body(
    request: Request, media_type: str, max_bytes: int, timeout: float
) -> AsyncGenerator[AsyncGenerator[bytes]]:
    """Yield the chunks of the body, and convert a timeout or a disconnect to an HTTPException."""

    def check_size(byte_count: int) -> None:
        if byte_count > max_bytes:
            raise HTTPException(413, f"The request body exceeds the limit of {max_bytes:,} bytes.")

    async def iter_chunks() -> AsyncGenerator[bytes]:
        byte_count = 0
        async for chunk in request.stream():
            check_size(byte_count := byte_count + len(chunk))
            yield chunk

    check_size(int(request.headers.get("content-length", 0)))
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != media_type:
        raise HTTPException(415, f"This route needs the header 'Content-Type: {media_type}'.")
    try:
        async with asyncio.timeout(timeout), aclosing(iter_chunks()) as chunks:
            yield chunks
    except TimeoutError:
        raise HTTPException(408, f"The request body was not received within {timeout} seconds.") from None
    except ClientDisconnect:
        raise HTTPException(499, "The client disconnected.") from None


def parse_json(body: bytes, subject: str = "The request body") -> Any:
    """Parse `body`, rejecting what `json.loads` accepts by extension: NaN, infinity and lone surrogates."""
    try:
        value = json.loads(body)
    except RecursionError:
        raise HTTPException(422, _NESTING_ERROR) from None
    except ValueError as error:
        raise HTTPException(422, f"{subject} is not valid JSON: {error}.") from None
    _check_values(value)
    return value


def _check_values(root: Any) -> None:
    level, value_count = [root], 1
    for _ in range(MAX_NESTING_DEPTH + 1):
        children: list[Any] = []
        for value in level:
            match value:
                case str() if not is_valid_unicode(value):
                    raise HTTPException(422, "The request contains a lone UTF-16 surrogate.")
                case float() if not math.isfinite(value):
                    raise HTTPException(422, f"The request contains a number that is not finite: {value}.")
                case dict():
                    children += (*value, *value.values())
                case list():
                    children += value
        if not children:
            return
        level, value_count = children, value_count + len(children)
        if value_count > MAX_VALUE_COUNT:
            raise HTTPException(413, f"The request body exceeds the limit of {MAX_VALUE_COUNT:,} keys and values.")
    raise HTTPException(422, _NESTING_ERROR)
