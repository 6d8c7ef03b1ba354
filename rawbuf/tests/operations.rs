//! Messages and edges that the fuzz models do not pin down.

#![cfg(feature = "std")]

use std::io::{Read, Seek, SeekFrom, Write};
use std::mem::MaybeUninit;
use std::ptr;

use rawbuf::marshal::{self, Arena, Bool32};
use rawbuf::{
    Cursor, DataBuffer, Error, ErrorKind, Pitched, RawBuffer, ReadOnlyBuffer, SafeRawBuffer,
    WriteOnlyBuffer, align,
};

#[track_caller]
fn message<T>(result: Result<T, Error>) -> String {
    result.err().expect("an error").to_string()
}

#[test]
fn errors_carry_their_numbers() {
    let mut buffer = SafeRawBuffer::zeroed(64).unwrap();
    let wraps = usize::MAX / 8 + 2;
    assert_eq!(
        message(buffer.view::<u64>(0, wraps)),
        format!("cannot view {wraps} items of 8 bytes at offset 0: the buffer holds 64")
    );
    assert!(message(buffer.view::<u64>(1, 1)).ends_with("not aligned to 8"));
    assert_eq!(
        message(buffer.gather(4, 32, &mut [0_u32; 3])),
        "cannot read 3 items of 4 bytes, 32 apart, at offset 4: the buffer holds 64"
    );
    assert!(message(buffer.scatter(0, 2, &[0_u32; 3])).contains("4 bytes only 2 apart"));
    assert!(message(buffer.swap_within(0..8, 4)).contains("8 bytes at offsets 0 and 4"));

    let mut data = DataBuffer::<[u8; 3]>::zeroed(3).unwrap();
    assert_eq!(
        message(data.write_slice(2, &[[0; 3]; 2])),
        "cannot write 2 elements at index 2: there are 3"
    );
    assert_eq!(message(data.cast::<u16>()), "9 bytes are not a whole number of 2-byte elements");
    assert!(message(data.resize(usize::MAX / 2)).contains("items of 3 bytes"));
}

#[test]
fn a_view_checks_the_address_and_not_the_offset() {
    let mut buffer = SafeRawBuffer::zeroed(64).unwrap();
    let mut odd = buffer.slice_mut(1..).unwrap();
    assert_eq!(odd.view::<u64>(0, 1).unwrap_err().kind(), ErrorKind::Misaligned);
    assert_eq!(odd.view::<u64>(0, 0), Ok(&[][..]));
    odd.view_mut::<u64>(7, 2).unwrap()[1] = 5;
    assert_eq!(buffer.read::<u64>(16), Ok(5));
}

#[test]
fn a_data_buffer_iterates_compares_and_becomes_bytes() {
    let mut data = DataBuffer::from_slice(&[1_u16, 2]).unwrap();
    for item in &mut data {
        *item *= 0x101;
    }
    assert_eq!(data, DataBuffer::from(vec![0x101, 0x202]));
    assert_eq!((&data).into_iter().collect::<Vec<_>>(), [&0x101, &0x202]);
    assert_eq!(data.into_buffer(), [1, 1, 2, 2]);
}

#[test]
fn the_last_row_needs_no_padding() {
    let mut texture = *b"..........";
    let shape = Pitched::new(3, 2).source(1, 3).destination(0, 4);
    WriteOnlyBuffer::pin(&mut texture).copy_pitched(b"-ab-cd-ef", shape).unwrap();
    assert_eq!(&texture, b"ab..cd..ef");
}

#[test]
fn uninitialized_memory_is_written_by_every_path() {
    let mut bytes = Vec::<u8>::with_capacity(400);
    let mut upload = WriteOnlyBuffer::uninit(&mut bytes.spare_capacity_mut()[..400]);
    upload.stream_slice(0, &[1_u8; 201]).unwrap();
    upload.device_write(201, &[2_u8; 99]).unwrap();
    upload.device_fill(300.., 3).unwrap();
    assert_eq!(format!("{upload:?}"), "WriteOnlyBuffer(400 bytes)");
    // SAFETY: all 400 bytes were just written.
    unsafe { bytes.set_len(400) };
    assert_eq!(bytes, [&[1; 201][..], &[2; 99], &[3; 100]].concat());
    assert_eq!(WriteOnlyBuffer::uninit(&mut [MaybeUninit::<u32>::uninit(); 3]).len(), 12);
}

