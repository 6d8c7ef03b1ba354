//! The wgpu buffer of a `GpuArray`.

use super::staging::{Staging, check_limit, roomy};
use super::wgpu::{self, BufferUsages};
use crate::Error;
use crate::gpu::encode::traits::GpuData;
use crate::gpu::layout::rules::Rule;
use crate::gpu::persistent::array::costs::{Costs, Scatter};
use crate::gpu::persistent::array::items::GpuArray;
use crate::gpu::persistent::array::update::ArrayUpdate;

// What wgpu's commands cost the CPU, as the bytes that could be staged in that time.
const COPY_COST: u64 = 6 << 10;
const PASS_COST: u64 = 24 << 10;

/// The buffer on a device that holds a [`GpuArray`]. One call each frame brings it up to date.
///
/// The buffer is longer than the array, so that it can grow without being replaced, and holds zeros
/// after the last item. Give shaders the array's `len()`, or let them skip items that are zero.
#[derive(Debug)]
pub struct ArrayBuffer {
    staging: Staging,
    buffer: wgpu::Buffer,
    /// Whether no call of `update` has reported the buffer yet.
    is_new: bool,
    /// The version of the array that the buffer holds, and how many bytes that has.
    held: Option<(usize, u64)>,
    scatter: Option<ScatterPass>,
}

#[derive(Debug)]
struct ScatterPass {
    pipeline: wgpu::ComputePipeline,
    /// Shaders cannot read a buffer that can be mapped, so the staged bytes are first copied to this one.
    /// The group binds it and the array's buffer.
    input: Option<(wgpu::Buffer, wgpu::BindGroup)>,
}

const LABEL: &str = "rawbuf array";

impl ArrayBuffer {
    /// `usage` says how the array is read. With `STORAGE`, on a device that has compute shaders,
    /// scattered changes go through a compute pass. Otherwise they are copied.
    pub fn new(device: &wgpu::Device, usage: BufferUsages) -> Self {
        let staging = Staging::new(device);
        let limits = &staging.limits;
        let can_scatter = usage.contains(BufferUsages::STORAGE)
            && limits.max_storage_buffers_per_shader_stage >= 2
            && limits.max_compute_workgroups_per_dimension > 0
            && limits.max_compute_workgroup_size_x.min(limits.max_compute_invocations_per_workgroup)
                >= ArrayUpdate::GROUP as u32;
        let usage = usage | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Self {
            buffer: staging.create(LABEL, 0, usage),
            is_new: true,
            held: None,
            scatter: can_scatter.then(|| ScatterPass::new(device)),
            staging,
        }
    }

    /// The buffer to bind, after an [`update`](Self::update).
    pub fn buffer(&self) -> &wgpu::Buffer {
        &self.buffer
    }

