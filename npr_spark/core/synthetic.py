"""A synthetic Flickr-like data set, with planted tastes for places, topics and looks."""

import numpy as np
import pyarrow as pa

from npr_spark.core.arrays import Array, from_matrix

# Subjects of photos, each with its tags.
TOPICS = [
    "hiking trail mountain backpack summit tent",
    "cycling bicycle helmet race pedal saddle",
    "guitar concert stage band amplifier drums",
    "surfing wave beach surfboard wetsuit ocean",
    "knitting yarn wool needles scarf crochet",
    "coffee espresso cafe mug latte grinder",
    "fishing lake rod trout boat reel",
    "skiing snow slope goggles winter skis",
    "gardening seeds greenhouse soil shovel harvest",
    "astronomy telescope stars moon nebula night",
    "chess board tournament pawn knight clock",
    "baking bread oven flour dough cake",
]
COMMON_TAGS = ["photo", "weekend", "explore", "travel", "canon", "friends", "outdoors", "2014"]
PLACES, LOOKS, CIRCLES = 40, 12, 6


def synthetic_likes(
    users: int = 1891, items: int = 2013, likes: int = 36_827, visual: int = 4096, seed: int = 0
) -> tuple[pa.Table, pa.Table]:
    """Likes and items. The default sizes are those of the NPR paper's small data set.

    Each item has a place, a topic, a look and a circle of fans that no column shows. Each user
    favours a few of each, and likes items in proportion to that and to their appeal.
    """
    rng = np.random.default_rng(seed)
    sizes = (PLACES, len(TOPICS), LOOKS, CIRCLES)
    traits = [rng.integers(size, size=items) for size in sizes]
    tastes = [np.log(rng.dirichlet([1.5 / size] * size, users) + 0.25 / size) for size in sizes]
    appeal = rng.normal(0, 0.7, items)
    activity = rng.lognormal(0, 0.8, users)
    least = min(5, likes // users)
    counts = least + rng.multinomial(likes - least * users, activity / activity.sum())
    liked = []
    for user, count in enumerate(np.minimum(counts, items)):
        fondness = appeal + sum(t[user, trait] for t, trait in zip(tastes, traits, strict=True))
        liked.append(np.argpartition(fondness + rng.gumbel(size=items), -count)[-count:])

    place, topic, look, _ = traits
    position = rng.uniform((28, -122), (48, -72), (PLACES, 2))[place]
    position += rng.normal(0, 0.1, position.shape)
    item_ids = pa.array([f"synthetic-photo-{item:04}" for item in range(items)])
    user_ids = pa.array([f"synthetic-user-{user:04}" for user in range(users)])
    like_columns = {
        "user_id": user_ids.take(np.repeat(np.arange(users), list(map(len, liked)))),
        "item_id": item_ids.take(np.concatenate(liked)),
    }
    item_columns = {
        "item_id": item_ids,
        "latitude": position[:, 0],
        "longitude": position[:, 1],
        "tags": [synthetic_tags(subject, rng) for subject in topic],
        "visual": from_matrix(_visual(look, visual, rng)),
    }
    return pa.table(like_columns), pa.table(item_columns)


def synthetic_tags(topic: int, rng: np.random.Generator) -> list[str]:
    own = rng.choice(TOPICS[topic].split(), 3, replace=False)
    return [*own.tolist(), *rng.choice(COMMON_TAGS, 2, replace=False).tolist()]


def _visual(look: Array, width: int, rng: np.random.Generator) -> Array:
    """Like a network's activations: wide, noisy, and never negative."""
    signal = rng.standard_normal((LOOKS, width), dtype=np.float32)[look]
    return np.maximum(signal + 1.5 * rng.standard_normal(signal.shape, dtype=np.float32), 0).round(
        1
    )
