//! Python's `random.shuffle`, on which the official split of the goals depends. It is a Mersenne Twister.

const WORDS: usize = 624;

struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    fn new(seed: u32) -> Self {
        let mut state = [19_650_218_u32; WORDS];
        let spread = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
        for place in 1..WORDS {
            state[place] = spread(state[place - 1], 1_812_433_253).wrapping_add(place as u32);
        }
        for (round, place) in (1..WORDS).cycle().take(2 * WORDS - 1).enumerate() {
            state[place] = if round < WORDS {
                (state[place] ^ spread(state[place - 1], 1_664_525)).wrapping_add(seed)
            } else {
                (state[place] ^ spread(state[place - 1], 1_566_083_941)).wrapping_sub(place as u32)
            };
            if place == WORDS - 1 {
                state[0] = state[place];
            }
        }
        state[0] = 1 << 31;
        Self { state, next: 0 }
    }

    fn word(&mut self) -> u32 {
        let place = self.next;
        let state = &mut self.state;
        self.next = (place + 1) % WORDS;
        let joined = (state[place] & (1 << 31)) | (state[self.next] & !(1 << 31));
        state[place] = state[(place + 397) % WORDS] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        let mut word = state[place];
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    fn below(&mut self, bound: u32) -> u32 {
        std::iter::repeat_with(|| self.word() >> bound.leading_zeros())
            .find(|draw| *draw < bound)
            .unwrap_or_default()
    }
}

pub(super) fn shuffle<T>(items: &mut [T], seed: u32) {
    let mut twister = Twister::new(seed);
    for last in (1..items.len()).rev() {
        items.swap(last, twister.below(last as u32 + 1) as usize);
    }
}
