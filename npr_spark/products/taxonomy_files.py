"""Topic trees from taxonomy files as their publishers give them."""

import re
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

from npr_spark.category_paths import join_path
from npr_spark.errors import DataError
from npr_spark.products.trees import TopicTree

_CATEGORY_ID = re.compile(r"^(gid://\S+\s+:|\d+\s+[-\u2013])\s+")


def parse_taxonomy_text(content: bytes) -> TopicTree:
    """Return the tree of Shopify's `gid : A > B`, Google's `id - A > B` or bare paths."""
    try:
        lines = [line.strip() for line in content.decode("utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise DataError(f"the taxonomy is not UTF-8 text: {error}") from error
    paths = (_CATEGORY_ID.sub("", line) for line in lines if not line.startswith("#"))
    tree = TopicTree().with_paths(paths)
    if not tree:
        raise DataError("the taxonomy has no categories: expected lines such as 'Pets > Dogs'")
    return tree


def parse_odp(dump: IO[bytes], subtree: str = "Shopping") -> TopicTree:
    """Return the topics below `subtree` in an Open Directory RDF dump, streaming it (§3.2.1).

    A topic is described by its own text and by the titles and summaries of its sites.
    """
    root = f"Top/{subtree.strip('/')}/".replace("Top/Top/", "Top/", 1)
    try:
        tree = TopicTree.from_rows(
            (join_path(topic.removeprefix(root).replace("_", " ").split("/")), text)
            for topic, text in _odp_records(dump)
            if topic.startswith(root)
        )
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # or its encoding
        raise DataError(f"the ODP dump is not well-formed XML: {error}") from error
    if not tree:
        raise DataError(f"the ODP dump has no topics below {root}")
    return tree


def _odp_records(dump: IO[bytes]) -> Iterator[tuple[str, str]]:
    events = ElementTree.iterparse(dump, ("start", "end"))
    _, document = next(events)
    for event, element in events:
        kind = _local(element.tag)
        if event == "end" and kind in ("Topic", "ExternalPage"):
            fields = {_local(child.tag): child.text or "" for child in element}
            attributes = {_local(name): value for name, value in element.items()}
            topic = attributes.get("id") or fields.get("topic", "")
            yield topic.strip(), f"{fields.get('Title', '')} {fields.get('Description', '')}"
            document.clear()


def _local(name: str) -> str:
    """Return a name without its namespace, which differs between the years' dumps."""
    return name.rpartition("}")[2]
