//! INI files as Python's `configparser` reads them, such as `pip.conf` and Meson's wraps.

use std::collections::BTreeMap;

/// Values by section, and then by key in lower case.
pub type Sections = BTreeMap<String, BTreeMap<String, String>>;

/// The error is the number of the first bad line. Its text may hold a password.
pub fn parse(text: &str) -> Result<Sections, usize> {
    let (mut sections, mut section) = (Sections::new(), None);
    // The last key, and the indent of its line. Only a line with a deeper indent continues its value.
    let mut open: Option<(String, usize)> = None;
    for (number, whole) in (1_usize..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        let (line, indent) = (whole.trim(), whole.chars().take_while(|it| it.is_whitespace()).count());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let values = section.clone().map(|name| sections.entry(name).or_default());
        if let Some((key, _)) = open.as_ref().filter(|(_, depth)| indent > *depth) {
            let value = values.and_then(|values| values.get_mut(key)).ok_or(number)?;
            *value = format!("{value}\n{line}").trim_start().to_owned();
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            (section, open) = (Some(name.to_owned()), None);
            sections.entry(name.to_owned()).or_default();
        } else {
            let (key, value) = line.split_once(['=', ':']).ok_or(number)?;
            let key = key.trim_end().to_lowercase();
            values.ok_or(number)?.insert(key.clone(), value.trim_start().to_owned());
            open = Some((key, indent));
        }
    }
    let defaults = sections.remove("DEFAULT").unwrap_or_default();
    let with_defaults = |(name, values)| (name, defaults.clone().into_iter().chain(values).collect());
    Ok(sections.into_iter().map(with_defaults).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_deeper_indent_continues_a_value() {
        let text = "[DEFAULT]\n  d = 0\n  a = 0\n  [one] ; note\r\n  A = 1\r  b: x=y\n\n  # c = 2\n\tc =\n\t\t3\n; note\n\t\t4\n";
        let values = Vec::from_iter(parse(text).unwrap().remove("one").unwrap().into_iter().map(|(a, b)| a + "=" + &b));
        assert_eq!(values, ["a=1", "b=x=y", "c=3\n4", "d=0"]);
    }

    #[test]
    fn a_bad_line_is_an_error() {
        assert_eq!((parse("a = 1"), parse("[one]\n\nwords")), (Err(1), Err(3)));
    }
}
