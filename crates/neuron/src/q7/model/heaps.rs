//! What SUNDA's custom-op runtime keeps for each core: three heaps and the stack.

use super::{AllocationError, Allocator, Fault, FaultKind, Machine, Pointer, Settings, machine::Origin};
use crate::q7::{CORES, Map, Slot, binary_size};

/// The data RAM heap's offset in the runtime's scratch block, which is taken to open data RAM.
const DATARAM_HEAP_OFFSET: u64 = 0x3200;
const DATARAM_HEAP_SIZE: u64 = 16 << 10;
/// The top of a stack in HBM holds the caller's context.
const SAVED_CONTEXT: u64 = 128;

/// The three heaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    /// In the HBM scratch area. Its pointers are SoC addresses.
    Hbm,
    /// In data RAM: `tcm_malloc`.
    DataRam,
    /// In data RAM: `malloc`.
    Libc,
}

impl Heap {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Hbm, Self::DataRam, Self::Libc];

    /// Its name in a script.
    pub fn name(self) -> &'static str {
        ["hbm", "dataram", "libc"][self as usize]
    }
}

/// The stack that a kernel runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack {
    /// SP.
    pub pointer: Pointer,
    /// ISL, the lowest address that SP may take.
    pub limit: u64,
    /// The SoC address of its block in the HBM heap; `None` if the kernel runs in place.
    pub block: Option<u64>,
    top: u64,
}

impl Stack {
    /// `STACK_SIZE` where a build does not set it.
    pub const DEFAULT_SIZE: u64 = 4196;
    /// The largest `STACK_SIZE`.
    pub const LARGEST: u64 = 0x40_0000;
}

#[derive(Clone, Debug)]
pub(super) struct Runtime {
    /// In the order of [`Heap`], each with what is added to its numbers to make pointers.
    heaps: [(Allocator, u64); 3],
    local_stack: Stack,
    stack: Stack,
}

impl Runtime {
    pub fn new(map: &Map, core: u8, settings: &Settings) -> Result<Self, String> {
        let region = |name| map.local_named(name).expect("the tests run SUNDA's runtime");
        let (dataram, proxy, window) = (region("dataram"), region("allocator_proxy"), region("hbm_scratch_window"));
        let dataram_heap = dataram.start.0 + DATARAM_HEAP_OFFSET;
        let libc_heap = dataram_heap + DATARAM_HEAP_SIZE;
        let room = dataram.end() - libc_heap;
        if settings.libc_heap.saturating_add(settings.local_stack) > room {
            return Err(format!("libc_heap and local_stack share {} of data RAM", binary_size(room)));
        }
        let first_heap = settings.scratch - settings.scratch % window.size + Slot::Single.slice().size;
        let hbm = map.soc_at(first_heap).filter(|place| place.unit.family == "hbm");
        if hbm.is_none_or(|place| map.hole(&place, settings.hbm_heap.saturating_mul(CORES.into())).is_some()) {
            return Err("scratch must lie in HBM, with room for eight heaps of hbm_heap bytes".into());
        }
        let hbm_heap = first_heap + u64::from(core) * settings.hbm_heap;
        let heaps = [
            (Allocator::new(proxy.start.0, settings.hbm_heap), hbm_heap.wrapping_sub(proxy.start.0)),
            (Allocator::new(dataram_heap, DATARAM_HEAP_SIZE), 0),
            (Allocator::new(libc_heap, settings.libc_heap), 0),
        ];
        let top = dataram.end();
        let pointer = Pointer { address: top, origin: Origin::DataRam { core } };
        let stack = Stack { pointer, limit: top - settings.local_stack, block: None, top };
        Ok(Self { heaps, local_stack: stack, stack })
    }
}

impl Machine {
    /// Takes `size` bytes from one of the selected core's heaps. An `alignment` of 0 means 64.
    pub fn allocate(&mut self, heap: Heap, size: u64, alignment: u64) -> Result<Pointer, Fault> {
        let core = self.core();
        let (allocator, shift) = &mut self.runtime()?.heaps[heap as usize];
        let origin = if heap == Heap::Hbm { Origin::HbmHeap { core } } else { Origin::DataRam { core } };
        match allocator.allocate(size, alignment) {
            Ok(number) => Ok(Pointer { address: number.wrapping_add(*shift), origin }),
            Err(error @ (AllocationError::Empty | AllocationError::Alignment)) => {
                FaultKind::BadAllocation.because(error.to_string())
            }
            Err(error) => FaultKind::HeapExhausted
                .because(format!("core {core}'s {} heap cannot give {size} bytes: {error}", heap.name())),
        }
    }