#[test]
fn debug_is_hex() {
    let buffer = ReadOnlyBuffer::pin(b"rawbuf\0\x01\x02\x03\xfe\xff 123456");
    assert_eq!(format!("{buffer:.3?}"), "ReadOnlyBuffer(19 bytes) 72 61 77 ...");
    assert_eq!(
        format!("{buffer:#.18?}"),
        "ReadOnlyBuffer(19 bytes)\n\
         00000000  72 61 77 62 75 66 00 01 02 03 fe ff 20 31 32 33  rawbuf...... 123\n\
         00000010  34 35                                            45\n\
         ... 1 more"
    );
    assert!(format!("{:#?}", SafeRawBuffer::zeroed(1 << 20).unwrap()).len() < 2000);
}

#[test]
fn rounding_to_an_alignment() {
    assert_eq!([0, 1, 16, 17].map(|value| align::up(value, 16).unwrap()), [0, 16, 16, 32]);
    assert_eq!([0, 15, 16, 17].map(|value| align::down(value, 16).unwrap()), [0, 0, 16, 16]);
    assert_eq!(align::up(usize::MAX - 15, 16), Ok(usize::MAX - 15));
    assert!(
        align::up(usize::MAX - 14, 16).is_err()
            && align::up(1, 0).is_err()
            && align::down(1, 24).is_err()
    );
}

#[test]
fn the_cursor_is_a_stream() {
    let mut memory = [0_u8; 8];
    let mut writer = Cursor::new(WriteOnlyBuffer::pin(&mut memory));
    write!(writer, "abc{}", 123).unwrap();
    assert_eq!(writer.write_all(b"xyz").unwrap_err().kind(), std::io::ErrorKind::WriteZero);
    assert_eq!((writer.write(b"xyz").unwrap(), writer.write(b"z").unwrap()), (2, 0));

    let mut reader = Cursor::new(&memory);
    assert_eq!(reader.seek(SeekFrom::End(-5)).unwrap(), 3);
    assert_eq!(
        reader.seek(SeekFrom::End(1)).unwrap_err().to_string(),
        "cannot seek to offset 9: the buffer holds 8"
    );
    assert_eq!(
        reader.read_exact(&mut [0; 6]).unwrap_err().kind(),
        std::io::ErrorKind::UnexpectedEof
    );
    assert!(reader.read_value::<bool>().is_err() && reader.read_vec::<u64>(usize::MAX).is_err());
    assert_eq!(std::io::read_to_string(reader).unwrap(), "123xy");
}

#[test]
fn elements_of_size_zero_and_of_large_alignment() {
    let mut units = DataBuffer::<()>::zeroed(usize::MAX - 1).unwrap();
    assert!(units.push(()).is_ok() && units.push(()).is_err());
    assert_eq!((units.len(), units.as_bytes().len(), units.read(7)), (usize::MAX, 0, Ok(())));

    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C, align(256))]
    struct Slot([u8; 256]);
    let mut slots = DataBuffer::new();
    slots.push(Slot([1; 256])).unwrap();
    assert_eq!((slots.as_ptr().addr() % 256, slots[0].0[255]), (0, 1));
}

#[test]
fn buffers_cross_threads() {
    fn send_and_sync<T: Send + Sync>() {}
    send_and_sync::<(
        RawBuffer,
        SafeRawBuffer,
        ReadOnlyBuffer,
        WriteOnlyBuffer,
        DataBuffer<u8>,
        Arena,
        Error,
    )>();
    let mut buffer = SafeRawBuffer::zeroed(4).unwrap();
    let (left, right) = buffer.split_at_mut(1).unwrap();
    std::thread::scope(|scope| {
        for (mut part, byte) in [(left, 1), (right, 2)] {
            scope.spawn(move || part.fill(.., byte).unwrap());
        }
    });
    assert_eq!(buffer, [1, 2, 2, 2]);
}

