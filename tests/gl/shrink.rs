//! Cuts a failing list down to a part that still fails.

/// Leaves out runs of items, from long ones to single ones, for as long as `fails` holds. The result fails, and would
/// not without any one of its items.
pub fn shrink<T: Clone>(mut items: Vec<T>, mut fails: impl FnMut(&[T]) -> bool) -> Vec<T> {
    let mut run = items.len().div_ceil(2).max(1);
    loop {
        let length_before = items.len();
        // From the end, since whatever follows the failure is never needed.
        let mut end = items.len();
        while end > 0 {
            let start = end.saturating_sub(run);
            let shorter = [&items[..start], &items[end..]].concat();
            if fails(&shorter) {
                items = shorter;
            }
            end = start;
        }
        if run == 1 && items.len() == length_before {
            return items;
        }
        run = run.min(items.len()).div_ceil(2).max(1);
    }
}

#[test]
fn only_the_items_that_the_failure_needs_are_kept_and_few_tries_find_them() {
    for needed in [&[][..], &[0], &[2999], &[5, 6, 7], &[17, 1400, 2950]] {
        let mut tries = 0;
        let kept = shrink((0..3000).collect(), |items| {
            tries += 1;
            needed.iter().all(|item| items.contains(item))
        });
        assert_eq!(kept, needed);
        assert!(tries < 100, "{tries} tries for {needed:?}");
    }
}

#[test]
fn an_item_that_is_needed_only_while_an_earlier_one_is_there_goes_too() {
    let fails = |items: &[char]| items.contains(&'x') && (!items.contains(&'(') || items.contains(&')'));
    assert_eq!(shrink("(x)".chars().collect(), fails), ['x']);
}
