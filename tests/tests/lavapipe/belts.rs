//! `Belt` and `ArrayBuffer`. The same file tests every version of wgpu.

use std::collections::VecDeque;

use bytemuck::Pod;
use rawbuf::gpu::{GpuArray, GpuData, Scalar, Wgsl};
use rawbuf_tests::assert_mentions;

use super::uploads::{ArrayBuffer, Belt};
use super::wgpu::{self, BufferUsages as Usage};
use crate::scene::Scene;

/// Submits frames, keeps three in flight, and checks each when it has run.
struct Frames {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pending: VecDeque<(Option<wgpu::SubmissionIndex>, wgpu::Buffer, Vec<u8>)>,
}

impl Frames {
    fn new(required_limits: wgpu::Limits) -> Self {
        crate::logged_complaints();
        let mut wanted = wgpu::InstanceDescriptor::new_without_display_handle();
        wanted.flags = wgpu::InstanceFlags::VALIDATION;
        let options =
            wgpu::RequestAdapterOptions { force_fallback_adapter: true, ..Default::default() };
        let adapter = pollster::block_on(wgpu::Instance::new(wanted).request_adapter(&options))
            .expect("lavapipe");
        let wanted = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&wanted)).unwrap();
        Self { device, queue, pending: VecDeque::new() }
    }

    fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    fn submit(
        &mut self,
        mut encoder: wgpu::CommandEncoder,
        buffer: &wgpu::Buffer,
        expected: Vec<u8>,
    ) {
        let (size, usage) = (expected.len() as u64, Usage::MAP_READ | Usage::COPY_DST);
        let wanted = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let readable = self.device.create_buffer(&wanted);
        encoder.copy_buffer_to_buffer(buffer, 0, &readable, 0, size);
        encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., Result::unwrap);
        #[allow(clippy::useless_conversion, reason = "only wgpu 31 gives an `Option`")]
        self.pending.push_back((self.queue.submit([encoder.finish()]).into(), readable, expected));
        self.wait_until(2);
    }

    fn wait_until(&mut self, most_pending: usize) {
        while self.pending.len() > most_pending {
            let (index, readable, expected) = self.pending.pop_front().unwrap();
            self.device
                .poll(wgpu::PollType::Wait { submission_index: index, timeout: None })
                .unwrap();
            assert!(*readable.get_mapped_range(..).unwrap() == expected);
        }
        assert_eq!(crate::logged_complaints(), [""; 0]);
    }
}

fn follow<T: GpuData + Pod>(limits: wgpu::Limits, usage: Usage, scale: usize) {
    let mut frames = Frames::new(limits);
    let mut scene = Scene::<T>::new(GpuArray::new());
    let mut buffer = ArrayBuffer::new(&frames.device, usage);
    let (mut bound, mut replaced) = (None, 0);
    for frame in 0..300 {
        scene.step(scale);
        let mut encoder = frames.encoder();
        if buffer.update(&mut scene.array, &mut encoder).unwrap() {
            (bound, replaced) = (Some(buffer.buffer().clone()), replaced + 1);
        }
        let bound = bound.as_ref().unwrap();
        if frame % 23 != 22 {
            frames.submit(encoder, bound, scene.expected(bound.size() as usize));
        }
    }
    frames.wait_until(0);
    assert!((3..20).contains(&replaced), "{replaced}");
}

#[test]
#[ignore = "needs lavapipe"]
fn a_buffer_follows_its_array_even_if_encoders_are_dropped() {
    let usual = wgpu::Limits::default;
    follow::<[u32; 13]>(usual(), Usage::STORAGE, 1500);
    follow::<[u16; 21]>(usual(), Usage::STORAGE, 1500);
    // These dispatches have several rows.
    follow::<[u32; 13]>(
        wgpu::Limits { max_compute_workgroups_per_dimension: 90, ..usual() },
        Usage::STORAGE,
        1500,
    );
    follow::<[u32; 13]>(wgpu::Limits::downlevel_webgl2_defaults(), Usage::VERTEX, 1500);
}

