const BINS: usize = 15;

/// How well confidence matches accuracy, in 15 equal bins of confidence (Guo et al., 2017).
///
/// ```
/// let mut calibration = burn_losses::metrics::Calibration::default();
/// calibration.add(0.75, true);
/// calibration.add(0.75, false);
/// assert_eq!(calibration.error(), 0.25);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Calibration {
    /// The count, and the sums of the confidences and of the right answers.
    bins: [(usize, f64, f64); BINS],
}

/// The predictions of about one confidence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CalibrationBin {
    /// How many there are.
    pub count: usize,
    /// Their mean confidence.
    pub confidence: f64,
    /// The share of them that is right.
    pub accuracy: f64,
}

impl Calibration {
    /// Adds a prediction that had this probability.
    pub fn add(&mut self, confidence: f64, is_right: bool) {
        let (count, confidences, right) =
            &mut self.bins[((confidence * BINS as f64) as usize).min(BINS - 1)];
        (*count, *confidences, *right) =
            (*count + 1, *confidences + confidence, *right + f64::from(is_right));
    }

    /// The bins that are not empty, for a reliability diagram.
    pub fn bins(&self) -> impl Iterator<Item = CalibrationBin> {
        self.bins.iter().filter(|bin| bin.0 > 0).map(|&(count, confidences, right)| {
            CalibrationBin {
                count,
                confidence: confidences / count as f64,
                accuracy: right / count as f64,
            }
        })
    }

    /// The expected calibration error: the bins' gaps between the two, weighted by their counts.
    pub fn error(&self) -> f64 {
        let gaps: f64 =
            self.bins.iter().map(|(_, confidences, right)| (confidences - right).abs()).sum();
        gaps / self.bins.iter().map(|bin| bin.0).sum::<usize>().max(1) as f64
    }
}
