"""Lexical, dense and hybrid retrieval, with convex score fusion."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from askspan.errors import InputError
from askspan.retriever.encoder import Encoder
from askspan.runtime import hub
from askspan.runtime.inference import InferenceTask
from askspan.store.protocol import IndexReader, PartiallyEmbeddedReader, Scores, Store, search_dense
from askspan.types import Filters, Hit, RetrieverName

FUSION_DEPTH = 30
"""The minimum number of passages requested from each retriever."""
LEXICAL_WEIGHT = 0.35


@dataclass(frozen=True, slots=True)
class FusedHit:
    """A hit with each retriever's normalized score: 1 for its top hit, and 0 if it did not run."""

    hit: Hit
    lexical: float
    dense: float
    fused: float
    cosine: float | None
    """Set only for the default encoder, since the scale of cosines differs between encoders."""


def retrieve(
    store: Store,
    get_encoder: Callable[[str], Encoder],
    query: str,
    k: int,
    filters: Filters | None,
    retriever: RetrieverName | None = None,
    bm25_only_score_ratio: float = 0.0,
) -> InferenceTask[list[FusedHit]]:
    """Return the top `k` passages for a normalized `query`. The default is hybrid, or lexical without vectors.

    Dense retrieval is skipped if BM25 fills its depth with a second score below `bm25_only_score_ratio` of its first.
    """
    depth = max(k, FUSION_DEPTH)
    with store.view() as view:
        if view.encoder is None and retriever in ("dense", "hybrid"):
            raise InputError(f"A {retriever} search needs vectors, and this index has none. See `askspan embed`.")
        bm25 = view.lexical(query, depth, filters) if retriever != "dense" else {}
        top_scores = list(bm25.values())
        is_bm25_only = len(top_scores) == depth and top_scores[1] < bm25_only_score_ratio * top_scores[0]
        cosines: Scores = {}
        if view.encoder is not None and retriever != "lexical" and not is_bm25_only:
            encoder = get_encoder(view.encoder)
            encoder.check_index(store)
            vector = yield from encoder.embed_query(query)
            cosines = _impute_unembedded(view, (yield from search_dense(view, vector, depth, filters)), bm25)
        keys = list({**bm25, **cosines})
        lexical = _normalize_bm25(bm25, keys, depth)
        dense = _normalize_cosines(cosines, keys) if cosines else dict.fromkeys(keys, 0.0)
        weight = 0.0 if retriever == "dense" else LEXICAL_WEIGHT if cosines else 1.0
        fused = {key: weight * lexical[key] + (1 - weight) * dense[key] for key in keys}
        scores = fused if weight == LEXICAL_WEIGHT else cosines or bm25
        top_keys = sorted(keys, key=scores.__getitem__, reverse=True)[:k]
        hits = {key: Hit.from_passage(p, scores[key]) for key, p in zip(top_keys, view.passages(top_keys), strict=True)}
        min_cosine = min(cosines.values()) if cosines and view.encoder == hub.ENCODER else None
    return [
        FusedHit(
            hit, lexical[key], dense[key], fused[key], None if min_cosine is None else cosines.get(key, min_cosine)
        )
        for key, hit in hits.items()
    ]


def _impute_unembedded(view: IndexReader, cosines: Scores, bm25: Scores) -> Scores:
    """Give each BM25 hit that has no vector yet the cosine of the dense hit at the same rank.

    Its absence from `cosines` says nothing about it, so it must not be scored as a dense miss.
    """
    if not cosines or not isinstance(view, PartiallyEmbeddedReader) or not (keys := view.select_unembedded(bm25)):
        return cosines
    ranked = list(cosines.values())
    return {**cosines, **{key: ranked[min(rank, len(ranked) - 1)] for rank, key in enumerate(bm25) if key in keys}}


def _normalize_bm25(scores: Scores, keys: list[Hashable], depth: int) -> dict[Hashable, float]:
    """Divide by the top score. A key missing from a full list is imputed a score just below the last."""
    top_score = max(scores.values(), default=1.0)
    imputed = min(scores.values()) * 0.8 if len(scores) == depth else 0.0
    return {key: scores.get(key, imputed) / top_score for key in keys}


def _normalize_cosines(cosines: Scores, keys: list[Hashable]) -> dict[Hashable, float]:
    """Use ratios of cosine distances, which also separate the hits of encoders whose cosines are all near 1."""
    min_distance = max(1 - max(cosines.values()), 0.02)
    imputed = min(cosines.values()) - min_distance * 0.05
    return {key: (min_distance / max(1 - cosines.get(key, imputed), min_distance)) ** 1.5 for key in keys}
