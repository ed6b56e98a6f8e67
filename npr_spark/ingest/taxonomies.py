"""Taxonomy files in their publishers' own forms."""

from npr_spark.config.sources import Taxonomy
from npr_spark.products.taxonomy_files import parse_odp, parse_taxonomy_text
from npr_spark.products.trees import TopicTree
from npr_spark.storage.files import located


def read_published_taxonomy(source: Taxonomy) -> TopicTree:
    """The file may be gzipped."""
    filesystem, path = located(str(source.path))
    with filesystem.open_input_stream(path) as stream:
        if source.known_format() == "odp":
            return parse_odp(stream, source.subtree)
        return parse_taxonomy_text(stream.read())
