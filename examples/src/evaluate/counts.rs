/// How one tag has fared.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    hits: usize,
    false_alarms: usize,
    misses: usize,
}

impl Counts {
    /// Adds one row to each tag's counts.
    pub fn add(all: &mut [Self], chosen: &[u32], truth: &[u32]) {
        for tag in chosen {
            let counts = &mut all[*tag as usize];
            *(if truth.contains(tag) { &mut counts.hits } else { &mut counts.false_alarms }) += 1;
        }
        truth
            .iter()
            .filter(|tag| !chosen.contains(tag))
            .for_each(|&tag| all[tag as usize].misses += 1);
    }

    pub fn support(&self) -> usize {
        self.hits + self.misses
    }

    /// 0 for a tag that neither occurs nor is given, as in scikit-learn.
    pub fn f1(&self) -> f64 {
        2.0 * self.hits as f64 / (2 * self.hits + self.false_alarms + self.misses).max(1) as f64
    }

    pub fn micro_f1(all: &[Self]) -> f64 {
        let sum = |count: fn(&Self) -> usize| all.iter().map(count).sum();
        Self {
            hits: sum(|c| c.hits),
            false_alarms: sum(|c| c.false_alarms),
            misses: sum(|c| c.misses),
        }
        .f1()
    }

    pub fn macro_f1(all: &[Self]) -> f64 {
        all.iter().map(Self::f1).sum::<f64>() / all.len() as f64
    }
}
