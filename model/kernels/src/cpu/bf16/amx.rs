//! AMX: eight tile registers of 16 rows of 64 bytes. Four hold sums, two the left side and two the right.

use super::{Block, LANES, Lane, PanelAt, Rounded, SQUARE, Words, add_sums};

/// The instructions, with tiles named by their numbers. A stride is in bytes.
trait Tiles {
    unsafe fn zero<const TILE: usize>(&mut self);
    unsafe fn load<const TILE: usize>(&mut self, from: *const u32, stride: usize);
    unsafe fn store<const TILE: usize>(&mut self, to: *mut f32, stride: usize);
    /// TDPBF16PS
    unsafe fn add_product<const SUMS: usize, const LEFT: usize, const RIGHT: usize>(&mut self);
}

#[repr(align(64))]
struct Sums([Lane; 2 * SQUARE]);

#[inline(always)]
unsafe fn add_product(tiles: &mut impl Tiles, block: &mut Block<'_>, left: &Rounded, panel_at: PanelAt<'_>) {
    const LEFT_STRIDE: usize = size_of::<[u32; SQUARE]>();
    let mut sums = Sums([[0.0; LANES]; 2 * SQUARE]);
    for column in block.columns().step_by(LANES) {
        let panel = panel_at(column).as_chunks::<SQUARE>().0;
        for row in block.rows().step_by(2 * SQUARE) {
            let (upper, lower) =
                (left.band(row), (row + SQUARE < block.rows().end).then(|| left.band(row + SQUARE)));
            // SAFETY: the caller has the instructions. A square is one tile, 16 `Words` are two side by
            // side, and `sums` is four.
            unsafe {
                tiles.zero::<0>();
                tiles.zero::<1>();
                tiles.zero::<2>();
                tiles.zero::<3>();
                for (at, words) in panel.iter().enumerate() {
                    let weights = words.as_ptr().cast::<u32>();
                    tiles.load::<4>(upper[at].0.as_ptr().cast(), LEFT_STRIDE);
                    tiles.load::<6>(weights, size_of::<Words>());
                    tiles.add_product::<0, 4, 6>();
                    tiles.load::<7>(weights.add(SQUARE), size_of::<Words>());
                    tiles.add_product::<1, 4, 7>();
                    if let Some(lower) = lower {
                        tiles.load::<5>(lower[at].0.as_ptr().cast(), LEFT_STRIDE);
                        tiles.add_product::<2, 5, 6>();
                        tiles.add_product::<3, 5, 7>();
                    }
                }
                let first = sums.0.as_mut_ptr().cast::<f32>();
                tiles.store::<0>(first, size_of::<Lane>());
                tiles.store::<1>(first.add(SQUARE), size_of::<Lane>());
                tiles.store::<2>(first.add(SQUARE * LANES), size_of::<Lane>());
                tiles.store::<3>(first.add(SQUARE * LANES + SQUARE), size_of::<Lane>());
            }
            add_sums(block, [row, column], &sums.0);
        }
    }
}

