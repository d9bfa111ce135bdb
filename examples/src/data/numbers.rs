//! Numbers as people write them.

pub const NOT_A_NUMBER: &str = "is not a number";

pub fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null", "?", "-"]
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word))
}

/// What a file's cells show about its decimal mark.
#[derive(Clone, Copy, Default)]
pub struct Notation {
    has_decimal_comma: bool,
    has_decimal_point: bool,
}

/// `cell` without a currency or per cent sign, and without spaces between its digits.
fn bare(cell: &str) -> String {
    let kept = cell.chars().filter(|c| !"$€£¥%'’\u{a0}\u{202f}".contains(*c));
    let cell: String = kept.map(|c| if c == '−' { '-' } else { c }).collect();
    let cell = cell.trim();
    ungrouped(cell, ' ').unwrap_or_else(|| cell.into())
}

/// `cell` without `mark`, if that stands between groups of three digits.
fn ungrouped(cell: &str, mark: char) -> Option<String> {
    let whole = cell
        .trim_start_matches(['-', '+'])
        .split(|c: char| c != mark && !c.is_ascii_digit())
        .next()?;
    let (first, rest) = whole.split_once(mark)?;
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.split(mark).all(|group| group.len() == 3);
    is_grouped.then(|| cell.replacen(mark, "", whole.matches(mark).count()))
}

fn parse_with(cell: &str, decimal: char, grouping: char) -> Option<f64> {
    let cell = ungrouped(cell, grouping).unwrap_or_else(|| cell.into());
    if cell.contains(grouping) {
        return None;
    }
    cell.replace(decimal, ".").parse().ok()
}

/// `cell` with a decimal point, and with a decimal comma.
fn readings(cell: &str) -> [Option<f64>; 2] {
    let cell = bare(cell);
    [parse_with(&cell, '.', ','), parse_with(&cell, ',', '.')]
}

impl Notation {
    pub fn learn(&mut self, cell: &str) {
        let is_news = (!self.has_decimal_comma && cell.contains(','))
            || (!self.has_decimal_point && cell.contains('.'));
        if is_news && cell.len() < 40 {
            match readings(cell) {
                [Some(_), None] => self.has_decimal_point = true,
                [None, Some(_)] => self.has_decimal_comma = true,
                _ => {}
            }
        }
    }

    /// The number, or what is wrong with the cell.
    pub fn parse(self, cell: &str) -> Result<f64, &'static str> {
        let quickly = cell.parse().ok().filter(|_| !self.has_decimal_comma);
        let number = match quickly.map_or_else(|| readings(cell), |number| [Some(number), None]) {
            [None, None] => return Err(NOT_A_NUMBER),
            [Some(by_point), Some(by_comma)] if by_point != by_comma && !by_point.is_nan() => {
                match (self.has_decimal_point, self.has_decimal_comma) {
                    (true, false) => by_point,
                    (false, true) => by_comma,
                    (true, true) if cell.contains('.') => by_point,
                    _ => {
                        return Err(
                            "may have a decimal mark or a thousands mark; write it without the latter",
                        );
                    }
                }
            }
            [Some(number), _] | [_, Some(number)] => number,
        };
        if (number as f32).is_finite() {
            Ok(number)
        } else {
            Err("is not a finite number of usable size")
        }
    }
}
