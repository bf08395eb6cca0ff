//! A batch of activations.

/// Rows of `width` numbers, each padded to `stride` as the quantised matrices need.
pub struct Rows {
    pub(super) numbers: Vec<f32>,
    pub(super) width: usize,
    pub(super) stride: usize,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.numbers.len() / self.stride
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.numbers[index * self.stride..][..self.width]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.numbers[index * self.stride..][..self.width]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[f32]> {
        self.numbers
            .chunks_exact(self.stride)
            .map(|row| &row[..self.width])
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.numbers
            .chunks_exact_mut(self.stride)
            .map(|row| &mut row[..self.width])
    }

    pub fn scale(&mut self, factor: f32) {
        if factor != 1.0 {
            for number in self.numbers.iter_mut() {
                *number *= factor;
            }
        }
    }

    pub fn add(&mut self, other: &Rows, factor: f32) {
        for (row, other) in self.iter_mut().zip(other.iter()) {
            for (sum, value) in row.iter_mut().zip(other) {
                *sum += value * factor;
            }
        }
    }

    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let mut end = 0;
        for start in (0..self.len())
            .filter(|&row| keep(row))
            .map(|row| row * self.stride)
        {
            self.numbers.copy_within(start..start + self.stride, end);
            end += self.stride;
        }
        self.numbers.truncate(end);
    }
}
