"""The engine, a facade that every interface and benchmark calls."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, Unpack, cast

from askspan.answering.executor import get_concurrency, run_task, run_tasks
from askspan.answering.request import AskOptions, ClassificationOptions, ReadOptions, RequestConfig
from askspan.answering.tasks import Trace, search_index
from askspan.errors import InputError, StoreError, UnavailableError
from askspan.index_build import indexer, ingest
from askspan.index_build.report import IngestReport
from askspan.registry import ModelRegistry
from askspan.retriever.encoder import Encoder
from askspan.rewriting.rewriter import QueryRewriter
from askspan.routing import QuestionRouter
from askspan.runtime import hub
from askspan.runtime.session import resolve_device_and_precision
from askspan.skills.experts import ExpertRegistry
from askspan.skills.outputs import Choice, ClassificationResult, Verdict, YesNo
from askspan.skills.selector import Selector
from askspan.skills.task import Task
from askspan.store.factory import create_store, open_store
from askspan.store.manifest import Manifest
from askspan.store.protocol import Store
from askspan.types import Answer, Counts, Document, Filters, Hit, ImageKind, Mode, Passage, RetrieverName, Settings

if TYPE_CHECKING:
    from askspan.skills.visual.image_input import ImageSource


class Engine:
    """Answers questions from an index or from a given context. Thread-safe.

    For `choose`, `yes_no` and `check`, a `context` of None retrieves from the index, and "" is closed book.
    """

    def __init__(self, store: Store | None = None, settings: Settings | None = None) -> None:
        self.store = store
        self.settings = settings or Settings()
        self.device, self.precision = resolve_device_and_precision(self.settings)
        self.concurrency = get_concurrency(self.device)
        """The number of concurrent callers that saturates the device."""
        self.models = ModelRegistry(self.settings)
        self.experts = ExpertRegistry(self.models)
        if self.settings.graph:
            self.experts.get_graph_reasoner()  # Fail now if the directory is not a graph.
        self.selector = Selector.load(Path(self.settings.selector)) if self.settings.selector else None
        self.rewriter = QueryRewriter(self.settings.synonyms)
        self._index_info: dict[str, Any] | None = None

    def with_store(self, store: Store | None) -> Self:
        """Return an engine on `store` that shares this one's models."""
        engine = copy(self)
        engine.store, engine._index_info = store, None
        return engine

    def ask(self, question: str, **options: Unpack[AskOptions]) -> Answer:
        """Answer a question from the index."""
        return self.ask_many([question], **options)[0]

    def ask_many(self, questions: Iterable[str], **options: Unpack[AskOptions]) -> list[Answer]:
        """Answer questions from the index as one batch. Each answer equals that of `ask`."""
        return [trace.answer for trace in self.trace_many(questions, **options)]

    def trace(self, question: str, **options: Unpack[AskOptions]) -> Trace:
        """Answer a question from the index, and report the passages that were retrieved and read."""
        return self.trace_many([question], **options)[0]

    def trace_many(self, questions: Iterable[str], **options: Unpack[AskOptions]) -> list[Trace]:
        if isinstance(questions, str):
            raise InputError("`questions` must be a list of texts, got a single string.")
        request, store = RequestConfig(**options), self.get_store()
        info = self._index_info = self._index_info or store.info()
        return run_tasks((self._router.ask(question, store, info, request) for question in questions), self.device)

    def read(self, question: str, context: str, **options: Unpack[ReadOptions]) -> Answer:
        """Answer a question from `context`."""
        return self.read_many([(question, context)], **options)[0]

    def read_many(self, pairs: Iterable[tuple[str, str]], **options: Unpack[ReadOptions]) -> list[Answer]:
        """Answer (question, context) pairs as one batch."""
        request = RequestConfig(**options)
        return run_tasks((self._router.read(question, context, request) for question, context in pairs), self.device)

    def read_span(self, question: str, context: str, **options: Unpack[ReadOptions]) -> Answer:
        """Call `read` with `kind="span"`."""
        return self.read(question, context, **options | {"kind": "span"})

    def ask_image(
        self, question: str, image: ImageSource, *, image_kind: ImageKind | None = None, **options: Unpack[ReadOptions]
    ) -> Answer:
        """Answer a question about a photograph or a picture of a page. By default `image_kind` is detected."""
        return self.ask_image_many([question], image, image_kind=image_kind, **options)[0]

    def ask_image_many(
        self,
        questions: Iterable[str],
        image: ImageSource,
        *,
        image_kind: ImageKind | None = None,
        **options: Unpack[ReadOptions],
    ) -> list[Answer]:
        """Answer several questions about one image, which is encoded once."""
        from askspan.skills.visual.answering import answer_from_image

        request = RequestConfig(**options)
        return answer_from_image(self.models, self._router.read, list(questions), image, request, image_kind)

    def search(
        self,
        query: str,
        *,
        top_k: int = 10,
        retriever: RetrieverName | None = None,
        rerank: bool = False,
        filters: Filters | None = None,
    ) -> list[Hit]:
        """Return the top passages. The default `retriever` is hybrid, or lexical if the index has no vectors."""
        store = self.get_store()
        query = self.rewriter.apply_synonyms(store, query, filters) or query
        return run_task(search_index(self.models, store, query, top_k, filters, retriever, rerank=rerank))

    def choose(
        self, question: str, options: Sequence[str], context: str | None = None, **rest: Unpack[ClassificationOptions]
    ) -> Choice:
        """Choose one of `options`, independently of their order."""
        if isinstance(options, str):
            raise InputError("`options` must be a list of texts, got a single string.")
        return cast(Choice, self.decide(Task("choice", question, choices=tuple(options)), context, **rest))

    def yes_no(self, question: str, context: str | None = None, **options: Unpack[ClassificationOptions]) -> YesNo:
        """Answer a yes/no question."""
        return cast(YesNo, self.decide(Task("yes-no", question), context, **options))

    def check(self, claim: str, context: str | None = None, **options: Unpack[ClassificationOptions]) -> Verdict:
        """Classify a claim as supported, refuted or unknown."""
        return cast(Verdict, self.decide(Task("claim", claim), context, **options))

    def decide(self, task: Task, context: str | None, **options: Unpack[ClassificationOptions]) -> ClassificationResult:
        """Answer a yes/no, choice or claim `task`."""
        if context is None and self.store is None and self.settings.graph and task.format == "choice":
            context = ""  # The graph is the only evidence.
        request, source = RequestConfig(**options), self.get_store() if context is None else context
        return run_task(self._router.classify(task, source, request))

    def add(self, documents: Iterable[Document], *, embed: bool = True) -> Counts:
        """Add documents, or replace them by id. They are durable when this returns.

        With `embed=False`, new passages get their vectors from `embed_pending`.
        """
        return indexer.add_documents(self.get_store(), documents, self._get_index_encoder() if embed else None)

    def add_files(self, paths: str | Path | Iterable[str | Path], **options: Any) -> IngestReport:
        """Index files and directories, like `askspan index`. `options` are those of `ingest.add_files`."""
        return ingest.add_files(self.get_store(), paths, self._get_index_encoder(), **options)

    def add_uploads(self, uploads: Iterable[tuple[str, BinaryIO]], *, embed: bool = True) -> IngestReport:
        """Index (file name, content) pairs, replacing earlier uploads of the same names."""
        return ingest.add_uploads(self.get_store(), uploads, self._get_index_encoder() if embed else None)

    def embed_pending(self, max_seconds: float = 1.0) -> int:
        """Embed passages that have no vector for about `max_seconds`, and return how many remain."""
        return indexer.embed_pending(self.get_store(), self.models.get_encoder, max_seconds)

    def delete(self, ids: Iterable[str]) -> Counts:
        return indexer.delete_documents(self.get_store(), ids)

    def get(self, document_id: str) -> Document | None:
        return self.get_store().get(document_id)

    def info(self) -> dict[str, Any]:
        return self.get_store().info()

    def get_store(self) -> Store:
        """Return the store, or raise InputError if the engine has none."""
        if self.store is None:
            raise InputError("There is no index. Open one with --index, or give a context to read.")
        return self.store

    def warm(self, mode: Mode = "balanced") -> None:
        """Load and run every model that a span question may need in `mode`, and with a graph the skills model."""
        question, passage = "Who lit the kiln?", Passage(document_id="", title="", text="Oda Brenn lit it.", start=0)
        for text in (question, question.lower()):  # Only the second runs the adapted layers.
            self.read(text, passage.text, mode=mode)
        if self.store is not None:
            with suppress(UnavailableError):  # An unavailable cluster may recover before the first question.
                self.search(question, top_k=1)
            run_task(self.models.get_reranker().score(question, [passage] * 3))
        if self.settings.graph:
            self.warm_skills()

    def warm_skills(self) -> None:
        """Load and run the skills model, which otherwise loads at its first use."""
        self.yes_no("Was the kiln lit?", "Oda Brenn lit the kiln.")

    def close(self) -> None:
        if self.store is not None:
            self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _get_index_encoder(self) -> Encoder | None:
        return self.models.get_encoder(name) if (name := self.info().get("encoder")) else None

    @property
    def _router(self) -> QuestionRouter:
        return QuestionRouter(self.models, self.experts, self.selector, self.rewriter)


