use proptest::prelude::*;

use super::tests::{settings, verified};
use super::{Recipe, cache, lossless, markdown};
use crate::source::safe_name;
use crate::state::AgentState;
use crate::support::property::{mangled, seeded, soup};
use crate::support::text::{decode, quote, regex};
use crate::support::{Progress, files};

const INDEX: &str =
    r#"{"version":"2.0","packages":{"tool":{"debian-riscv64":{"repo_url":"","fingerprint":"f1"},"b":[]}}}"#;

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn markup_in_untrusted_text_is_escaped_or_inside_a_code_span(untrusted in soup("` ` <b> [a](b) * _ \u{1b}[31m")) {
        let text = markdown::text(&untrusted);
        let live = regex!(r"\\.|`[^`]+`").replace_all(&text, "");
        prop_assert!(!live.contains(['<', '[', '*', '`', '\n', '\u{1b}']), "{text}");
    }

    #[test]
    fn a_damaged_recipe_is_refused_or_has_a_safe_name(text in mangled(&serde_json::to_string(&verified().recipe()).unwrap())) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        if let Ok(recipe) = Recipe::load(file.path()) {
            prop_assert_eq!(&safe_name(&recipe.name), &recipe.name);
            recipe.script();
        }
    }

    #[test]
    fn reading_a_damaged_cache_gives_no_hit_and_loses_no_byte(text in mangled(INDEX)) {
        let dir = tempfile::tempdir().unwrap();
        let (settings, request, progress) = (&settings(&dir), &AgentState::new("tool", ""), &Progress::silent());
        let folders = &settings.folders;
        files::create_dir(&folders.data).unwrap();
        std::fs::write(folders.data.join("recipe_cache.json"), &text).unwrap();
        prop_assert!(cache::lookup(request, "f1", &Default::default(), settings, progress).unwrap().is_none());
        cache::imported_entry(request, settings, progress).unwrap();
        prop_assert!(folders.data.read_dir().unwrap().any(|file| std::fs::read_to_string(file.unwrap().path()).unwrap() == text));
    }

    #[test]
    fn a_patch_survives_json(patch in prop_oneof![any::<Vec<u8>>(), soup("a").prop_map(String::into_bytes)]) {
        let json = lossless::serialize(&patch, serde_json::value::Serializer).unwrap();
        prop_assert_eq!(lossless::deserialize(json).unwrap(), patch);
    }

    #[test]
    fn a_quoted_word_is_one_word(word in soup("$ ` ; * ~ = ! a")) {
        prop_assert_eq!(shlex::split(&quote(&word)), Some(vec![word.replace('\0', "")]));
    }

    #[test]
    fn text_survives_each_encoding_of_windows(text in ".*") {
        let marked = format!("\u{feff}{text}");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        for bytes in [marked.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            prop_assert_eq!(&decode(&bytes), &text);
        }
    }
}
