"""The relation types that the network has embeddings for."""

from askspan.skills.graph.names import split_relation

CONCEPTNET_RELATIONS = """
    Antonym AtLocation CapableOf Causes CausesDesire CreatedBy DefinedAs DerivedFrom Desires DistinctFrom Entails
    EtymologicallyDerivedFrom EtymologicallyRelatedTo FormOf HasA HasContext HasFirstSubevent HasLastSubevent
    HasPrerequisite HasProperty HasSubevent InstanceOf IsA LocatedNear MadeOf MannerOf MotivatedByGoal NotCapableOf
    NotDesires NotHasProperty PartOf ReceivesAction RelatedTo SimilarTo SymbolOf Synonym UsedFor DBpedia
""".split()  # noqa: SIM905
CUSTOM_RELATION_TYPE = len(CONCEPTNET_RELATIONS)
"""The type of all other relations. The network tells them apart by the relevance of their names."""
RELATION_TYPE_COUNT = CUSTOM_RELATION_TYPE + 1

_TYPES = {name.lower(): index for index, name in enumerate(CONCEPTNET_RELATIONS)}


def get_relation_type(relation: str) -> int:
    """Return the type of the relation name. ConceptNet's relations from DBpedia share one type."""
    key = "".join(split_relation(relation))
    return _TYPES.get("dbpedia" if key.startswith("dbpedia") else key, CUSTOM_RELATION_TYPE)
