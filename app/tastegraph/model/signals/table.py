"""The one table of signals. Training, scoring, reasons, the dashboard and the ablation all read it."""

from tastegraph.model.signals import (
    content,
    ease,
    implicit_als,
    network,
    new_items,
    repeats,
    rp3beta,
    sequences,
    softmax_model,
    trending,
    user_traits,
)

SIGNALS = {
    signal.name: signal
    for signal in (
        ease.TAKEN_TOGETHER,
        rp3beta.SHARED_AUDIENCE,
        sequences.COMES_NEXT,
        sequences.COMES_AFTER,
        network.PROPAGATION,
        network.SIMILAR_ITEMS,
        network.SIMILAR_USERS,
        implicit_als.IMPLICIT_ALS,
        softmax_model.SOFTMAX_MODEL,
        content.ITEM_ATTRIBUTES,
        content.ITEM_TEXT,
        user_traits.USER_ATTRIBUTES,
        user_traits.USER_TAGS,
        new_items.LIKELY_AUDIENCE,
        new_items.NEW_ITEM,
        trending.POPULARITY,
        trending.TRENDING,
        repeats.AGAIN,
    )
}
