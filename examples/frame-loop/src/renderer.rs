//! The render thread: it does what the commands say, in their order.

use std::collections::HashMap;

use rawbuf::{commands, frames};

use crate::Result;
use crate::protocol::{Create, Destroy, Draw, Upload};

pub trait Backend {
    type Palette;

    fn create(&mut self) -> Self::Palette;
    fn upload(&mut self, palette: &mut Self::Palette, bytes: &[u8]);
    fn draw(&mut self, palette: &Self::Palette, frame: &frames::Frame<'_>) -> Result;
}

/// Runs until the game has gone.
pub fn serve(
    backend: &mut impl Backend,
    mut frames: frames::Consumer,
    mut commands: commands::Consumer,
) -> Result<frames::Stats> {
    const MISSING: &str = "a command names a palette that does not exist";
    let mut palettes = HashMap::new();
    // Waiting for the frame first, and not for its commands, lets the frames measure the wait.
    while let Ok(frame) = frames.receive() {
        loop {
            let record = commands.receive()?;
            if let Some(Create { palette }) = record.get() {
                palettes.insert(*palette, backend.create());
            } else if let Some(Upload { palette }) = record.get() {
                backend
                    .upload(palettes.get_mut(palette).ok_or(MISSING)?, record.payload().as_bytes());
            } else if let Some(Destroy { palette }) = record.get() {
                palettes.remove(palette).ok_or(MISSING)?;
            } else if let Some(Draw { palette }) = record.get() {
                break backend.draw(palettes.get(palette).ok_or(MISSING)?, &frame)?;
            }
        }
    }
    Ok(frames.stats())
}
