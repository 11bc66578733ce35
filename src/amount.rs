//! Reads a number with its unit, as users type one in a flag or a file.

/// The number in `text` times its unit. `usual` is the unit to suggest.
pub fn measure(text: &str, units: &[(&str, f64)], usual: &str) -> Result<f64, String> {
    let text = text.trim();
    let (digits, unit) = text.split_at(text.find(|c| !matches!(c, '0'..='9' | '.')).unwrap_or(text.len()));
    let unit = unit.trim_start();
    if text.starts_with('-') {
        return Err("it cannot be negative".to_owned());
    }
    if unit.starts_with(',') {
        return Err(format!("a comma is ambiguous in a number: write it like 1500{usual} or 1.5{usual}"));
    }
    let number: f64 = digits.parse().map_err(|_| format!("write a number and a unit, such as 10{usual}"))?;
    let names = || units.iter().take(4).map(|unit| unit.0).filter(|name| name.is_ascii()).collect::<Vec<_>>();
    match units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)) {
        Some((_, scale)) => Ok(number * scale),
        None if unit.is_empty() && number == 0.0 => Ok(0.0),
        None if unit.is_empty() => Err(format!("{digits} needs a unit: write {digits}{usual}")),
        None => {
            Err(format!("`{unit}` is not a unit here: use {}, as in {digits}{usual}", names().join(", ")))
        }
    }
}
