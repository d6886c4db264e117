//! Comparing two collections whose items have keys, which is what every typed diff comes down to.

use std::collections::{BTreeMap, VecDeque};

/// What became of one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference<K, V> {
    /// Only the new collection has it.
    Added(K, V),
    /// Only the old collection has it.
    Removed(K, V),
    /// Both have it: the key, the old value and the new one. The values may be equal.
    Kept(K, V, V),
}

/// Pairs the items of two collections by key, in key order. Items that share a key pair up in their own order.
pub fn compare_keyed<K: Ord + Clone, V>(
    old: impl IntoIterator<Item = (K, V)>,
    new: impl IntoIterator<Item = (K, V)>,
) -> Vec<Difference<K, V>> {
    let mut sides = BTreeMap::<K, (VecDeque<V>, VecDeque<V>)>::new();
    for (key, value) in old {
        sides.entry(key).or_default().0.push_back(value);
    }
    for (key, value) in new {
        sides.entry(key).or_default().1.push_back(value);
    }
    let pairs = sides.into_iter().flat_map(|(key, (mut old, mut new))| {
        std::iter::from_fn(move || match (old.pop_front(), new.pop_front()) {
            (Some(old), Some(new)) => Some(Difference::Kept(key.clone(), old, new)),
            (Some(old), None) => Some(Difference::Removed(key.clone(), old)),
            (None, Some(new)) => Some(Difference::Added(key.clone(), new)),
            (None, None) => None,
        })
    });
    pairs.collect()
}

#[cfg(test)]
mod tests {
    use super::{Difference::*, *};

    #[test]
    fn repeated_keys_pair_in_order() {
        let found = compare_keyed([("b", 1), ("a", 2), ("b", 3)], [("c", 4), ("b", 5)]);
        assert_eq!(found, [Removed("a", 2), Kept("b", 1, 5), Removed("b", 3), Added("c", 4)]);
    }
}