#[test]
fn native_arrays_are_checked() {
    let mut words = [1_u32, 2];
    let start = words.as_mut_ptr();
    // SAFETY: each pointer is valid for its count, or is refused before it is used.
    unsafe {
        assert_eq!(marshal::slice::<u32>(ptr::null(), 0), Ok(&[][..]));
        assert_eq!(
            message(marshal::slice::<u32>(ptr::null(), 3)),
            "the pointer is null, and the count is 3, not 0"
        );
        assert!(message(marshal::slice(start.byte_add(1), 1)).contains("not aligned to 4"));
        assert!(
            message(marshal::to_vec::<u32, _>(start, usize::MAX / 4)).contains("more than memory")
        );
        marshal::slice_mut(start, 2).unwrap()[0] = 7;
        assert_eq!(marshal::pointers_to_vec([start.add(1), start].as_ptr(), 2), Ok(vec![2_u32, 7]));
        assert_eq!(
            message(marshal::pointers_to_vec::<u32, _>([start, ptr::null_mut()].as_ptr(), 2)),
            "the pointer at index 1 is null"
        );
    }
    assert!(Arena::new().array::<u32, u32>(&[]).unwrap().is_null());
}

#[test]
fn strings_are_bounded() {
    let mut arena = Arena::new();
    let (narrow, wide) = (arena.c_str("naïve").unwrap(), arena.utf16("a😀").unwrap());
    // SAFETY: each string is readable up to its terminator or the bound.
    unsafe {
        assert_eq!(marshal::utf8(narrow, 7), Ok("naïve"));
        assert_eq!(
            message(marshal::c_str(narrow, 6)),
            "the string has no terminator in its first 6 units"
        );
        assert_eq!(marshal::utf16(wide, usize::MAX).unwrap(), "a😀");
        assert_eq!(
            message(marshal::utf16([97, 0xd800, 0].as_ptr(), 3)),
            "the string is not valid UTF-16 at unit 1"
        );
        assert_eq!(
            message(marshal::utf8(c"ab\xff".as_ptr(), 4)),
            "the string is not valid UTF-8 at unit 2"
        );
        assert_eq!(marshal::c_str(ptr::null(), 9).unwrap_err().kind(), ErrorKind::NullPointer);
    }
    let mut field = [9; 4];
    assert!(
        marshal::write_c_str(&mut field, "four").is_err()
            && marshal::write_c_str(&mut field, "a\0").is_err()
    );
    assert_eq!(field, [9; 4]);
    marshal::write_c_str(&mut field, "ab").unwrap();
    assert_eq!(&field, b"ab\0\0");
}

#[test]
fn any_word_but_zero_is_true() {
    let natives: [Bool32; 3] = bytemuck::cast([0_u32, 1, 0x100]);
    // SAFETY: the array holds three.
    assert_eq!(unsafe { marshal::to_vec(natives.as_ptr(), 3) }, Ok(vec![false, true, true]));
    assert_eq!((natives[1], bytemuck::cast::<_, u32>(Bool32::from(true))), (natives[2], 1));
}

#[test]
fn a_parser_returns_parts_that_outlive_its_buffer_and_its_cursor() {
    fn parse(bytes: &[u8]) -> Result<(&str, &std::ffi::CStr, &[u8], ReadOnlyBuffer<'_>), Error> {
        let (head, rest) = ReadOnlyBuffer::pin(bytes).split_at(bytes.len() - 1)?;
        let mut cursor = Cursor::new(head);
        Ok((cursor.view_str(2)?, cursor.view_c_str()?, cursor.view(2)?, rest))
    }
    assert_eq!(parse(b"idab\0xyz"), Ok(("id", c"ab", &b"xy"[..], ReadOnlyBuffer::pin(b"z"))));
    for (bytes, message) in [
        (&b"i\xffab\0xyz"[..], "the bytes at offset 1 are not a valid `str`"),
        (b"idabxyz", "the string has no terminator in its first 4 units"),
        (b"idab\0xz", "cannot view 2 bytes at offset 5: the buffer holds 6"),
    ] {
        assert_eq!(parse(bytes).unwrap_err().to_string(), message);
    }
}

#[test]
fn a_field_of_chars_may_be_full_and_an_array_of_strings_is_one_call() {
    let mut field = [1 as std::ffi::c_char; 4];
    for text in ["full", "a", ""] {
        marshal::write_fixed_str(&mut field, text).unwrap();
        assert_eq!(marshal::fixed_str(&field), Ok(text));
    }
    assert!(
        marshal::write_fixed_str(&mut field, "fives").is_err()
            && marshal::write_c_str(&mut field, "full").is_err()
    );

    let mut arena = Arena::new();
    let arguments: *mut *mut std::ffi::c_char = arena.array(&[Some("-v"), None]).unwrap();
    // SAFETY: the arena holds two pointers there.
    let read = unsafe { marshal::to_vec::<Option<String>, _>(arguments, 2) };
    assert_eq!(read, Ok(vec![Some("-v".into()), None]));
}