/// Rust has no stable intrinsics for AMX.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub mod native {
    use std::arch::{
        asm,
        x86_64::{__cpuid_count, CpuidResult},
    };

    use super::{super::Unit, Block, PanelAt, Rounded, SQUARE, Tiles, add_product};

    const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
    const XFEATURE_XTILEDATA: libc::c_long = 18;
    /// AMX-BF16 and AMX-TILE, in EDX of CPUID's leaf 7.
    const FEATURES: u32 = 1 << 22 | 1 << 24;

    /// LDTILECFG's operand.
    #[repr(C, align(64))]
    struct Configuration {
        palette: u8,
        start_row: u8,
        reserved: [u8; 14],
        row_bytes: [[u16; 8]; 2],
        rows: [[u8; 8]; 2],
    }

    /// The second eight of each are for tiles that no processor has, and must be 0.
    static CONFIGURATION: Configuration = Configuration {
        palette: 1,
        start_row: 0,
        reserved: [0; 14],
        row_bytes: [[4 * SQUARE as u16; 8], [0; 8]],
        rows: [[SQUARE as u8; 8], [0; 8]],
    };

    pub fn unit() -> Option<Unit> {
        // AVX-512 is reported in leaf 7 too, so it shows that the leaf is there.
        let is_there = is_x86_feature_detected!("avx512f") && {
            #[allow(unused_unsafe, reason = "it is safe only in later versions of Rust")]
            // SAFETY: every x86-64 processor has CPUID.
            let CpuidResult { edx, .. } = unsafe { __cpuid_count(7, 0) };
            edx & FEATURES == FEATURES
        };
        // Linux saves the tiles only for a process that has asked for them.
        // SAFETY: the call takes two integers, and touches no memory.
        let ask = || unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) };
        (is_there && ask() == 0).then_some(Unit { name: "AMX", add_product: with_amx })
    }

    #[target_feature(enable = "avx512f")]
    unsafe fn with_amx(block: &mut Block<'_>, left: &Rounded, panel_at: PanelAt<'_>) {
        // SAFETY: the processor has AMX, and the compiler never uses its registers.
        unsafe {
            asm!("ldtilecfg [{}]", in(reg) &CONFIGURATION, options(nostack, readonly, preserves_flags));
            add_product(&mut Native, block, left, panel_at);
            asm!("tilerelease", options(nostack, nomem, preserves_flags));
        }
    }

    struct Native;

    // SAFETY, throughout: the caller has configured the tiles, and gives the addresses of whole ones.
    impl Tiles for Native {
        #[inline(always)]
        unsafe fn zero<const TILE: usize>(&mut self) {
            unsafe { asm!("tilezero tmm{}", const TILE, options(nostack, nomem, preserves_flags)) }
        }

        #[inline(always)]
        unsafe fn load<const TILE: usize>(&mut self, from: *const u32, stride: usize) {
            unsafe {
                asm!("tileloadd tmm{}, [{} + {} * 1]", const TILE, in(reg) from, in(reg) stride,
                    options(nostack, readonly, preserves_flags));
            }
        }

        #[inline(always)]
        unsafe fn store<const TILE: usize>(&mut self, to: *mut f32, stride: usize) {
            unsafe {
                asm!("tilestored [{} + {} * 1], tmm{}", in(reg) to, in(reg) stride, const TILE,
                    options(nostack, preserves_flags));
            }
        }

        #[inline(always)]
        unsafe fn add_product<const SUMS: usize, const LEFT: usize, const RIGHT: usize>(&mut self) {
            unsafe {
                asm!("tdpbf16ps tmm{}, tmm{}, tmm{}", const SUMS, const LEFT, const RIGHT,
                    options(nostack, nomem, preserves_flags));
            }
        }
    }
}

#[cfg(test)]
pub mod portable {
    use super::{
        super::{Unit, portable::add_dot},
        SQUARE, Tiles, add_product,
    };

    pub const UNIT: Unit = Unit {
        name: "portable AMX",
        // SAFETY: it needs no instruction.
        add_product: |block, left, panel_at| unsafe {
            add_product(&mut Portable::default(), block, left, panel_at)
        },
    };

    #[derive(Default)]
    struct Portable([[[u32; SQUARE]; SQUARE]; 8]);

    // SAFETY, throughout: the caller gives the addresses of whole tiles.
    impl Tiles for Portable {
        unsafe fn zero<const TILE: usize>(&mut self) {
            self.0[TILE] = Default::default();
        }

        unsafe fn load<const TILE: usize>(&mut self, from: *const u32, stride: usize) {
            self.0[TILE] = std::array::from_fn(|row| unsafe {
                from.byte_add(row * stride).cast::<[u32; SQUARE]>().read()
            });
        }

        unsafe fn store<const TILE: usize>(&mut self, to: *mut f32, stride: usize) {
            for (row, words) in self.0[TILE].into_iter().enumerate() {
                unsafe { to.byte_add(row * stride).cast::<[u32; SQUARE]>().write(words) }
            }
        }

        unsafe fn add_product<const SUMS: usize, const LEFT: usize, const RIGHT: usize>(&mut self) {
            let (left, right) = (self.0[LEFT], self.0[RIGHT]);
            for (sums, inputs) in self.0[SUMS].iter_mut().zip(left) {
                for (input, weights) in inputs.into_iter().zip(right) {
                    for (sum, weight) in sums.iter_mut().zip(weights) {
                        *sum = add_dot(f32::from_bits(*sum), input, weight).to_bits();
                    }
                }
            }
        }
    }
}