def open(path: str | Path | None = None, **settings: Any) -> Engine:
    """Open an engine on the index at `path`, or on no index. `settings` are the fields of `askspan.Settings`."""
    engine = Engine(None, Settings(**settings))
    if path is not None:
        engine.store = open_store(path, engine.device)
        requested = engine.settings.encoder
        if requested and (actual := engine.info().get("encoder")) not in (None, hub.get_canonical_name(requested)):
            engine.close()
            raise StoreError(
                f"The index's vectors were made by {actual}, and cannot be searched with {requested}. "
                f"To change encoder, run: askspan embed --encoder {requested}"
            )
    return engine


def create(
    path: str | Path, *, dense: bool = True, stemmer: str = "english", cluster: str | None = None, **settings: Any
) -> Engine:
    """Create an empty index and open an engine on it. Without `dense` it has no vectors. `cluster` is `URL/NAME`."""
    engine = Engine(None, Settings(**settings))
    manifest = Manifest(stemmer=stemmer)
    if dense:
        encoder = engine.models.get_encoder(hub.get_canonical_name(engine.settings.encoder or hub.ENCODER))
        manifest = Manifest(stemmer=stemmer, encoder=encoder.name, width=encoder.dimension, pooling=encoder.pooling)
    if cluster:
        from askspan.store.cluster_factory import create_cluster_store

        engine.store = create_cluster_store(Path(path).expanduser(), cluster, manifest)
    else:
        engine.store = create_store(path, manifest, engine.device)
    return engine
