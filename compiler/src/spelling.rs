//! Finds the name that was probably meant.

pub(crate) struct Nearest<'c> {
    pub name: &'c str,
    /// It is a slip of the hand away, and no other candidate is as close.
    pub certain: bool,
}

fn folded(name: &str) -> String {
    name.chars()
        .filter(|c| !matches!(c, '-' | '_' | ' '))
        .flat_map(char::to_lowercase)
        .collect()
}

pub(crate) fn nearest<'c>(
    written: &str,
    candidates: impl IntoIterator<Item = &'c str>,
) -> Option<Nearest<'c>> {
    const LONGEST_NAME: usize = 200;
    let plain = Some(folded(written)).filter(|plain| plain.len() <= LONGEST_NAME)?;
    let length = plain.chars().count();
    let reach = (length / 3).max(1);
    let mut close: Vec<(usize, &str)> = candidates
        .into_iter()
        .filter(|name| *name != written && name.len().abs_diff(written.len()) <= reach + 3)
        .map(|name| (strsim::osa_distance(&plain, &folded(name)), name))
        .filter(|(distance, _)| *distance <= reach && *distance < length)
        .collect();
    close.sort();
    close.dedup();
    let (distance, name) = *close.first()?;
    let slip = match length {
        0..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    // `step-3` for `step-4` is as likely to be a step that is missing.
    let same_digits = written
        .matches(char::is_numeric)
        .eq(name.matches(char::is_numeric));
    let alone = close.get(1).is_none_or(|(next, _)| *next > distance);
    Some(Nearest {
        name,
        certain: distance <= slip && alone && same_digits,
    })
}

/// `token` with another name in it, keeping its quotes and adding them where the name needs them.
pub(crate) fn respell(token: &str, old: &str, new: &str) -> Option<String> {
    let plain = new
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./".contains(c))
        && !new.starts_with('-');
    if token.trim_matches(['"', '\'']) != old {
        return None;
    }
    Some(if plain {
        token.replacen(old, new, 1)
    } else {
        serde_json::Value::from(new).to_string()
    })
}
