use std::collections::BTreeMap;

use proptest::prelude::*;
use rawbuf::ErrorKind;
use rawbuf::columns::{Columns, Handle};

type Vertex = ([f32; 3], u8, u16);

fn vertex(seed: u16) -> Vertex {
    ([f32::from(seed); 3], seed as u8, !seed)
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn handles_follow_their_rows_and_never_return(steps in prop::collection::vec((0..20_u8, any::<u16>()), 0..200)) {
        let (mut table, mut model, mut given) = (Columns::<Vertex>::new(), BTreeMap::new(), vec![Handle::from_bits(0)]);
        for (action, seed) in steps {
            let chosen = given[usize::from(seed) % given.len()];
            match action {
                0 => (table.clear(), model.clear()).0,
                1..8 => assert_eq!(table.remove(chosen), model.remove(&chosen)),
                8..10 => assert_eq!(table.replace(chosen, vertex(seed)), model.get_mut(&chosen).map(|row| std::mem::replace(row, vertex(seed)))),
                _ => {
                    let handle = table.push(vertex(seed)).unwrap();
                    assert!(!given.contains(&handle) && Handle::from_bits(handle.to_bits()) == handle);
                    given.push(handle);
                    model.insert(handle, vertex(seed));
                }
            }
            let (positions, kinds, tags) = table.slices();
            let rows = table.handles().iter().enumerate().map(|(index, handle)| (*handle, (positions[index], kinds[index], tags[index])));
            assert_eq!((rows.collect::<BTreeMap<_, _>>(), kinds.len()), (model.clone(), model.len()));
            assert!(given.iter().all(|handle| table.get(*handle) == model.get(handle).copied()));
            assert!(table.is_empty() || (positions.as_ptr().addr() | kinds.as_ptr().addr() | tags.as_ptr().addr()) % 64 == 0);
        }
    }
}

#[test]
fn interleaving_goes_both_ways() {
    let mut table = Columns::<Vertex>::new();
    (0..2000).for_each(|seed| _ = table.push(vertex(seed)).unwrap());
    let (fields, mut bytes) = ([Some(3), None, Some(0)], vec![0xee_u8; 1 + 2000 * 15]);
    table.write_interleaved(&mut bytes, 1, 15, fields).unwrap();
    let row = |seed: u16| {
        [&(!seed).to_ne_bytes()[..], &[0xee], &f32::from(seed).to_ne_bytes().repeat(3)].concat()
    };
    assert_eq!(bytes[1..], (0..2000).flat_map(row).collect::<Vec<_>>());

    assert_eq!(table.extend_interleaved(&bytes, 1, 15, 2000, fields), Ok(2000..4000));
    let (positions, kinds, tags) = table.slices();
    assert!(
        positions[..2000] == positions[2000..]
            && tags[..2000] == tags[2000..]
            && kinds[2000..] == [0; 2000]
    );
}

#[test]
fn a_refusal_changes_nothing() {
    let mut table = Columns::<Vertex>::new();
    table.extend_zeroed(1000).unwrap();
    let mut bytes = vec![1_u8; 15_999];
    for (stride, fields, kind) in [
        (16, [Some(0), Some(12), Some(14)], ErrorKind::OutOfBounds),
        (15, [Some(0), Some(11), None], ErrorKind::Overlap),
        (15, [None, None, Some(14)], ErrorKind::Overlap),
        (15, [Some(usize::MAX), None, None], ErrorKind::Overlap),
    ] {
        assert_eq!(
            table.write_interleaved(&mut bytes, 0, stride, fields).unwrap_err().kind(),
            kind
        );
        assert_eq!(
            table.extend_interleaved(&bytes, 0, stride, 1000, fields).unwrap_err().kind(),
            kind
        );
    }
    assert!(table.extend_zeroed(usize::MAX).is_err());
    assert!(bytes == [1; 15_999] && table.len() == 1000 && table.slices().0.len() == 1000);
}
