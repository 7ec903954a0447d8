//! Decodes just enough of RISC-V to tell where a block of instructions ends, and where it leads.

/// QEMU ends a block after this many instructions.
const MAX_INSTRUCTIONS: usize = 512;

/// Positions are offsets into the code.
#[derive(Debug, PartialEq, Eq)]
pub struct Block {
    pub end: u64,
    /// One of these runs next. None if the code alone does not tell.
    pub next: Option<[u64; 2]>,
}

/// None if no instructions start at `start`.
pub fn decode(code: &[u8], start: u64) -> Option<Block> {
    let half = |at: u64| Some(u32::from(u16::from_le_bytes(*code.get(usize::try_from(at).ok()?..)?.first_chunk()?)));
    let mut at = start;
    for _ in 0..MAX_INSTRUCTIONS {
        let low = half(at)?;
        let (word, end) = if low & 3 == 3 { (low | half(at + 2)? << 16, at + 4) } else { (low, at + 2) };
        let target = |fields: &[(u32, u32, u32)]| at.wrapping_add_signed(distance(word, fields));
        let next = match (word & 0x7f, word & 0xe003) {
            _ if word == 0 => return (at > start).then_some(Block { end: at, next: None }),
            // jal, and the conditional branches
            (0x6f, _) => Some([target(&[(31, 1, 20), (21, 10, 1), (20, 1, 11), (12, 8, 12)]); 2]),
            (0x63, _) => Some([target(&[(31, 1, 12), (25, 6, 5), (8, 4, 1), (7, 1, 11)]), end]),
            // jalr, ecall and ebreak
            (0x67, _) => None,
            (0x73, _) if word >> 12 & 7 == 0 => None,
            // c.j, then c.beqz and c.bnez
            (_, 0xa001) => {
                let fields =
                    [(12, 1, 11), (11, 1, 4), (9, 2, 8), (8, 1, 10), (7, 1, 6), (6, 1, 7), (3, 3, 1), (2, 1, 5)];
                Some([target(&fields); 2])
            }
            (_, 0xc001 | 0xe001) => Some([target(&[(12, 1, 8), (10, 2, 3), (5, 2, 6), (3, 2, 1), (2, 1, 5)]), end]),
            // c.jr, c.jalr and c.ebreak
            (_, 0x8002) if word & 0x7c == 0 => None,
            _ => {
                at = end;
                continue;
            }
        };
        return Some(Block { end, next });
    }
    Some(Block { end: at, next: None })
}

/// Each field is its lowest bit in the instruction, its width, and its lowest bit in the result. The first is the sign.
fn distance(word: u32, fields: &[(u32, u32, u32)]) -> i64 {
    let value = |&(from, width, to): &(u32, u32, u32)| i64::from(word >> from & ((1 << width) - 1)) << to;
    fields[1..].iter().map(value).sum::<i64>() - value(&fields[0])
}