#[test]
#[ignore = "needs lavapipe"]
fn another_device_or_another_array_gets_everything() {
    let mut devices = [(); 2].map(|()| Frames::new(Default::default()));
    let mut buffers =
        devices.each_ref().map(|frames| ArrayBuffer::new(&frames.device, Usage::STORAGE));
    let mut scenes = [5000, 300].map(|count| {
        let mut scene = Scene::<[u32; 13]>::new(GpuArray::new());
        scene.insert(count);
        scene
    });
    for (device, scene) in [(0, 0), (0, 0), (1, 0), (0, 0), (0, 1), (0, 1), (0, 0), (1, 1)] {
        let (frames, buffer, scene) =
            (&mut devices[device], &mut buffers[device], &mut scenes[scene]);
        scene.change(3);
        let mut encoder = frames.encoder();
        buffer.update(&mut scene.array, &mut encoder).unwrap();
        frames.submit(encoder, buffer.buffer(), scene.expected(buffer.buffer().size() as usize));
        frames.wait_until(0);
    }
}

#[test]
#[ignore = "needs lavapipe"]
fn the_belt_follows_the_size_of_its_frames() {
    let mut frames = Frames::new(Default::default());
    let mut belt = Belt::new(&frames.device, Usage::UNIFORM | Usage::STORAGE | Usage::COPY_SRC);
    let (mut bound, mut sizes) = (None, Vec::new());
    for frame in 0..400_u32 {
        // It grows for a while, and then stays small.
        let count = if frame < 60 { frame * 70 } else { frame % 7 };
        let mut expected = Vec::new();
        let mut expect = |offset: usize, words: &[u32]| {
            assert!(offset.is_multiple_of(256) && offset >= expected.len());
            expected.resize(offset, 0);
            expected.extend(bytemuck::cast_slice(words));
        };
        for value in 0..count / 10 + 1 {
            expect(belt.push::<Wgsl, _>(&(frame + value)).unwrap().offset(), &[frame + value]);
        }
        let visible = || (0..count).filter(|id| (id + frame) % 3 == 0);
        let batch = belt.push_each::<Wgsl, _>(visible()).unwrap();
        visible().enumerate().for_each(|(index, id)| expect(batch.offset(index), &[id]));
        let array = belt.push_iter::<Wgsl, _>(visible()).unwrap();
        assert!(!array.range().is_empty() && array.count() == visible().count());
        expect(array.offset(), &Vec::from_iter(visible().chain([0])));

        let mut encoder = frames.encoder();
        if belt.finish_frame(&mut encoder) {
            bound = Some(belt.buffer().clone());
            sizes.push(belt.buffer().size());
        }
        expected.truncate(array.range().end);
        frames.submit(encoder, bound.as_ref().unwrap(), expected);
    }
    frames.wait_until(0);
    assert!(sizes.len() < 15 && *sizes.last().unwrap() <= 48 << 10, "{sizes:?}");
}

#[test]
#[ignore = "needs lavapipe"]
fn the_devices_limits_are_errors_that_lose_nothing() {
    let limits = wgpu::Limits {
        max_buffer_size: 100_000,
        max_storage_buffer_binding_size: 50_000,
        ..Default::default()
    };
    let mut frames = Frames::new(limits);
    let mut belt = Belt::new(&frames.device, Usage::STORAGE | Usage::COPY_SRC);
    belt.push_slice(&[1_u8; 90_000]).unwrap();
    assert_mentions(
        &belt.push_slice(&[2_u8; 20_000]).unwrap_err().to_string(),
        &["110336 bytes", "`max_buffer_size` is 100000"],
    );
    let mut encoder = frames.encoder();
    assert!(belt.finish_frame(&mut encoder));
    frames.submit(encoder, belt.buffer(), vec![1; 90_000]);

    let mut array = GpuArray::<Scalar, u32>::new();
    let mut buffer = ArrayBuffer::new(&frames.device, Usage::STORAGE);
    array.resize(12_501).unwrap();
    array.set_at(0, &u32::MAX).unwrap();
    let mut encoder = frames.encoder();
    let refusal = buffer.update(&mut array, &mut encoder).unwrap_err().to_string();
    assert_mentions(&refusal, &["50004 bytes", "`max_storage_buffer_binding_size` is 50000"]);
    array.resize(12_500).unwrap();
    assert!(buffer.update(&mut array, &mut encoder).unwrap() && buffer.buffer().size() == 50_000);
    frames.submit(encoder, buffer.buffer(), [vec![255; 4], vec![0; 49_996]].concat());
    frames.wait_until(0);
}
