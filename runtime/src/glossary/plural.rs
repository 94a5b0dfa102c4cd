//! The other numbers of an English word. A form that is no word does no harm, since no text holds it.

/// These end in `s` and are not the plural of what is left without it.
const NOT_PLURAL: [&str; 22] = [
    "always", "as", "besides", "canvas", "does", "goes", "has", "his", "is", "its", "lens",
    "means", "news", "ours", "perhaps", "series", "species", "theirs", "this", "was", "yes",
    "yours",
];

pub fn other_forms(word: &str) -> Vec<String> {
    if word.len() < 2
        || NOT_PLURAL.contains(&word)
        || !word.ends_with(|c: char| c.is_ascii_alphabetic())
    {
        return vec![];
    }
    let takes_es = |stem: &str| {
        ["s", "x", "z", "ch", "sh", "o"]
            .iter()
            .any(|ending| stem.ends_with(ending))
    };
    let mut forms = Vec::new();
    forms.extend((!word.ends_with('s')).then(|| format!("{word}s")));
    forms.extend(takes_es(word).then(|| format!("{word}es")));
    forms.extend(
        word.strip_suffix('y')
            .filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u']))
            .map(|stem| format!("{stem}ies")),
    );
    forms.extend(word.strip_suffix("sis").map(|stem| format!("{stem}ses")));
    if word.len() > 2
        && !["ss", "us", "sis"]
            .iter()
            .any(|ending| word.ends_with(ending))
    {
        forms.extend(word.strip_suffix('s').map(str::to_owned));
        forms.extend(
            word.strip_suffix("es")
                .filter(|stem| stem.len() > 2 && takes_es(stem))
                .map(str::to_owned),
        );
        forms.extend(word.strip_suffix("ies").map(|stem| format!("{stem}y")));
    }
    forms.retain(|form| !NOT_PLURAL.contains(&form.as_str()));
    forms
}
