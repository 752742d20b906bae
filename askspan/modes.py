"""The thresholds and budgets of each mode. A ratio is relative to the best sentence or passage."""

import math
from dataclasses import dataclass

from askspan.types import Mode

MAX_SMALL_INDEX_PASSAGES = 10_000
"""An index of at most this size is taken for a user's own files, whose wording differs from that of questions."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadConfig:
    """The approximations allowed in reading one passage."""

    escalation_threshold: float
    """The verifier runs another stage if that is predicted to change the answer's probability by this much."""
    sentence_filter_ratio: float = 0.0
    """Sentences below this ratio of lexical probability are not read."""
    sentence_pruning_ratio: float = 0.0
    """Sentences below this ratio of probability after the lower layers skip the upper layers."""
    use_pruned_layers: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class CascadeConfig:
    """When the cascade reranks, reads and stops. Probabilities are normalized over the retrieved passages."""

    bm25_only_score_ratio: float
    """Dense retrieval is skipped if BM25's second score is below this ratio of its first."""
    min_rerank_probability: float
    skip_rerank_probability: float
    """A passage with this probability is read with no further reranking."""
    min_read_probability: float
    """Applies from the second read on."""
    max_passages_read: int


@dataclass(frozen=True, slots=True, kw_only=True)
class EvidenceConfig:
    """How many passages a yes/no question, a choice or a claim is evaluated on."""

    max_passages_reranked: int
    max_passages_read: int
    early_exit_confidence: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ModeConfig:
    cascade: CascadeConfig
    passage_read: ReadConfig
    """For a retrieved passage. Escalation is rarer, since another passage may resolve the uncertainty."""
    min_filtered_logit: float
    """In a small index, a passage is read again without the sentence filter if its best span's logit is below this."""
    context_read: ReadConfig
    """For the context given to `read`, whose sentences are never filtered."""
    evidence: EvidenceConfig
    ask_threshold: float
    """Chosen on the fit questions, to answer four in five and abstain on most of the unanswerable ones."""
    read_threshold: float = 0.5


_FITTED_PASSAGE_READ = ReadConfig(escalation_threshold=0.3, sentence_filter_ratio=0.06, sentence_pruning_ratio=0.07)
"""The passage scorers are fitted on passages that are read in this way."""

MODE_CONFIGS: dict[Mode, ModeConfig] = {
    "fast": ModeConfig(
        cascade=CascadeConfig(
            bm25_only_score_ratio=0.8,
            min_rerank_probability=1.0,
            skip_rerank_probability=0.0,
            min_read_probability=0.17,
            max_passages_read=3,
        ),
        passage_read=ReadConfig(
            escalation_threshold=1.0, sentence_filter_ratio=0.1, sentence_pruning_ratio=0.1, use_pruned_layers=True
        ),
        min_filtered_logit=-math.inf,
        context_read=ReadConfig(escalation_threshold=0.25, sentence_pruning_ratio=0.1, use_pruned_layers=True),
        evidence=EvidenceConfig(max_passages_reranked=2, max_passages_read=1, early_exit_confidence=0.0),
        ask_threshold=0.45,
    ),
    "balanced": ModeConfig(
        cascade=CascadeConfig(
            bm25_only_score_ratio=0.8,
            min_rerank_probability=0.2,
            skip_rerank_probability=0.45,
            min_read_probability=0.11,
            max_passages_read=5,
        ),
        passage_read=_FITTED_PASSAGE_READ,
        min_filtered_logit=0.5,
        context_read=ReadConfig(escalation_threshold=0.15, sentence_pruning_ratio=0.03),
        evidence=EvidenceConfig(max_passages_reranked=4, max_passages_read=2, early_exit_confidence=0.85),
        ask_threshold=0.45,
    ),
    "accurate": ModeConfig(
        cascade=CascadeConfig(
            bm25_only_score_ratio=0.0,
            min_rerank_probability=0.03,
            skip_rerank_probability=0.9,
            min_read_probability=0.04,
            max_passages_read=5,
        ),
        passage_read=_FITTED_PASSAGE_READ,
        min_filtered_logit=0.5,
        context_read=ReadConfig(escalation_threshold=0.04),
        evidence=EvidenceConfig(max_passages_reranked=10, max_passages_read=4, early_exit_confidence=1.0),
        ask_threshold=0.45,
    ),
}
