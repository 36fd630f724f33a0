//! Patterns in which `*` stands for any text.

pub(crate) fn fits_wildcard(pattern: &str, name: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let inner = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest: &'_ str, part| rest.find(part).map(|at| at + str::len(part));
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(inner, |rest, part| Some(&rest[after(rest, part)?..])).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_any_text_and_the_rest_is_exact() {
        let cases = [
            ("deploy", "deploy", true),
            ("deploy", "deploy2", false),
            ("*", "a.b", true),
            ("github.*", "github.create", true),
            ("github.*", "githubXcreate", false),
            ("*.read_*_file", "fs.read_a_file", true),
            ("a*a", "a", false),
            ("a*b*c*d", "acbd", false),
        ];
        for (pattern, name, expected) in cases {
            assert_eq!(fits_wildcard(pattern, name), expected, "{pattern} on {name}");
        }
    }
}
