//! The description of one GPU.

/// A GPU of a [`Machine`](crate::Machine). The default is an H100.
#[derive(Clone, Debug)]
pub struct Gpu {
    pub name: String,
    /// As NVML prints it. Left empty, the machine makes one up from the GPU's index.
    pub uuid: String,
    /// NVML's total. CUDA's is this less `reserved_bytes`.
    pub total_bytes: u64,
    pub reserved_bytes: u64,
    pub sms: u32,
    pub threads_per_sm: u32,
    /// In use by processes that NVML does not list.
    pub foreign_bytes: u64,
    /// Further processes for NVML to list, as PID and bytes. They need not exist.
    pub processes: Vec<(u32, u64)>,
    pub busy_percent: u32,
    pub memory_busy_percent: u32,
}

impl Gpu {
    pub fn h100() -> Self {
        Self {
            name: "NVIDIA H100 80GB HBM3".into(),
            uuid: String::new(),
            total_bytes: 85_520_809_984,
            reserved_bytes: 503_316_480,
            sms: 132,
            threads_per_sm: 2048,
            foreign_bytes: 0,
            processes: Vec::new(),
            busy_percent: 0,
            memory_busy_percent: 0,
        }
    }

    pub fn h200() -> Self {
        Self { name: "NVIDIA H200".into(), total_bytes: 150_754_820_096, reserved_bytes: 644_939_776, ..Self::h100() }
    }

    /// An H100 of which CUDA programs can use exactly `bytes`.
    pub fn with_usable(bytes: u64) -> Self {
        let gpu = Self::h100();
        Self { total_bytes: bytes + gpu.reserved_bytes, ..gpu }
    }

    /// The total that CUDA reports.
    pub fn usable_bytes(&self) -> u64 {
        self.total_bytes - self.reserved_bytes
    }

    /// The GPU's file in the state folder.
    pub(crate) fn settings(&self) -> String {
        let processes: Vec<_> = self.processes.iter().map(|(pid, bytes)| format!("{pid}:{bytes}")).collect();
        [
            ("name", self.name.clone()),
            ("uuid", self.uuid.clone()),
            ("total", self.total_bytes.to_string()),
            ("reserved", self.reserved_bytes.to_string()),
            ("sms", self.sms.to_string()),
            ("threads_per_sm", self.threads_per_sm.to_string()),
            ("foreign", self.foreign_bytes.to_string()),
            ("processes", processes.join(",")),
            ("busy_percent", self.busy_percent.to_string()),
            ("memory_busy_percent", self.memory_busy_percent.to_string()),
        ]
        .map(|(key, value)| format!("{key}={value}\n"))
        .concat()
    }
}

impl Default for Gpu {
    fn default() -> Self {
        Self::h100()
    }
}