    /// Stages what has changed in `array`, and records what brings the buffer up to date. Returns
    /// whether the buffer is a new one, whose bind groups must be made. That is so the first time.
    ///
    /// Encoders are submitted in the order of their updates. The next update sends everything if one was
    /// dropped instead, or if the array is another one or has been staged elsewhere. A program that
    /// goes on after wgpu has rejected a submission calls [`GpuArray::resend`].
    ///
    /// # Errors
    /// If the array is longer than the device can hold, or can bind in the way that `usage` says. Its
    /// changes then still wait.
    pub fn update<R: Rule, T: GpuData>(
        &mut self,
        array: &mut GpuArray<R, T>,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<bool, Error> {
        let len = array.buffer_len() as u64;
        let (limit, name) = self.limit();
        check_limit(len, limit, name)?;
        let was_abandoned = self.staging.take_abandoned();
        self.held = self.held.filter(|(version, _)| *version == array.mirror.version && !was_abandoned);
        if self.held.is_none() {
            array.mirror.forget_staged();
        }
        let costs = self.costs();
        let update = array.stage_at(&mut self.staging, costs)?;
        self.record(&update, limit, encoder);
        self.held = Some((array.mirror.version, len));
        Ok(core::mem::take(&mut self.is_new))
    }

    /// Returns the least of the limits that the buffer must keep to, and its name.
    fn limit(&self) -> (u64, &'static str) {
        let (limits, usage) = (&self.staging.limits, self.buffer.usage());
        let bound = if usage.contains(BufferUsages::STORAGE) {
            (limits.max_storage_buffer_binding_size, "max_storage_buffer_binding_size")
        } else if usage.contains(BufferUsages::UNIFORM) {
            (limits.max_uniform_buffer_binding_size, "max_uniform_buffer_binding_size")
        } else {
            (u64::MAX, "")
        };
        bound.min((limits.max_buffer_size, "max_buffer_size"))
    }

    fn costs(&self) -> Costs {
        let most_groups = self.staging.limits.max_compute_workgroups_per_dimension;
        // A dispatch has up to two dimensions, and each thread moves four bytes.
        let in_a_dispatch = u64::from(most_groups).pow(2).saturating_mul(4 * ArrayUpdate::GROUP as u64);
        let most_bytes = self.limit().0.min(in_a_dispatch).min(u32::MAX.into());
        let scatter = Scatter { cost: PASS_COST, most_groups, most_bytes };
        Costs { range: COPY_COST, scatter: self.scatter.as_ref().map(|_| scatter) }
    }

    fn record(&mut self, update: &ArrayUpdate, limit: u64, encoder: &mut wgpu::CommandEncoder) {
        let len = update.buffer_len() as u64;
        // Without a known state, any of the buffer may hold old items.
        let held = self.held.map_or(self.buffer.size(), |(_, len)| len);
        if len > self.buffer.size() {
            let longer = self.staging.create(LABEL, roomy(len, 4, limit), self.buffer.usage());
            if !update.is_whole() {
                encoder.copy_buffer_to_buffer(&self.buffer, 0, &longer, 0, held);
            }
            (self.buffer, self.is_new) = (longer, true);
            self.scatter.iter_mut().for_each(|scatter| scatter.input = None);
        } else if len < held {
            encoder.clear_buffer(&self.buffer, len, Some(held - len));
        }

        if let Some(scatter) = &mut self.scatter {
            scatter.input.take_if(|(input, _)| !self.staging.recent.is_served_by(input, 0));
        }

        let staged = update.staged().len() as u64;
        let scatter = self.scatter.as_mut().zip(update.scatter_groups());
        let scatter = scatter.map(|(scatter, groups)| {
            scatter.prepare(&self.staging, &self.buffer, staged, limit);
            (&*scatter, groups)
        });
        self.staging.finish(encoder, |encoder, source, _| {
            for copy in update.copies() {
                let [from, to, len] = [copy.source, copy.destination, copy.len].map(|at| at as u64);
                encoder.copy_buffer_to_buffer(source, from, &self.buffer, to, len);
            }
            if let Some((ScatterPass { pipeline, input: Some((input, group)) }, [x, y, z])) = scatter {
                encoder.copy_buffer_to_buffer(source, update.staged().start as u64, input, 0, staged);
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, group, &[]);
                pass.dispatch_workgroups(x, y, z);
            }
        });
    }
}

impl ScatterPass {
    fn new(device: &wgpu::Device) -> Self {
        let label = Some("rawbuf scatter");
        let source = wgpu::ShaderSource::Wgsl(ArrayUpdate::SCATTER_WGSL.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        Self { pipeline, input: None }
    }

    /// Makes sure that there is an input of `len` bytes, bound beside `array`.
    fn prepare(&mut self, staging: &Staging, array: &wgpu::Buffer, len: u64, limit: u64) {
        if self.input.as_ref().is_some_and(|(input, _)| staging.recent.is_served_by(input, len)) {
            return;
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_DST;
        let input = staging.create("rawbuf scatter input", roomy(len, 4, limit), usage);
        let entries = [(0, &input), (1, array)].map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        });
        let layout = &self.pipeline.get_bind_group_layout(0);
        let wanted = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
        let group = staging.device.create_bind_group(&wanted);
        self.input = Some((input, group));
    }
}
