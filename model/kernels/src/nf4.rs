//! NormalFloat4, from QLoRA (Dettmers et al. 2023), as bitsandbytes computes it without nested scales.
//!
//! A block is nine little-endian words: the largest magnitude of its 64 values as an f32, then
//! eight codes a word, lowest bits first.

pub const BLOCK: usize = 64;
pub const CODES_PER_WORD: usize = 8;
pub const BLOCK_WORDS: usize = 1 + BLOCK / CODES_PER_WORD;

pub const CODE_BOOK: [f32; 16] = [
    -1.0,
    -0.696_192_8,
    -0.525_073_05,
    -0.394_917_5,
    -0.284_441_38,
    -0.184_773_43,
    -0.091_050_036,
    0.0,
    0.079_580_3,
    0.160_930_2,
    0.246_112_3,
    0.337_915_24,
    0.440_709_83,
    0.562_617,
    0.722_956_84,
    1.0,
];

pub type Block = [u32; BLOCK_WORDS];

/// A short block is padded with zeros.
pub fn encode(values: &[f32]) -> Block {
    let mut padded = [0.0; BLOCK];
    padded[..values.len()].copy_from_slice(values);
    // Magnitudes order as their bits do, and a NaN wins, so it is not hidden.
    let magnitude = padded.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
    let inverse = f32::from_bits(magnitude).max(f32::MIN_POSITIVE).recip();
    let mut codes = [0; BLOCK];
    for pair in CODE_BOOK.windows(2) {
        let midpoint = (pair[0] + pair[1]) / 2.0;
        for (code, value) in codes.iter_mut().zip(padded) {
            *code += u32::from(value * inverse > midpoint);
        }
    }
    let mut block = [magnitude; BLOCK_WORDS];
    for (word, codes) in block[1..].iter_mut().zip(codes.chunks(CODES_PER_WORD)) {
        *word = codes.iter().rfold(0, |word, code| word << 4 | code);
    }
    block
}

pub fn decode(block: &Block) -> [f32; BLOCK] {
    std::array::from_fn(|at| {
        let code = block[1 + at / CODES_PER_WORD] >> (at % CODES_PER_WORD * 4) & 15;
        CODE_BOOK[code as usize] * f32::from_bits(block[0])
    })
}

pub fn blocks(bytes: &[u8]) -> impl Iterator<Item = Block> {
    let blocks = bytes.as_chunks::<{ 4 * BLOCK_WORDS }>().0.iter();
    blocks.map(|bytes| bytemuck::pod_read_unaligned::<Block>(bytes).map(u32::from_le))
}
