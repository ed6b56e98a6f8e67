"""A synthetic Flickr-like data set, with planted tastes for places, topics and looks."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from npr_spark.core.arrays import Array, from_matrix, to_matrix
from npr_spark.core.pca import principal_axes

# Hobbies, each with its tags. The last two are things that the shop sells.
TOPICS = [
    "hiking trail mountain summit backpack tent",
    "cycling bicycle race pedal helmet saddle",
    "guitar concert stage band amplifier drums",
    "surfing wave beach ocean surfboard wetsuit",
    "knitting wool scarf crochet yarn needles",
    "coffee espresso cafe latte mug grinder",
    "fishing lake trout boat rod reel",
    "skiing snow slope winter goggles skis",
    "gardening greenhouse soil harvest seeds shovel",
    "astronomy stars moon nebula telescope binoculars",
    "chess tournament pawn knight board clock",
    "baking bread dough cake oven flour",
]
SUBJECTS = [(hobby, tag) for hobby, *tags in map(str.split, TOPICS) for tag in tags[-3:]]
COMMON_TAGS = ["photo", "weekend", "explore", "travel", "canon", "friends", "outdoors", "2014"]
PLACES, LOOKS, CIRCLES = 40, 40, 6
PHOTOS_A_USER = 12


def synthetic_likes(
    users: int = 1891, items: int = 2013, likes: int = 36_827, visual: int = 4096, seed: int = 0
) -> tuple[pa.Table, pa.Table]:
    """Return likes and items. The default sizes are those of the NPR paper's small data set.

    Each item has a place, a topic, a look and a circle of fans that no column shows. Each user
    favours a few of each, and likes items in proportion to that and to their appeal.
    """
    rng = np.random.default_rng(seed)
    kinds, tastes = _kinds_and_tastes(rng, users, items)
    appeal = rng.normal(0, 0.7, items)
    activity = rng.lognormal(0, 0.8, users)
    least = min(5, likes // users)
    counts = least + rng.multinomial(likes - least * users, activity / activity.sum())
    liked = []
    for user, count in enumerate(np.minimum(counts, items)):
        fondness = appeal + sum(t[user, kind] for t, kind in zip(tastes, kinds, strict=True))
        liked.append(np.argpartition(fondness + rng.gumbel(size=items), -count)[-count:])

    place, topic, look, _ = kinds
    position = rng.uniform((28, -122), (48, -72), (PLACES, 2))[place]
    position += rng.normal(0, 0.1, position.shape)
    item_ids = pa.array([f"photo-{item:04}" for item in range(items)])
    like_columns = {
        "user_id": _user_ids(users).take(np.repeat(np.arange(users), list(map(len, liked)))),
        "item_id": item_ids.take(np.concatenate(liked)),
    }
    item_columns = {
        "item_id": item_ids,
        "latitude": position[:, 0],
        "longitude": position[:, 1],
        "tags": [_tags(SUBJECTS[subject], rng) for subject in topic],
        "visual": from_matrix(_visual(look, visual, rng)),
    }
    return pa.table(like_columns), pa.table(item_columns)


def synthetic_users(users: int = 1891, items: int = 2013, seed: int = 0) -> pa.Table:
    """Return the users of `synthetic_likes` with the same arguments.

    `home` and `hobby` are drawn in proportion to a user's tastes, and `browser` at random.
    """
    rng = np.random.default_rng(seed)
    _, (places, subjects, *_) = _kinds_and_tastes(rng, users, items)
    home, subject = ((t + rng.gumbel(size=t.shape)).argmax(axis=1) for t in (places, subjects))
    columns = {
        "user_id": _user_ids(users),
        "home": [f"town-{place}" for place in home],
        "hobby": [SUBJECTS[favourite][0] for favourite in subject],
        "browser": rng.choice(list("ABCD"), users),
    }
    return pa.table(columns)


def synthetic_pictures(items: pa.Table) -> Array:
    """Return four coloured pixels for each item, which are alike where the visual vectors are."""
    vectors, _ = to_matrix(items["visual"], len(items["visual"][0]))
    axes = principal_axes(vectors, 2 * 2 * 3)
    assert axes
    colours: Array = vectors @ axes[0] - axes[1]
    return (150 + 100 * np.tanh(colours / colours.std())).astype(np.uint8).reshape(-1, 2, 2, 3)


def synthetic_shop(users: int = 200, seed: int = 0) -> tuple[pa.Table, pa.Table]:
    """Return photos and products. Half of a user's photos show their hobby."""
    rng = np.random.default_rng(seed)
    owner = np.arange(users).repeat(PHOTOS_A_USER)
    hobby = rng.integers(len(TOPICS), size=users)[owner]
    other = rng.integers(len(TOPICS), size=len(owner))
    shown = np.where(rng.random(len(owner)) < 0.5, hobby, other)
    photos = {
        "photo_id": np.arange(len(owner)),
        "user_id": _user_ids(users).take(owner),
        "tags": [_tags(rng.choice(TOPICS[t].split(), 3, replace=False), rng) for t in shown],
    }
    products = [
        {
            "product_id": f"{thing}-{grade}".lower(),
            "title": f"{grade} {thing}",
            "category": f"{hobby.title()} > {thing.title()}",
        }
        for hobby, *things in map(str.split, TOPICS)
        for thing in things[-2:]
        for grade in ("Basic", "Deluxe", "Travel")
    ]
    return pa.table(photos), pa.Table.from_pylist(products)


def _kinds_and_tastes(
    rng: np.random.Generator, users: int, items: int
) -> tuple[list[Array], list[Array]]:
    """Return each item's place, subject, look and circle, and the users' log odds for them."""
    sizes = (PLACES, len(SUBJECTS), LOOKS, CIRCLES)
    kinds = [rng.integers(size, size=items) for size in sizes]
    return kinds, [np.log(rng.dirichlet([1.5 / n] * n, users) + 0.25 / n) for n in sizes]


def _user_ids(users: int) -> pa.Array:
    return pa.array([f"user-{user:04}" for user in range(users)])


def _tags(own: Iterable[str], rng: np.random.Generator) -> list[str]:
    return [*map(str, own), *rng.choice(COMMON_TAGS, 2, replace=False).tolist()]


def _visual(look: Array, width: int, rng: np.random.Generator) -> Array:
    """Return vectors like a network's activations: wide, noisy, and never negative."""
    signal = rng.standard_normal((LOOKS, width), dtype=np.float32)[look]
    noise = 1.5 * rng.standard_normal(signal.shape, dtype=np.float32)
    return np.maximum(signal + noise, 0).round(1)
