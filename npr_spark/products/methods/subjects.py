"""Users with several hobbies: finds each, and gives it its turns in the list."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from npr_spark.products.candidates import Candidates
from npr_spark.products.matrices import Floats, Indices, sum_rows
from npr_spark.products.mentions import Mentions
from npr_spark.products.methods.consensus import Consensus

_MAX_SUBJECTS = 3
#: A photo is of a subject if it gives it this share of what the user's most telling photo does.
_ON_SUBJECT = 0.25
#: A further subject needs so many photos, and these shares of the first one's photos and score.
_MIN_PHOTOS, _MIN_PHOTO_SHARE, _MIN_SCORE_SHARE = 3, 0.4, 0.3


class Subject(NamedTuple):
    """One hobby of a user: the score of every topic, and the number of photos that show it."""

    scores: Floats
    photos: int


def find_subjects(
    method: Consensus, mentions: Mentions, scores: Floats
) -> dict[int, list[Subject]]:
    """Return the subjects of the users who have more than one, given users x topics.

    The photos of the best topic are set aside and the others vote again. So two senses of one
    tag are not two subjects.
    """
    first_scores, best = scores, scores.max(axis=1)
    first_photos, rest = _set_aside(method, mentions, scores)
    needed = np.maximum(_MIN_PHOTOS, _MIN_PHOTO_SHARE * first_photos)
    found: dict[int, list[Subject]] = {}
    for _ in range(_MAX_SUBJECTS - 1):
        # Most users have no term left that recurs, and need no second vote.
        pairs, counts = np.unique(rest.users * len(method.terms) + rest.terms, return_counts=True)
        owners = pairs // len(method.terms)
        users = np.unique(owners[counts >= needed[owners] / 2])
        if not len(users):
            break
        rest = rest.where(np.isin(rest.users, users))
        own = replace(rest, users=users.searchsorted(rest.users))
        votes = method.votes(own)
        scores = method.scores(sum_rows(votes.vectors, votes.users, len(users)))
        photos, own = _set_aside(method, own, scores)
        clear = (photos >= needed[users]) & (scores.max(axis=1) > _MIN_SCORE_SHARE * best[users])
        for row in np.flatnonzero(clear):
            user = int(users[row])
            first = Subject(first_scores[user], first_photos[user])
            found.setdefault(user, [first]).append(Subject(scores[row], photos[row]))
        rest = replace(own, users=users[own.users]).where(clear[own.users])
    return found


def interleaved_scores(subjects: list[Subject], candidates: Candidates, k: int) -> Floats:
    """Return topic scores that share a list among subjects by their photos (Sainte-Laguë)."""
    ranking = np.zeros_like(subjects[0].scores)
    scale = subjects[0].scores.max() / max(subject.photos for subject in subjects)
    for scores, photos in subjects:
        topics = np.fromiter(islice(candidates.best_topics(scores, k), k), np.int64)
        turns = scale * photos / (2 * np.arange(len(topics)) + 1)
        ranking[topics] = np.maximum(ranking[topics], turns)
    return ranking


def _set_aside(method: Consensus, mentions: Mentions, scores: Floats) -> tuple[Indices, Mentions]:
    """Return each user's number of photos of their best topic, and the mentions on the others."""
    _, first, photo = np.unique(mentions.photos, return_index=True, return_inverse=True)
    support = np.bincount(photo, method.support(mentions, scores.argmax(axis=1)))
    owners, most = mentions.users[first], np.zeros(len(scores))
    np.maximum.at(most, owners, support)
    of_subject = support > _ON_SUBJECT * most[owners]
    counts = np.bincount(owners[of_subject], minlength=len(scores))
    return counts, mentions.where(~of_subject[photo])
