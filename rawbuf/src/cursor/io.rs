//! The cursor as a stream of `std::io`. `read_exact` and `write_all` do all or nothing.

use std::format;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};

use super::typed::Cursor;
use crate::{Buffer, Readable, Writable};

impl<B: Readable> Read for Cursor<B> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = bytes.len().min(self.remaining());
        self.read_exact(&mut bytes[..len]).map(|()| len)
    }

    fn read_exact(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        Ok(self.read_slice(bytes)?)
    }
}

impl<B: Readable> BufRead for Cursor<B> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(&self.buffer.as_bytes()[self.position..])
    }

    fn consume(&mut self, len: usize) {
        self.position += len.min(self.remaining());
    }
}

impl<B: Writable> Write for Cursor<B> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(self.remaining());
        self.write_all(&bytes[..len]).map(|()| len)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        Ok(self.write_slice(bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A position before the start or past the end is an error.
impl<B: Buffer> Seek for Cursor<B> {
    fn seek(&mut self, from: SeekFrom) -> io::Result<u64> {
        let len = self.buffer.byte_len();
        let target = match from {
            SeekFrom::Start(offset) => i128::from(offset),
            SeekFrom::End(distance) => len as i128 + i128::from(distance),
            SeekFrom::Current(distance) => self.position as i128 + i128::from(distance),
        };
        match usize::try_from(target).map(|position| self.set_position(position)) {
            Ok(Ok(())) => Ok(self.position as u64),
            _ => Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("cannot seek to offset {target}: the buffer holds {len}"),
            )),
        }
    }
}
