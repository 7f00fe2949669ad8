//! The loop over entries that every product shares.

use monolayer_core::Float;
use monolayer_core::hardware::prefetch;

/// Entries between two requests to memory: a cache line of `f64`.
const UNROLLED: usize = 8;
/// How many entries early they are asked for. The hardware's own prefetcher stops at each page.
const AHEAD: usize = 512;

/// Visits each place with its value, which is 1 if there are no `values`.
#[inline(always)]
pub(crate) fn stream<P: Copy, T: Float>(places: &[P], values: Option<&[T]>, mut visit: impl FnMut(P, T)) {
    let (chunks, rest) = places.as_chunks::<UNROLLED>();
    let Some(values) = values else {
        for places in chunks {
            prefetch(places.as_ptr().wrapping_add(AHEAD));
            for &place in places {
                visit(place, T::ONE);
            }
        }
        for &place in rest {
            visit(place, T::ONE);
        }
        return;
    };
    let (value_chunks, last_values) = values.as_chunks::<UNROLLED>();
    for (places, values) in chunks.iter().zip(value_chunks) {
        prefetch(places.as_ptr().wrapping_add(AHEAD));
        prefetch(values.as_ptr().wrapping_add(AHEAD));
        for (&place, &value) in places.iter().zip(values) {
            visit(place, value);
        }
    }
    for (&place, &value) in rest.iter().zip(last_values) {
        visit(place, value);
    }
}
