"""The default method: the branch of the tree on which a user's photos agree.

Like Huim it maps terms to topics and lets the hierarchy strengthen what they share. But a term
votes for each photo that has it, takes its sense from the terms beside it, and weighs as much as
it matches any topic at all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import indicator, largest_in_rows
from npr_spark.products.matrices import (
    Floats,
    Indices,
    divide_rows,
    entries,
    from_entries,
    group_totals,
    look_up,
    reciprocal,
    row_maxima,
    sum_rows,
)
from npr_spark.products.mentions import Mentions
from npr_spark.products.methods.votes import Votes
from npr_spark.products.trees import TopicTree

_TOPICS_PER_TERM = 32
_ASSOCIATES_PER_TERM = 4
#: A term's weight grows with its best match, and a little with the breadth of what it matches.
_STRENGTH_POWER, _BREADTH_POWER = 1.5, 0.2
#: A large branch would otherwise win by its size alone.
_SIZE_DISCOUNT = 0.2
#: Cues override a term's usual sense once they are stronger than this.
_CUE_SMOOTHING = 0.005
_OTHER_PHOTO_CUE_WEIGHT = 0.25
#: Keeps one faint link from being a sure sign of a branch.
_LINK_SMOOTHING = 0.05
#: A term whose best vote is less says nothing, however many photos have it.
_MIN_VOTE = 0.004


@dataclass(frozen=True)
class Consensus:
    """Scores topics by the votes of the senses of a user's terms.

    A sense is one term in one top-level branch: `apple` in Food, or `apple` in Electronics.
    """

    terms: list[str]
    #: Terms x terms: what a mention of each term counts for, itself included.
    associates: sparse.csr_array
    #: Terms x senses: the chance of each of a term's senses when nothing cues them.
    priors: sparse.csr_array
    #: Terms x senses: the senses of other terms that each term speaks for.
    cues: sparse.csr_array
    #: Senses x topics: the vote for the topics that match and for their ancestors.
    sense_votes: sparse.csr_array
    #: Topics x topics: 1/h for the ancestor in layer h, or long paths would win by their length.
    lineage: sparse.csr_array

    @classmethod
    def fit(
        cls,
        tree: TopicTree,
        terms: list[str],
        matches: sparse.csr_array,
        associations: sparse.csr_array,
        collocations: sparse.csr_array,
    ) -> Self:
        """Fit from `matches`, terms x topics, and two kinds of link, terms x terms.

        Associations both vote and cue a sense. Collocations only cue.
        """
        strengths = row_maxima(matches)
        # To match a topic is to match each leaf below it.
        reach = divide_rows((matches * tree.sizes).tocsr(), strengths)
        reach = largest_in_rows(reach, _TOPICS_PER_TERM)
        breadths = reach.sum(axis=1)
        weights = strengths**_STRENGTH_POWER * breadths**_BREADTH_POWER

        term, topic, share = entries(divide_rows(reach, breadths))
        senses, sense = np.unique(term * len(tree) + tree.layers[topic, 0], return_inverse=True)
        sense_terms, branches = np.divmod(senses, len(tree))
        chances = np.bincount(sense, share).astype(np.float64)
        priors = from_entries(
            sense_terms, np.arange(len(senses)), chances, (len(terms), len(senses))
        )
        amounts = weights[term] * share / chances[sense]
        votes = from_entries(sense, topic, amounts, (len(senses), len(tree))) @ tree.ancestors

        # `iphone` suggests `apple` and lies in Electronics, so it speaks for that sense of `apple`.
        links = _strongest(associations, strengths).maximum(_strongest(collocations, strengths))
        cue, cued, link = entries(links @ priors.sign())
        in_branch = from_entries(sense_terms, branches, chances, matches.shape)
        # `mac` lies elsewhere, but its other links, `laptop` and `computer`, lie there too.
        others = look_up(links @ in_branch, cue, branches[cued]) - link * chances[cued]
        by_others = others / (links.sum(axis=1)[cue] - link + _LINK_SMOOTHING)
        agreement = np.maximum(look_up(in_branch, cue, branches[cued]), by_others)
        agreement *= cue != sense_terms[cued]

        matched = np.flatnonzero(strengths)
        themselves = indicator(matched, matched, associations.shape)
        associates = themselves.maximum(_strongest(associations, strengths))
        sense_votes = (votes * tree.sizes**-_SIZE_DISCOUNT).tocsr()
        informative = row_maxima(associates @ (priors @ sense_votes)) >= _MIN_VOTE
        return cls(
            terms,
            divide_rows(associates, informative.astype(np.float32)),
            priors,
            from_entries(cue, cued, link**2 * agreement, priors.shape),
            sense_votes,
            (tree.ancestors * reciprocal(tree.ancestors.sum(axis=1))).tocsr(),
        )

    def votes(self, mentions: Mentions) -> Votes:
        """Return n² votes for a term on n photos: a recurring subject beats passing ones."""
        mention, term, weight = entries(self.associates[mentions.terms])
        weight = weight * mentions.weights[mention]
        # Heaviest first, so that a term is worded as the user wrote it, if they did.
        order = np.argsort(-weight, kind="stable")
        mention, term, weight = mention[order], term[order], weight[order]
        keys = mentions.users[mention] * len(self.terms) + term
        _, first, voter = np.unique(keys, return_index=True, return_inverse=True)
        entry, sense, chance = self._senses(mentions, mention, term)
        amounts = (group_totals(voter, weight) * weight)[entry] * chance
        senses = from_entries(voter[entry], sense, amounts, (len(first), self.priors.shape[1]))
        return Votes.cast(mentions, mention[first], senses @ self.sense_votes)

    def scores(self, interests: sparse.csr_array) -> Floats:
        """Return users x topics: the votes for each topic and for its ancestors."""
        return np.asarray(self.lineage @ interests.T.toarray()).T

    def profiles(self, topics: Indices) -> sparse.csr_array:
        return self.lineage[topics]

    def support(self, mentions: Mentions, topics: Indices) -> Floats:
        """Return what each mention gives to its user's topic, before any cue."""
        terms, term = np.unique(mentions.terms, return_inverse=True)
        given = (self._usual_votes[terms] @ self.lineage[topics].T).toarray()
        return given[term, mentions.users] * mentions.weights

    @cached_property
    def _usual_votes(self) -> sparse.csr_array:
        return self.associates @ (self.priors @ self.sense_votes)

    def _senses(
        self, mentions: Mentions, mention: Indices, terms: Indices
    ) -> tuple[Indices, Indices, Floats]:
        """Return each term's senses with their chances, given the cues on its photo and page."""
        entry, sense, prior = entries(self.priors[terms])
        cues = self.cues[mentions.terms]

        def cued_within(groups: Indices) -> Floats:
            totals = sum_rows(cues, groups, groups.max(initial=0) + 1)
            totals.sort_indices()  # Or each look-up scans its row.
            return look_up(totals, groups[mention[entry]], sense)

        on_photo, on_page = cued_within(mentions.photos), cued_within(mentions.users)
        context = on_photo + _OTHER_PHOTO_CUE_WEIGHT * on_page
        chance = prior * (_CUE_SMOOTHING + context)
        return entry, sense, chance / group_totals(entry, chance)


def _strongest(links: sparse.csr_array, strengths: Floats) -> sparse.csr_array:
    """Return each term's few links that are both close and to a good match for some topic."""
    return links * largest_in_rows((links * strengths).tocsr(), _ASSOCIATES_PER_TERM).sign()
