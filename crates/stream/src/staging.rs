//! Carries pageable data across the link through pinned buffers.

use crate::CudaError;
use crate::driver::{DeviceBlock, Event, PinnedBlock, Stream};
use std::time::{Duration, Instant};

/// The same bytes on the host and on the device.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub host: usize,
    pub device: u64,
    pub bytes: usize,
}

impl Span {
    pub fn chunks(self, most: usize) -> impl Iterator<Item = Span> {
        (0..self.bytes).step_by(most).map(move |done| Span {
            host: self.host + done,
            device: self.device + done as u64,
            bytes: most.min(self.bytes - done),
        })
    }
}

/// The two pinned buffers of one copy thread: it fills one while the other crosses the link.
pub(crate) struct Lane {
    block: PinnedBlock,
    pub buffer_bytes: usize,
    /// For each buffer, the end of its last copy across the link.
    idle: [Event; 2],
    turn: usize,
    /// Time spent in host copies since it was last taken.
    pub busy: Duration,
}

impl Lane {
    pub fn new(buffer_bytes: usize) -> Result<Self, CudaError> {
        let idle = [Event::sleeping()?, Event::sleeping()?];
        Ok(Self { block: PinnedBlock::new(2 * buffer_bytes)?, buffer_bytes, idle, turn: 0, busy: Duration::ZERO })
    }

    /// Waits for the buffer that was used longer ago, and gives its address.
    fn next_buffer(&mut self, bytes: usize) -> Result<usize, CudaError> {
        assert!(bytes <= self.buffer_bytes);
        self.turn ^= 1;
        self.idle[self.turn].synchronize()?;
        Ok(self.block.address + self.turn * self.buffer_bytes)
    }

    /// Returns once the upload is in `stream`.
    ///
    /// # Safety
    /// Both sides of `span` must be valid, and nothing else may write them until the upload has finished.
    pub unsafe fn upload(&mut self, span: Span, stream: &Stream) -> Result<(), CudaError> {
        let buffer = self.next_buffer(span.bytes)?;
        // SAFETY: the buffer is idle and large enough, and the caller vouches for the span.
        unsafe {
            self.copy(span.host, buffer, span.bytes);
            stream.upload(span.device, buffer, span.bytes)?;
        }
        stream.record(&self.idle[self.turn])
    }

    /// Returns once the data is in the host array.
    ///
    /// # Safety
    /// Both sides of `span` must be valid, and nothing else may use them meanwhile.
    pub unsafe fn download(&mut self, span: Span, stream: &Stream) -> Result<(), CudaError> {
        let buffer = self.next_buffer(span.bytes)?;
        // SAFETY: the buffer is idle and large enough, and the caller vouches for the span.
        unsafe { stream.download(buffer, span.device, span.bytes) }?;
        stream.record(&self.idle[self.turn])?;
        self.idle[self.turn].synchronize()?;
        // SAFETY: as above, and the download has finished.
        unsafe { self.copy(buffer, span.host, span.bytes) };
        Ok(())
    }

    unsafe fn copy(&mut self, from: usize, to: usize, bytes: usize) {
        let start = Instant::now();
        // SAFETY: the caller vouches for both ranges, and no array overlaps a staging buffer.
        unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) };
        self.busy += start.elapsed();
    }

    /// Times the link, in seconds a byte, between passes. It downloads, because that disturbs nothing on the device.
    pub fn time_link(&mut self, device: &DeviceBlock, stream: &Stream) -> Result<f64, CudaError> {
        let bytes = device.bytes.min(2 * self.buffer_bytes);
        let mut best = Duration::MAX;
        for _ in 0..3 {
            let start = Instant::now();
            // SAFETY: both blocks hold `bytes`, and nothing else is in flight.
            unsafe { stream.download(self.block.address, device.address, bytes) }?;
            stream.synchronize()?;
            best = best.min(start.elapsed());
        }
        Ok(best.as_secs_f64() / bytes as f64)
    }
}
