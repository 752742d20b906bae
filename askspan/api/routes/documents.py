"""Routes that add, upload, list, get and delete documents."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import HTTPException, Path, Query, Response
from pydantic import Field
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import UploadFile

from askspan.api.context import RequestContext, create_router
from askspan.api.request_body import describe_form, parse_json, receive_form
from askspan.api.schemas import EXAMPLE_CONTEXT, StrictRequest, make_example_config
from askspan.index_build.report import IngestReport
from askspan.store.protocol import DocumentPage, WritableStore
from askspan.types import Counts, Document, Heading, TextFormat

MAX_DOCUMENTS = 5_000
MAX_PAGE_SIZE = 1_000
_NOT_FOUND = "The index has no document with that id."
_FILES_SCHEMA = {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}}
_UPLOAD_OPENAPI = describe_form({"type": "object", "required": ["files"], "properties": {"files": _FILES_SCHEMA}})

router = create_router("documents")


class _MultilinePathConvertor(PathConvertor):
    regex = "(?s:.+)"  # Starlette's `path` does not match a newline, so it would parse the id "a\n" as "a".


register_url_convertor("multiline_path", _MultilinePathConvertor())

Id = Annotated[str, Path(description="Percent-encoded. May contain slashes and spaces.", examples=["notes/kiln 1"])]


class NewHeading(StrictRequest):
    start: int
    end: int
    level: int


class NewDocument(StrictRequest):
    id: Annotated[str, Field(min_length=1)]
    text: str
    title: str | None = None
    metadata: dict[str, Any] | None = None
    format: TextFormat = Field("text", description="Markdown and HTML are converted to text and headings.")
    headings: list[NewHeading] = Field([], description="The offsets of the headings in `text`, as GET returns them.")

    def to_document(self, document_id: str) -> Document:
        return Document(
            id=document_id,
            text=self.text,
            title=self.title or "",
            metadata=self.metadata or {},
            format=self.format,
            headings=tuple(Heading(**vars(heading)) for heading in self.headings),
        )


class DocumentsRequest(StrictRequest):
    model_config = make_example_config(
        documents=[{"id": "notes/kiln 1", "title": "Kiln", "text": EXAMPLE_CONTEXT, "metadata": {"site": "north"}}]
    )
    documents: Annotated[list[NewDocument], Field(max_length=MAX_DOCUMENTS)]


@router.put("/v1/documents", operation_id="put_documents", response_model=Counts)
async def put_documents(body: DocumentsRequest, request: RequestContext) -> Response:
    """Add documents, or replace them by id. They are durable and searchable when the response is sent."""
    _get_writable_store(request)
    documents = [document.to_document(await request.resolve_id(document.id)) for document in body.documents]
    return await _add_and_embed(request, partial(request.engine.add, documents, embed=False))


@router.post("/v1/files", operation_id="upload_files", response_model=IngestReport, openapi_extra=_UPLOAD_OPENAPI)
async def upload_files(request: RequestContext) -> Response:
    """Index files. One replaces an earlier upload of the same name, and one that cannot be read is in `failures`."""
    _get_writable_store(request)
    async with receive_form(request) as form:
        files = [file for file in form.getlist("files") if isinstance(file, UploadFile) and file.filename]
        if not files or len(files) != len(form.multi_items()):
            raise HTTPException(422, "Send one or more files, each with a file name, in the field `files` only.")
        uploads = [(file.filename or "", file.file) for file in files]
        return await _add_and_embed(request, partial(request.engine.add_uploads, uploads, embed=False))


@router.get("/v1/documents", operation_id="list_documents", response_model=DocumentPage)
async def list_documents(
    request: RequestContext,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 100,
    cursor: Annotated[str, Query(description="The `next_cursor` of the previous page.")] = "",
    filters: Annotated[str, Query(description="A JSON object, like the `filters` of /v1/ask.")] = "",
) -> Response:
    """List documents, without their text. `total` counts the matches on all pages."""
    store = _get_writable_store(request)
    parsed_filters = parse_json(filters.encode(), "The parameter `filters`") if filters else {}
    if not isinstance(parsed_filters, dict):
        raise HTTPException(422, "The parameter `filters` must be a JSON object.")
    get_page = partial(store.list_documents, limit, await request.resolve_id(cursor) or None, parsed_filters or None)
    return request.make_response(await request.run_step(get_page, is_local=True))


@router.get("/v1/documents/{id:multiline_path}", operation_id="get_document", response_model=Document)
async def get_document(id: Id, request: RequestContext) -> Response:
    """Return the stored document. The offsets of answers count code points in its `text`."""
    document = await asyncio.to_thread(request.engine.get, await request.resolve_id(id))
    if document is None:
        raise HTTPException(404, _NOT_FOUND)
    return request.make_response(document)


@router.delete("/v1/documents/{id:multiline_path}", operation_id="delete_document", response_model=Document)
async def delete_document(id: Id, request: RequestContext) -> Response:
    """Delete a document, and return it. A withdrawn document is erased too, with status 204 and no body."""
    _get_writable_store(request)
    document_id = await request.resolve_id(id)

    def pop_document() -> Document | None:
        document: Document | None = request.engine.get(document_id)
        if not request.engine.delete([document_id]).deleted:
            raise HTTPException(404, _NOT_FOUND)
        return document

    document = await request.run_write(pop_document)
    return Response(status_code=204) if document is None else request.make_response(document)


async def _add_and_embed(request: RequestContext, add_documents: Callable[[], Counts]) -> Response:
    """Commit the text, then embed for one step, which is enough for a small write. The rest is left to the embedder."""
    embedder = request.app_state.embedder

    def write() -> Counts:
        counts = add_documents()
        embedder.embed_step()
        return counts

    try:
        return request.make_response(await request.run_write(write))
    finally:
        embedder.wake()


def _get_writable_store(request: RequestContext) -> WritableStore:
    if not isinstance(store := request.engine.get_store(), WritableStore):
        raise HTTPException(403, "The index is read-only and cannot be listed, because an external program owns it.")
    return store
