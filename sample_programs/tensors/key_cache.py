"""One step of decoding with a cache of keys, in the style of JAX. key_cache.mlir is this model on tensors."""


def remember(cache, key, slot):
    updated = cache.at[slot].set(key)
    evicted = cache[slot].sum()
    return updated, evicted


def decode(cache, x, slot):
    key = x * 2
    updated, evicted = remember(cache, key, slot)
    scores = updated @ x
    return scores, evicted