    /// Gives a block back to `heap`, or to the heap that holds it.
    pub fn free(&mut self, heap: Option<Heap>, pointer: Pointer) -> Result<Heap, Fault> {
        let (own, address) = (self.core(), pointer.address);
        let heaps = &mut self.runtime()?.heaps;
        let bad = |cause: String| FaultKind::BadFree.because(cause);
        match pointer.origin {
            Origin::Failed { line } => return bad(format!("the pointer is null: line {line} failed")),
            Origin::Translated { line, .. } => {
                return bad(format!(
                    "{address:#x} is the local pointer of line {line}; the heap takes the SoC address"
                ));
            }
            Origin::HbmHeap { core } | Origin::DataRam { core } if core != own => {
                return bad(format!("{address:#x} is from core {core}, and each core has its own heaps"));
            }
            _ => {}
        }
        let holds = |(heap, (allocator, shift)): (Heap, &(Allocator, u64))| {
            Some((heap, allocator.holder(address.wrapping_sub(*shift))?.map(|number| number.wrapping_add(*shift))))
        };
        let Some((found, holder)) = Heap::ALL.into_iter().zip(&*heaps).find_map(holds) else {
            return bad(format!("{address:#x} is in none of core {own}'s heaps"));
        };
        if let Some(named) = heap.filter(|named| *named != found) {
            return bad(format!("{address:#x} is in the {} heap, not the {} heap", found.name(), named.name()));
        }
        let (allocator, shift) = &mut heaps[found as usize];
        match holder {
            _ if allocator.free(address.wrapping_sub(*shift)) => Ok(found),
            Some(start) => bad(format!("{address:#x} is inside the block that was returned as {start:#x}")),
            None => bad(format!("{address:#x} is not in use: it was freed already, or never handed out")),
        }
    }

    /// Ends the last kernel, and calls one that was built with `STACK_SIZE` = `size`.
    ///
    /// It runs in place if that much stack is left, and otherwise on a stack from the HBM heap.
    pub fn call_kernel(&mut self, size: u64) -> Result<Stack, Fault> {
        let runtime = self.runtime()?;
        let (local, ended) = (runtime.local_stack, runtime.stack);
        runtime.stack = local;
        if let Some(block) = ended.block {
            self.free(Some(Heap::Hbm), block.into())?;
        }
        if size > Stack::LARGEST {
            return FaultKind::StackOverflow
                .because(format!("a stack of {size} bytes is more than the runtime allows"));
        }
        if size <= local.top - local.limit {
            return Ok(local);
        }
        let block = self.allocate(Heap::Hbm, size, 64)?;
        let base = self.translate(block)?.pointer;
        let top = ((base.address + size) & !15).saturating_sub(SAVED_CONTEXT).max(base.address);
        let stack =
            Stack { pointer: Pointer { address: top, ..base }, limit: base.address, block: Some(block.address), top };
        self.runtime()?.stack = stack;
        Ok(stack)
    }

    /// Takes `size` bytes of stack, and returns a pointer to them.
    pub fn push(&mut self, size: u64) -> Result<Pointer, Fault> {
        let stack = &mut self.runtime()?.stack;
        let left = stack.pointer.address - stack.limit;
        if size > left {
            let (place, limit) = (if stack.block.is_some() { "HBM" } else { "local" }, stack.limit);
            return FaultKind::StackOverflow.because(format!(
                "{size} bytes are pushed, and the {place} stack has {left} above its limit {limit:#x}"
            ));
        }
        stack.pointer.address -= size;
        Ok(stack.pointer)
    }

    /// Gives `size` bytes of stack back, and returns the stack pointer.
    pub fn pop(&mut self, size: u64) -> Result<Pointer, Fault> {
        let stack = &mut self.runtime()?.stack;
        let used = stack.top - stack.pointer.address;
        if size > used {
            return FaultKind::StackOverflow.because(format!("{size} bytes are popped, and only {used} were pushed"));
        }
        stack.pointer.address += size;
        Ok(stack.pointer)
    }

    fn runtime(&mut self) -> Result<&mut Runtime, Fault> {
        let (core, generation) = (self.core(), self.view.map.generation);
        match self.runtimes.get_mut(usize::from(core)) {
            Some(runtime) => Ok(runtime),
            None => FaultKind::NotModelled.because(format!("heaps and the stack are not published for {generation}")),
        }
    }
}
